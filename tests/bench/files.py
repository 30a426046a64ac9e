"""Hydrant against DuckDB: the same JSON lines in, zstd Parquet out, on the same cores."""

import json
import os
import resource
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import duckdb

import data
from measure import HYDRANT, Cost, Json, Settings, ingest, measure, require, side_by_side, spec, totals

# DuckDB is timed inside its process, from the query's start, and it syncs nothing.
TIMED_QUERY = """import duckdb, sys, time
db = duckdb.connect(config={"threads": sys.argv[2]})
db.execute("set enable_progress_bar = false")
start = time.monotonic()
db.execute(sys.argv[1])
print(time.monotonic() - start)"""


@dataclass
class Job:
    day: Callable[[], bytes]
    # With none, every row is stored.
    granularity: str | None
    dimensions: list[str]
    sums: list[str]
    csv_columns: list[str] | None = None

    def schema(self) -> Json:
        sums = [{"type": "longSum", "name": name, "fieldName": name} for name in self.sums]
        return {
            "timestampSpec": {"column": "time", "format": "iso"},
            "dimensionsSpec": {"dimensions": self.dimensions},
            "metricsSpec": [{"type": "count", "name": "n"}, *sums],
            "granularitySpec": {"queryGranularity": self.granularity or "none", "rollup": bool(self.granularity)},
        }

    def from_files(self, *files: Path) -> Json:
        job = spec(self.schema(), {"type": "local", "files": list(map(str, files))}, replaces=True)
        if self.csv_columns:
            job["ioConfig"]["inputFormat"] = {"type": "csv", "columns": self.csv_columns}
        return job

    def in_duckdb(self, source: Path) -> Cost:
        types = {"time": "timestamp"} | dict.fromkeys(self.dimensions, "varchar") | dict.fromkeys(self.sums, "bigint")
        rows = f"read_json('{source}', format = 'newline_delimited', columns = {types})"
        if self.csv_columns:
            columns = dict.fromkeys(self.csv_columns, "varchar") | types
            rows = f"""read_csv('{source}', auto_detect = false, header = false, escape = '"', columns = {columns})"""
        keys = ", ".join([f"date_trunc('{self.granularity}', time)", *(f'"{name}"' for name in self.dimensions)])
        sums = ", ".join(f"sum({name})::bigint {name}" for name in self.sums)
        rolled_up = f"select {keys}, count(*) n, {sums} from {rows} group by all"
        query = rolled_up if self.granularity else f"select *, 1 n from {rows}"
        output = source.with_suffix(".parquet")
        copy = f"copy ({query}) to '{output}' (compression zstd, compression_level 1)"
        cost = measure([sys.executable, "-c", TIMED_QUERY, copy, len(os.sched_getaffinity(0))])
        summed = duckdb.sql(f"select sum(n)::bigint, {sums} from '{output}'").fetchall()[0]
        output.unlink()
        return Cost(float(cost.output), cost.megabytes, json.dumps(dict(zip(["n", *self.sums], summed, strict=True))))


NUMBERS = ["added", "deleted", "delta"]
TEXTS = [name for name in json.loads(data.edits().partition(b"\n")[0]) if name not in ["time", *NUMBERS]]
JOBS = {
    "rollup": Job(data.edits, "hour", ["channel", "namespace", "isRobot", "countryIsoCode"], NUMBERS),
    "wide": Job(data.edits, "minute", ["channel", "page", "user"], NUMBERS),
    "raw": Job(data.edits, None, TEXTS, NUMBERS),
    "short": Job(data.events, "hour", ["kind", "place"], ["bytes"]),
}
JOBS["csv"] = replace(JOBS["rollup"], day=data.csv_edits, csv_columns=["time", *TEXTS, "delta", "added", "deleted"])


def race(job: Job, settings: Settings) -> str:
    source = data.days(settings.folder, job.day, settings.megabytes)
    ours, theirs = side_by_side(
        settings.runs, lambda: ingest(settings, job.from_files(source)), lambda: job.in_duckdb(source)
    )
    require(json.loads(ours.output) == json.loads(theirs.output), f"totals differ: {ours.output} {theirs.output}")
    return (
        f"{theirs.seconds / ours.seconds:.2f}x DuckDB. Hydrant {ours.seconds:.2f} s, {ours.megabytes:.0f} MB; "
        f"DuckDB {theirs.seconds:.2f} s, {theirs.megabytes:.0f} MB"
    )


def transforms(settings: Settings) -> str:
    """The roll-up, with two transforms, a filter that keeps every row, and a nested path."""
    source = data.days(settings.folder, data.nested_edits, settings.megabytes)
    plain, job = JOBS["rollup"].from_files(source), JOBS["rollup"].from_files(source)
    computed = {"channel": "upper(substring(channel, 1, -1))", "delta": "added - deleted"}
    job["dataSchema"]["transformSpec"] = {
        "transforms": [{"type": "expression", "name": name, "expression": text} for name, text in computed.items()],
        "filter": {"type": "not", "field": {"type": "selector", "dimension": "namespace", "value": "Nowhere"}},
    }
    nested = {"type": "path", "name": "countryIsoCode", "expr": "$.place.code"}
    job["ioConfig"]["inputFormat"]["flattenSpec"] = {"fields": [nested]}
    base, ours = side_by_side(settings.runs, lambda: ingest(settings, plain), lambda: ingest(settings, job))
    require(base.output == ours.output, "the totals differ")
    return f"{base.seconds / ours.seconds:.0%} of the plain roll-up's speed"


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
    source, gains = data.days(settings.folder, data.edits, settings.megabytes), []
    for name in ["rollup", "wide", "raw"]:
        job = JOBS[name].from_files(source)
        one, two = side_by_side(settings.runs, *(partial(ingest, settings, job, cores=count) for count in (1, 2)))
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
