"""Hydrant against DuckDB: the same file in, zstd Parquet out, on the same cores."""

import json
import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb

import data
from measure import Cost, Json, Settings, ingest, measure, require, side_by_side, spec

# DuckDB is timed inside its process, from the query's start, and it syncs nothing.
TIMED_QUERY = """import duckdb, sys, time
db = duckdb.connect(config={"threads": sys.argv[2]})
db.execute("set enable_progress_bar = false")
start = time.monotonic()
db.execute(sys.argv[1]).fetchall()
print(time.monotonic() - start)"""


def in_duckdb(query: str) -> Cost:
    cost = measure([sys.executable, "-c", TIMED_QUERY, query, len(os.sched_getaffinity(0))])
    return Cost(float(cost.output), cost.megabytes)


def compared(ours: Cost, theirs: Cost) -> str:
    return (
        f"{theirs.seconds / ours.seconds:.2f}x DuckDB. Hydrant {ours.seconds:.2f} s, {ours.megabytes:.0f} MB; "
        f"DuckDB {theirs.seconds:.2f} s, {theirs.megabytes:.0f} MB"
    )


def json_rows(types: dict[str, str]) -> str:
    return f"from read_json('FILE', format = 'newline_delimited', columns = {types})"


def csv_rows(types: dict[str, str]) -> str:
    return f"""from read_csv('FILE', auto_detect = false, header = false, escape = '"', columns = {types})"""


@dataclass
class Job:
    day: Callable[[], bytes]
    # With none, every row is stored.
    granularity: str | None
    dimensions: list[str]
    sums: list[str]
    double_sums: list[str] = field(default_factory=list)
    input_format: Json = field(default_factory=lambda: {"type": "json"})
    more_schema: Json = field(default_factory=dict)
    # DuckDB's records, with FILE for the input. By default they are JSON lines.
    rows: str = ""
    # Of --megabytes, before it is packed.
    share: float = 0.5
    is_packed: bool = False
    # Further metrics of the spec, each with what DuckDB computes for it.
    sketches: list[tuple[Json, str]] = field(default_factory=list)

    def source(self, settings: Settings, times: int = 1) -> Path:
        return data.days(settings.folder, self.day, round(settings.megabytes * self.share * times), self.is_packed)

    def metrics(self) -> dict[str, str]:
        return dict.fromkeys(self.sums, "long") | dict.fromkeys(self.double_sums, "double")

    def schema(self) -> Json:
        sums = [{"type": f"{kind}Sum", "name": name, "fieldName": name} for name, kind in self.metrics().items()]
        return {
            "timestampSpec": {"column": "time", "format": "iso"},
            "dimensionsSpec": {"dimensions": self.dimensions},
            "metricsSpec": [{"type": "count", "name": "n"}, *sums, *(metric for metric, _ in self.sketches)],
            "granularitySpec": {"queryGranularity": self.granularity or "none", "rollup": bool(self.granularity)},
            **self.more_schema,
        }

    def from_files(self, *files: Path) -> Json:
        job = spec(self.schema(), {"type": "local", "files": list(map(str, files))}, replaces=True)
        job["ioConfig"]["inputFormat"] = self.input_format
        return job

    def in_duckdb(self, source: Path) -> Cost:
        types = {"time": "timestamp"} | dict.fromkeys(self.dimensions, "varchar") | self.metrics()
        rows = (self.rows or json_rows(types)).replace("FILE", str(source))
        keys = ", ".join([f"date_trunc('{self.granularity}', time)", *(f'"{name}"' for name in self.dimensions)])
        sums = ", ".join(f'sum("{name}")::{kind} "{name}"' for name, kind in self.metrics().items())
        estimates = "".join(f", {estimate}" for _, estimate in self.sketches)
        rolled_up = f"select {keys}, count(*) n, {sums}{estimates} from ({rows}) group by all"
        query = rolled_up if self.granularity else f"select *, 1 n from ({rows})"
        output = source.with_suffix(".parquet")
        cost = in_duckdb(f"copy ({query}) to '{output}' (compression zstd, compression_level 1)")
        summed = duckdb.sql(f"select sum(n)::bigint, {sums} from '{output}'").fetchall()[0]
        output.unlink()
        return replace(cost, output=json.dumps(dict(zip(["n", *self.metrics()], summed, strict=True))))


