"""Takes two builds through one case, step by step, and notes where they differ."""

import itertools
import json
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from cases import Case, Run
from layouts import Json
from queries import make_query
from rows import compare_rows, has_large_sum, is_close
from tables import Table, read_table

SIDES = ("old", "new")
TIMEOUT_SECONDS = 120
SHOWN_BEFORE_DIFFERENCE = 300
# Keys of a result that count rows or files, and so depend on how the rows of a key were split.
SPLIT_COUNTS = ("rowsWritten", "rowsReplaced", "filesWritten", "filesBefore", "rowsBefore", "files", "rows")
EXAMPLE_IN_ERROR = "; most of them like this one"
SUGGESTION = re.compile(r'; did you mean ".*"\?$')
INPUT_FILE = re.compile(r"input/[\w.-]+")
FRACTION = re.compile(r"(?<![\w.])(-?\d+(?:\.\d+(?:e[+-]?\d+)?|e[+-]?\d+))(?![\w.])")
# Warnings that show the first example that any thread meets, and what is the same whichever that is.
FIRST_EXAMPLES = [
    (re.compile(r"(?s).*\n    .*"), "a reject"),
    (re.compile(r"(?s), so .* became .*;"), ", so a fraction was cut;"),
    (re.compile(r"(?s)the time .* was read as .*;"), "a time was read as one in 1970;"),
    (re.compile(r'(?s)".*" is nested, and is left out'), "a field is nested, and is left out"),
]


@dataclass(frozen=True)
class Builds:
    old: Path
    new: Path
    plugin_folder: Path | None


@dataclass
class Output:
    status: int
    text: str
    errors: list[str]
    warnings: set[str]

    @property
    def failed_midway(self) -> bool:
        """How far a run's workers had come by then is a matter of timing."""
        return self.status == 1 and "every record was rejected" not in str(self.errors)


@dataclass
class Outcome:
    # An example of each kind.
    differences: dict[str, str] = field(default_factory=dict)
    # What the old build did, such as "stored rows".
    facts: set[str] = field(default_factory=set)


def first_difference(old: Sequence[object], new: Sequence[object]) -> str:
    for index, (left, right) in enumerate(itertools.zip_longest(old, new, fillvalue="nothing")):
        if left != right:
            # The report cuts long lines, so these start shortly before they part.
            start = max(len(os.path.commonprefix([str(left), str(right)])) - SHOWN_BEFORE_DIFFERENCE, 0)
            gap = "..." if start else ""
            return f"item {index + 1}\nold: {gap}{str(left)[start:]}\nnew: {gap}{str(right)[start:]}"
    return ""


def agree_but_for_rounding(old: str, new: str, role: str) -> bool:
    # The width of a column follows its digits.
    left, right = (FRACTION.split(re.sub(" +", " ", text)) for text in (old, new))
    numbers = zip(left[1::2], right[1::2], strict=False)
    return left[::2] == right[::2] and all(is_close(float(a), float(b), role) for a, b in numbers)


def without_example(warning: str) -> str:
    for pattern, replacement in FIRST_EXAMPLES:
        warning = pattern.sub(replacement, warning)
    return warning


def describe_files(table: Table) -> list[str]:
    """Each file's tags and statistics, but for the bounds of sums of floats."""
    sums = {column.name for column in table.columns if column.is_float_sum}
    descriptions = []
    for file in table.files:
        statistics = json.loads(file["stats"])
        for bounds in ("minValues", "maxValues"):
            statistics[bounds] = {name: it for name, it in statistics.get(bounds, {}).items() if name not in sums}
        descriptions.append(json.dumps([statistics, file.get("tags")], sort_keys=True))
    return sorted(descriptions)


