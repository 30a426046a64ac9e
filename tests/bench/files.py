"""How the cost of reading files grows: with cores, bytes, files, segments, columns and sources."""

import json
import resource
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import data
from measure import HYDRANT, Json, Settings, ingest, measure, require, side_by_side, spec, totals
from race import JOBS, Job


def rerun(settings: Settings) -> str:
    """A run over 100,000 files that were read before, and one new one."""
    folder, line = settings.folder / "many", data.edits().partition(b"\n")[0] + b"\n"
    folder.mkdir()
    job = spec(JOBS["rollup"].schema(), {"type": "local", "baseDir": str(folder), "filter": "*.jsonl"})
    (folder / "spec.json").write_text(json.dumps(job))
    costs, commits = [], []
    for numbers in [range(100_000), range(100_000, 100_001)]:
        for number in numbers:
            (folder / f"{number}.jsonl").write_bytes(line.replace(b"{", b'{"file":%d,' % number, 1))
        costs.append(measure([HYDRANT, "run", folder / "spec.json", "--data-dir", folder]))
        commits.append(max((folder / "t/_delta_log").glob("*.json")).stat().st_size)
    require(json.loads(totals(folder / "t"))["n"] == 100_001, "the total is wrong")
    shutil.rmtree(folder)
    return f"{costs[1].seconds:.2f} s, {costs[1].megabytes:.0f} MB, and a commit of {commits[1]} bytes"


def segments(settings: Settings) -> str:
    """5,000 rows on 5,000 days, under the usual limit of 1,024 open files."""
    source = settings.folder / "days.jsonl"
    source.write_text("".join(f'{{"time":"{data.stamp(day * 86_400_000)}","bytes":1}}\n' for day in range(5000)))
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    cost = ingest(settings, Job(data.events, "hour", ["bytes"], []).from_files(source))
    require(json.loads(cost.output)["n"] == 5000, "the total is wrong")
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"


def cores(settings: Settings) -> str:
    """Two cores against one, pinned with taskset."""
    gains = []
    for name, job in JOBS.items():
        runs = (partial(ingest, settings, job.from_files(job.source(settings)), cores=count) for count in (1, 2))
        one, two = side_by_side(settings.runs, *runs)
        gains.append(f"{name} {one.seconds / two.seconds:.2f}x")
    return ", ".join(gains)


def tenfold(settings: Settings) -> str:
    """Ten times the input, on ten times the days."""
    sources = [data.days(settings.folder, data.edits, settings.megabytes * factor) for factor in (1, 10)]
    growths = []
    for name in ["rollup", "wide", "raw"]:
        jobs = (partial(ingest, settings, JOBS[name].from_files(source)) for source in sources)
        small, large = side_by_side(settings.runs, *jobs)
        growths.append(f"{name} {large.seconds / small.seconds:.1f}x the time, {large.megabytes:.0f} MB")
    sources[1].unlink()
    return "; ".join(growths)


def growth(settings: Settings, small: int, jobs: Callable[[int, Path], list[Json]]) -> str:
    """The processor's time for a new table, at ten times a size against that size. All jobs run in one process."""

    def seconds(size: int) -> float:
        with tempfile.TemporaryDirectory(dir=settings.folder) as name:
            specs = jobs(size, Path(name))
            Path(name, "jobs.json").write_text(json.dumps(specs))
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            measure([HYDRANT, "run", Path(name, "jobs.json"), "--data-dir", name])
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            require(json.loads(totals(Path(name, "t")))["n"] == 20 * len(specs), "the total is wrong")
            return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    few, many = (min(seconds(size) for _ in range(settings.runs)) for size in (small, 10 * small))
    return f"{many / few:.1f}x the time for ten times as many: {few:.2f} s and {many:.2f} s"


def twenty_records(file: Path, dimensions: list[str]) -> Json:
    rows = ({"time": data.stamp(row), **dict.fromkeys(dimensions, file.stem)} for row in range(20))
    file.write_bytes(data.as_json_lines(rows))
    job = spec(Job(data.events, "hour", dimensions, []).schema(), {"type": "local", "files": [str(file)]})
    job["ioConfig"]["id"] = file.stem
    return job


def columns(settings: Settings) -> str:
    """999 declared dimensions, and 9,990."""
    return growth(settings, 999, lambda size, folder: [twenty_records(folder / "a.txt", [*map(str, range(size))])])


def sources(settings: Settings) -> str:
    """10 sources of one table, and 100."""
    return growth(settings, 10, lambda size, folder: [twenty_records(folder / f"s{n}.txt", ["a"]) for n in range(size)])