NUMBERS = ["delta", "added", "deleted"]
TEXTS = [name for name in json.loads(data.edits().partition(b"\n")[0]) if name not in ["time", *NUMBERS]]
EDIT_TYPES = {"time": "timestamp"} | dict.fromkeys(TEXTS, "varchar") | dict.fromkeys(NUMBERS, "long")
ORDER_TYPES = {"time": "timestamp", "id": "long"} | dict.fromkeys(["shop", "article", "payment"], "varchar")
ORDER_TYPES |= {"amount": "double", "pieces": "long"}
VISIT_TYPES = {"time": "timestamp", "action": "varchar", "duration": "long", "account": "struct(tier varchar)"}
VISIT_TYPES["client"] = "struct(place struct(land varchar))"
VISIT_PATHS = {"tier": "$.account.tier", "land": "$.client.place.land"}
COMPUTED = {"site": "upper(substring(channel, 1, 2))", "size": "if(added > 40, 'large', 'small')"}
REQUEST = r'^\S+ \S+ \S+ \[([^]]+)\] "(\w+) [^"]*" (\d{3}) (\d+) .*$'
REQUEST_FIELDS = ["time", "method", "status", "size"]

ROLLUP = Job(data.edits, "hour", ["channel", "namespace", "isRobot", "countryIsoCode"], NUMBERS, share=1)
RAW = Job(data.edits, None, TEXTS, NUMBERS, share=1)
JOBS = {
    "rollup": ROLLUP,
    "wide": Job(data.edits, "minute", ["channel", "page", "user"], NUMBERS, share=1),
    "raw": RAW,
    "spaced": replace(ROLLUP, day=data.spaced_edits, share=0.5),
    "trades": Job(data.trades, "hour", ["symbol", "side"], ["shares"], ["price"]),
    "devices": Job(data.readings, "hour", ["meter"], ["load"], share=0.4),
    "nested": Job(
        *(data.visits, "hour", ["action", "tier", "land"], ["duration"]),
        input_format={
            "type": "json",
            "flattenSpec": {"fields": [{"type": "path", "name": key, "expr": it} for key, it in VISIT_PATHS.items()]},
        },
        rows="select time, action, duration, account.tier, client.place.land " + json_rows(VISIT_TYPES),
    ),
    "transforms": replace(
        ROLLUP,
        dimensions=list(COMPUTED),
        more_schema={
            "transformSpec": {
                "transforms": [{"type": "expression", "name": key, "expression": it} for key, it in COMPUTED.items()],
                "filter": {"type": "selector", "dimension": "namespace", "value": "Main"},
            }
        },
        rows="select *, upper(substr(channel, 2, 2)) site, if(added > 40, 'large', 'small') size "
        + json_rows({name: EDIT_TYPES[name] for name in ["time", "channel", "namespace", *NUMBERS]})
        + " where namespace = 'Main'",
    ),
    "discovery": replace(RAW, more_schema={"dimensionsSpec": {"useSchemaDiscovery": True}}, share=0.5),
    "csv": replace(
        ROLLUP,
        day=data.csv_edits,
        input_format={"type": "csv", "columns": list(EDIT_TYPES)},
        rows=csv_rows(EDIT_TYPES),
        share=0.5,
    ),
    "gzip": replace(ROLLUP, share=0.3, is_packed=True),
    "log": Job(
        *(data.requests, "minute", ["method", "status"], ["size"]),
        input_format={"type": "regex", "pattern": REQUEST, "columns": REQUEST_FIELDS},
        more_schema={"timestampSpec": {"column": "time", "format": "dd/MMM/yyyy:HH:mm:ss Z"}},
        rows="select strptime(m.time, '%d/%b/%Y:%H:%M:%S %z')::timestamp as time, m.method, m.status, "
        f"m.size::long size from (select regexp_extract(line, '{REQUEST}', {REQUEST_FIELDS}) m "
        "from read_csv('FILE', auto_detect = false, delim = '\t', quote = '', columns = {'line': 'varchar'}))",
        share=0.2,
    ),
    "short": Job(data.events, "hour", ["kind", "place"], ["bytes"]),
    "export": Job(
        *(data.orders, "hour", ["shop", "payment"], ["pieces"], ["amount"]),
        input_format={"type": "csv", "columns": list(ORDER_TYPES)},
        rows=csv_rows(ORDER_TYPES),
    ),
    "sketches": replace(
        ROLLUP,
        sketches=[
            ({"type": "HLLSketchBuild", "name": "users", "fieldName": "user"}, 'approx_count_distinct("user")'),
            ({"type": "KllDoublesSketch", "name": "sizes", "fieldName": "delta"}, "approx_quantile(delta, 0.95)"),
        ],
        rows=json_rows({name: EDIT_TYPES[name] for name in ["time", *ROLLUP.dimensions, "user", *NUMBERS]}),
    ),
}


def race(job: Job, settings: Settings) -> str:
    return race_on(job.source(settings), job, settings)


def race_on(source: Path, job: Job, settings: Settings) -> str:
    ours, theirs = side_by_side(
        settings.runs, lambda: ingest(settings, job.from_files(source)), lambda: job.in_duckdb(source)
    )
    our_totals, their_totals = json.loads(ours.output), json.loads(theirs.output)
    are_close = all(math.isclose(our_totals[name], total, rel_tol=1e-11) for name, total in their_totals.items())
    require(are_close, f"totals differ: {ours.output} {theirs.output}")
    return compared(ours, theirs)