class Trial:
    def __init__(self, builds: Builds, case: Case, folder: Path) -> None:
        self.builds = builds
        self.case = case
        self.folder = folder
        self.outcome = Outcome()
        self.tables = [Table(), Table()]
        self.script = ["# Repeats the case, in this folder.", "rm -rf input old-data new-data; mkdir input"]
        # Whether terms may have been added in another order, so that a sum passed 64 bits elsewhere.
        self.is_order_free = case.threads > 1
        # Whether the numbers of rows and files may differ.
        self.is_split_free = case.has_little_memory
        self.is_rerun = False

    def play(self, random: Random) -> Outcome:
        (self.folder / "input").mkdir(parents=True)
        for number, run in enumerate(self.case.runs):
            spec = self.deliver(number, run)
            self.is_rerun = number > 0
            if random.random() < 0.25:
                self.sample(spec, random.choice([5, 100, 100, 2500]))
            if not self.run(spec, run):
                return self.outcome
        if self.tables[0].row_count:
            for _ in range(random.choice([0, 0, 0, 0, 1, 2])):
                self.query(make_query(random, self.tables[0]))
            has_work = len(self.case.runs) > 1 or self.case.has_little_memory or self.case.has_small_files
            if random.random() < (0.6 if has_work else 0.03):
                self.compact(random.choice([None, None, self.tables[0].row_count // 4 + 1]))
        return self.outcome

    def deliver(self, number: int, run: Run) -> str:
        """Adds a run's input, and returns the name of its spec."""
        for name, data in run.additions.items():
            (self.folder / f"addition-{number}-{name}").write_bytes(data)
            with (self.folder / "input" / name).open("ab") as file:
                file.write(data)
            self.script.append(f"cat addition-{number}-{name} >> input/{name}")
        (self.folder / f"spec-{number}.json").write_text(json.dumps(run.spec, indent=1))
        return f"spec-{number}.json"

    def execute(self, side: str, arguments: list[str]) -> Output:
        data = f"{side}-data"
        command = [str(getattr(self.builds, side)), *(it.replace("DATA", data, 1) for it in arguments)]
        if self.case.uses_plugin:
            command.append(f"--plugin-dir={self.builds.plugin_folder}")
        self.script.append(shlex.join(command))
        try:
            done = subprocess.run(
                [*command, "--log-format=json"],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            self.note(f"{arguments[0]}: the {side} build hangs", shlex.join(command))
            return Output(-1, "", [], set())
        output = Output(done.returncode, done.stdout.decode(errors="replace").replace(data, "DATA"), [], set())
        for line in filter(None, done.stderr.decode(errors="replace").replace(data, "DATA").split("\n")):
            entry = json.loads(line) if line.startswith('{"time"') else {"level": "error", "message": line}
            if entry["level"] == "error":
                output.errors.append(entry["message"])
            elif entry["level"] == "warning":
                output.warnings.add(entry["message"])
        if output.status not in (0, 1, 2) or any("panicked" in error for error in output.errors):
            self.note(f"{arguments[0]}: the {side} build crashes", f"status {output.status}: {output.errors}")
        return output

    def note(self, kind: str, example: str) -> None:
        self.outcome.differences.setdefault(kind, example)

    def expect_same(self, kind: str, old: Sequence[object], new: Sequence[object]) -> bool:
        if old != new:
            self.note(kind, first_difference(old, new))
        return old == new

    def both(self, *arguments: str, has_threads: bool = False) -> tuple[Output, Output]:
        """Runs a command with each build, and compares all but its standard output."""
        step = arguments[0]
        old, new = (self.execute(side, list(arguments)) for side in SIDES)
        if old.status != new.status:
            self.note(f"{step}: exit status", f"old: {old.status} {old.errors}\nnew: {new.status} {new.errors}")
            return old, new
        was_cut_short = step == "run" and old.failed_midway
        if was_cut_short or has_threads:
            for output in (old, new):
                output.errors = [error.partition(EXAMPLE_IN_ERROR)[0] for error in output.errors]
        if was_cut_short and has_threads:
            # Of several bad files, either thread's may be named.
            for output in (old, new):
                output.errors = [INPUT_FILE.sub("input/FILE", error) for error in output.errors]
        self.expect_same(f"{step}: error text", old.errors, new.errors)
        left, right = (sorted(map(without_example, it.warnings) if has_threads else it.warnings) for it in (old, new))
        if left != right and not was_cut_short:
            only_old, only_new = [it for it in left if it not in right], [it for it in right if it not in left]
            self.note(f"{step}: warnings", first_difference(only_old, only_new) or first_difference(left, right))
        return old, new

    def sample(self, spec: str, limit: int) -> None:
        old, new = self.both("sample", spec, "--data-dir=DATA", "--json", f"--limit={limit}")
        self.expect_same("sample: output", old.text.split("\n"), new.text.split("\n"))
        self.outcome.facts.add("were sampled")

    def run(self, spec: str, run: Run) -> bool:
        """Whether the tables still agree, so that later steps can tell something new."""
        threads = self.case.threads
        options = ["--data-dir=DATA", "--json", f"--threads={threads}", *run.options]
        old, new = self.both("run", spec, *options, has_threads=threads > 1)
        if old.status != 0:
            self.outcome.facts.add("were refused" if old.status == 2 else "failed")
        if old.status != new.status:
            return False
        if old.failed_midway and self.case.has_little_memory:
            # Early writes have added the columns that were known by then, but no row.
            counts = [read_table(self.folder / f"{side}-data" / "events").row_count for side in SIDES]
            gained = [count > table.row_count for count, table in zip(counts, self.tables, strict=True)]
            self.expect_same("run: rows of a failed run", gained[:1], gained[1:])
            return False
        return self.compare_change(
            "run", old, new, has_small_files=self.case.has_small_files, merges_all=self.case.has_little_memory
        )

    def compact(self, max_rows: int | None) -> None:
        # Compaction takes files in the order of their random names.
        self.is_order_free = True
        old, new = self.both("compact", "DATA/events", "--json", *([f"--max-rows={max_rows}"] if max_rows else []))
        # Full files are left as they are, so what early writes have split may stay split.
        merges_all = self.case.has_little_memory and max_rows is not None
        self.compare_change("compact", old, new, has_small_files=max_rows is not None, merges_all=merges_all)
        self.outcome.facts.add("were compacted")

    def query(self, options: list[str]) -> None:
        old, new = self.both("query", "DATA/events", *options)
        if old.status == 0:
            self.outcome.facts.add("were queried")
        sums = [column.role for column in self.tables[0].columns if column.is_float_sum]
        # The format `table` rounds to 8 digits, which may go either way.
        role = "floatSum metric" if "floatSum metric" in sums or "--format=table" in options else "doubleSum metric"
        for left, right in itertools.zip_longest(old.text.split("\n"), new.text.split("\n"), fillvalue="nothing"):
            if left != right and not (sums and agree_but_for_rounding(left, right, role)):
                kind = "query: SQL" if "--sql" in options else "query: answer"
                self.note(kind, f"{shlex.join(options)}\nold: {left}\nnew: {right}")
                return

    def compare_change(
        self, step: str, old_output: Output, new_output: Output, *, has_small_files: bool, merges_all: bool
    ) -> bool:
        self.tables = [read_table(self.folder / f"{side}-data" / "events") for side in SIDES]
        old, new = self.tables
        if old.row_count:
            self.outcome.facts.add("stored rows")
        if old.rejects:
            self.outcome.facts.add("had rejects")
        sums = [column for column in old.columns if column.role == "longSum metric"]
        if self.is_order_free and sums and has_large_sum(sums, old.rows([column.name for column in sums])):
            self.is_split_free = True
        if self.is_order_free and self.case.has_cancelling_sums:
            self.is_split_free = merges_all = True
        self.compare_results(step, old_output.text, new_output.text)
        self.compare_rejects(step)
        if not self.expect_same(f"{step}: schema", self.schema(old), self.schema(new)):
            return False
        if difference := compare_rows(old, new, merges_all=merges_all, merges_large_sums=self.is_order_free):
            self.note(f"{step}: rows: {difference[0]}", difference[1])
            return False
        self.expect_same(f"{step}: sorted by time", [old.is_sorted_by_time()], [new.is_sorted_by_time()])
        if not self.is_split_free:
            self.expect_same(f"{step}: Parquet types", sorted(old.physical_types()), sorted(new.physical_types()))
            if not (has_small_files or self.case.has_small_files):
                self.expect_same(f"{step}: statistics and tags", describe_files(old), describe_files(new))
        return True

    def schema(self, table: Table) -> list[Json]:
        fields = table.fields
        if self.case.has_little_memory:
            # A column of lists is added with the first file that needs it, so early writes decide where it stands.
            fields = sorted(fields, key=lambda it: it["name"] if it["metadata"]["hydrant.role"] == "values" else "")
        return [table.properties, *fields]

    def compare_results(self, step: str, old_text: str, new_text: str) -> None:
        old, new = (json.loads(text or "{}") for text in (old_text, new_text))
        ignored = ["seconds", *SPLIT_COUNTS] if self.is_split_free else ["seconds"]
        if self.is_rerun:
            # A rerun first commits the files' new stamps, if they have aged enough by then to be trusted.
            ignored.append("commits")
        for key in old | new:
            if key not in ignored:
                self.expect_same(f"{step}: result: {key}", [old.get(key)], [new.get(key)])

    def compare_rejects(self, step: str) -> None:
        old, new = (table.rejects for table in self.tables)
        if self.case.threads > 1:
            # A near name is looked for among those that one worker has seen.
            old, new = ([it | {"reason": SUGGESTION.sub("", it["reason"])} for it in rejects] for rejects in (old, new))
        if self.case.has_little_memory:
            # Files of rejects that are written early have no order among them.
            old, new = (sorted(rejects, key=repr) for rejects in (old, new))
        self.expect_same(f"{step}: rejects", old, new)
