"""Hydrant against DuckDB: the same JSON lines in, zstd Parquet out, on the same cores."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import data
import duckdb
from measure import Cost, Json, Settings, ingest, measure, require, side_by_side, spec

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

    def schema(self) -> Json:
        sums = [{"type": "longSum", "name": name, "fieldName": name} for name in self.sums]
        return {
            "timestampSpec": {"column": "time", "format": "iso"},
            "dimensionsSpec": {"dimensions": self.dimensions},
            "metricsSpec": [{"type": "count", "name": "n"}, *sums],
            "granularitySpec": {"queryGranularity": self.granularity or "none", "rollup": bool(self.granularity)},
        }

    def from_files(self, *files: Path) -> Json:
        return spec(self.schema(), {"type": "local", "files": list(map(str, files))}, replaces=True)

    def in_duckdb(self, source: Path) -> Cost:
        types = {"time": "timestamp"} | dict.fromkeys(self.dimensions, "varchar") | dict.fromkeys(self.sums, "bigint")
        rows = f"read_json('{source}', format = 'newline_delimited', columns = {types})"
        keys = ", ".join([f"date_trunc('{self.granularity}', time)", *(f'"{name}"' for name in self.dimensions)])
        sums = ", ".join(f"sum({name})::bigint {name}" for name in self.sums)
        rolled_up = f"select {keys}, count(*) n, {sums} from {rows} group by all"
        query = rolled_up if self.granularity else f"select *, 1 n from {rows}"
        output = source.with_suffix(".parquet")
        copy = f"copy ({query}) to '{output}' (compression zstd, compression_level 1)"
        cost = measure([sys.executable, "-c", TIMED_QUERY, copy, len(os.sched_getaffinity(0))])
        totals = duckdb.sql(f"select sum(n)::bigint, {sums} from '{output}'").fetchall()[0]
        output.unlink()
        return Cost(float(cost.output), cost.megabytes, json.dumps(dict(zip(["n", *self.sums], totals, strict=True))))


NUMBERS = ["added", "deleted", "delta"]
TEXTS = [name for name in json.loads(data.edits().partition(b"\n")[0]) if name not in ["time", *NUMBERS]]
JOBS = {
    "rollup": Job(data.edits, "hour", ["channel", "namespace", "isRobot", "countryIsoCode"], NUMBERS),
    "wide": Job(data.edits, "minute", ["channel", "page", "user"], NUMBERS),
    "raw": Job(data.edits, None, TEXTS, NUMBERS),
    "short": Job(data.events, "hour", ["kind", "place"], ["bytes"]),
}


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
