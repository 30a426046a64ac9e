"""Runs two builds of Hydrant on random specs and inputs, and reports every difference. Exits 1 if there is one."""

import argparse
import functools
import os
import resource
import shlex
import shutil
import sys
import tempfile
import textwrap
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

from cases import make_case
from trial import Builds, Outcome, Trial

FACTS = ["stored rows", "had rejects", "were refused", "failed", "were sampled", "were queried", "were compacted"]
PLUGIN = "libtemplate_firehose.so"
SHOWN_SEEDS = 30
SHOWN_CHARACTERS = 700


def seed_range(text: str) -> range:
    start, _, end = text.partition("..")
    seeds = range(int(start), int(end) if end else int(start) + 1)
    if not seeds:
        raise ValueError(text)
    return seeds


def executable(text: str) -> Path:
    if not (found := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"{text} is not an executable")
    return Path(found).resolve()


def try_seed(builds: Builds, scratch: Path, keep: Path | None, seed: int) -> Outcome:
    case = make_case(seed)
    if case.uses_plugin and not builds.plugin_folder:
        return Outcome(facts={"skipped"})
    trial = Trial(builds, case, scratch / str(seed))
    try:
        trial.play(Random(f"commands {seed}"))
    except Exception:
        # Such as a file that is not Parquet. The other seeds go on.
        trial.note("what was written cannot be read", traceback.format_exc(limit=-3))
    if keep and trial.outcome.differences:
        (trial.folder / "commands.sh").write_text("\n".join(trial.script) + "\n")
        shutil.copytree(trial.folder, Path(tempfile.mkdtemp(prefix=f"{seed}-", dir=keep)), dirs_exist_ok=True)
    shutil.rmtree(trial.folder)
    return trial.outcome


def report(builds: Builds, outcomes: dict[int, Outcome]) -> None:
    seeds_by_kind = defaultdict(list)
    for seed, outcome in outcomes.items():
        for kind in outcome.differences:
            seeds_by_kind[kind].append(seed)
    for kind, seeds in sorted(seeds_by_kind.items()):
        more = " ..." if len(seeds) > SHOWN_SEEDS else ""
        print(f"{kind} ({len(seeds)}): seeds {' '.join(map(str, seeds[:SHOWN_SEEDS]))}{more}")
        lines = [line[:SHOWN_CHARACTERS] for line in outcomes[seeds[0]].differences[kind].splitlines()]
        print(textwrap.indent("\n".join(lines), "    "))
        command = ["tests/compare/run", str(builds.old), str(builds.new), "--seeds", str(seeds[0])]
        print(f"    to reproduce: {shlex.join(command)} --keep target/compare\n")
    facts = Counter(fact for outcome in outcomes.values() for fact in outcome.facts)
    print(f"{len(outcomes)} cases: " + ", ".join(f"{facts[fact]} {fact}" for fact in FACTS))
    if facts["skipped"]:
        print(f"{facts['skipped']} were skipped, because neither build has {PLUGIN} beside it")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    differing = sum(bool(outcome.differences) for outcome in outcomes.values())
    print(f"{differing} differ; {usage.ru_utime + usage.ru_stime:.0f} CPU seconds")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/compare/run", description=__doc__)
    parser.add_argument("old", type=executable, metavar="OLD", help="the build that is taken to be right")
    parser.add_argument("new", type=executable, metavar="NEW")
    parser.add_argument(
        "--seeds", type=seed_range, default="0..400", metavar="FROM..TO", help="without TO, or one (default: 0..400)"
    )
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the input, tables and commands.sh of each case that differs"
    )
    arguments = parser.parse_args()
    folders = [build.parent for build in (arguments.old, arguments.new) if (build.parent / PLUGIN).exists()]
    builds = Builds(arguments.old, arguments.new, folders[0] if folders else None)
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="hydrant-compare-") as scratch,
        ProcessPoolExecutor(len(os.sched_getaffinity(0))) as workers,
    ):
        results = workers.map(functools.partial(try_seed, builds, Path(scratch), arguments.keep), arguments.seeds)
        outcomes = dict(zip(arguments.seeds, results, strict=True))
    report(builds, outcomes)
    sys.exit(any(outcome.differences for outcome in outcomes.values()))


if __name__ == "__main__":
    main()
