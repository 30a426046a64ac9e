"""`hydrant serve` against DuckDB's `delta_scan`, both warm, on the table of 20 million rows."""

import json
import subprocess
import time
from functools import partial

from hosts import Server
from measure import Cost, Json, Settings, require, side_by_side
from stored import ROWS_A_MEGABYTE, SYMBOL, trades_table

# It runs under the service tests' Python, whose DuckDB has the Delta extension. One connection answers every line.
WARM_DUCKDB = """
import json, os, sys, time
from hosts import duck
db = duck().execute(f"set threads = {len(os.sched_getaffinity(0))}; set enable_progress_bar = false")
for line in sys.stdin:
    start = time.monotonic()
    rows = db.execute(line).fetchall()
    print(json.dumps([time.monotonic() - start, [row[-1] for row in rows]]), flush=True)
"""
SUMS = {"price": "doubleSum", "shares": "longSum", "n": "longSum"}
HOUR = "epoch_us(__time) // 3600000000"
# Each is a native query's own keys, and the same in SQL, with SUMS for the sums and what they are taken from.
QUERIES: dict[str, tuple[Json, str]] = {
    "timeseries": (
        {"queryType": "timeseries", "granularity": "hour", "context": {"skipEmptyBuckets": True}},
        f"select {HOUR}, SUMS group by 1 order by 1",
    ),
    "topN": (
        {"queryType": "topN", "dimension": "symbol", "metric": "shares", "threshold": 10},
        "select symbol, SUMS group by 1 order by 3 desc, 1 limit 10",
    ),
    "groupBy": (
        {"queryType": "groupBy", "dimensions": ["symbol", "side"]},
        "select symbol, side, SUMS group by 1, 2 order by 1, 2",
    ),
    "groupBy by day, of one symbol": (
        {
            "queryType": "groupBy",
            "granularity": "day",
            "dimensions": ["side"],
            "filter": {"type": "selector", "dimension": "symbol", "value": SYMBOL},
        },
        f"select {HOUR} // 24, side, SUMS where symbol = '{SYMBOL}' group by 1, 2 order by 1, 2",
    ),
}


def in_hydrant(server: Server, query: Json) -> Cost:
    start = time.monotonic()
    reply = server.ask(query)
    seconds = time.monotonic() - start
    rows = reply[0]["result"] if query["queryType"] == "topN" else [it.get("event") or it["result"] for it in reply]
    return Cost(seconds, server.megabytes(), json.dumps([row["n"] for row in rows]))


def in_duckdb(duckdb: "subprocess.Popen[str]", sql: str) -> Cost:
    assert duckdb.stdin and duckdb.stdout
    print(sql, file=duckdb.stdin, flush=True)
    seconds, counts = json.loads(duckdb.stdout.readline())
    return Cost(seconds, 0, json.dumps(counts))


def serve(settings: Settings) -> str:
    """Hydrant is timed by its client, and DuckDB inside its process. Neither keeps an earlier answer."""
    table = trades_table(settings.folder, settings.megabytes * ROWS_A_MEGABYTE)
    aggregations = [{"type": kind, "name": name, "fieldName": name} for name, kind in SUMS.items()]
    common = {"dataSource": "t", "intervals": "1970/2100", "aggregations": aggregations}
    sums = f"{', '.join(f'sum({name})' for name in SUMS)} from delta_scan('{table}')"
    command, lines = ["tests/python", "services", "-c", WARM_DUCKDB], []
    with (
        Server(table.parent) as server,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as duckdb,
    ):
        for name, (query, sql) in QUERIES.items():
            both = partial(in_hydrant, server, common | query), partial(in_duckdb, duckdb, sql.replace("SUMS", sums))
            side_by_side(1, *both)
            ours, theirs = side_by_side(settings.runs, *both)
            require(ours.output == theirs.output, f"{name}: the counts differ")
            lines.append(
                f"\n  {name}: {theirs.seconds / ours.seconds:.2f}x DuckDB. "
                f"Hydrant {ours.seconds:.3f} s, {ours.megabytes:.0f} MB; DuckDB {theirs.seconds:.3f} s"
            )
    return "".join(lines)
