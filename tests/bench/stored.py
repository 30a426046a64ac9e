"""`query`, `compact` and `delete` against others, on a table of 20 million rows at the default size."""

import functools
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import deltalake
import duckdb

import data
from measure import HYDRANT, Cost, Settings, measure, require, side_by_side, totals
from race import JOBS, compared, in_duckdb

ROWS_A_MEGABYTE = 20_000
SYMBOL = json.loads(data.trades().partition(b"\n")[0])["symbol"]
TIMED_DELETE = """
import sys, time, deltalake
start = time.monotonic()
deltalake.DeltaTable(sys.argv[1]).delete(f"symbol = '{sys.argv[2]}'")
print(time.monotonic() - start)
"""
QUESTIONS = {
    "totals": ["--group-by="],
    "by symbol": ["--group-by", "symbol"],
    "by hour and side": ["--group-by", "side", "--granularity", "hour"],
    "one symbol": ["--group-by", "side", "--where", f"symbol={SYMBOL}"],
    "first five": ["--limit", "5"],
}


@functools.cache
def trades_table(folder: Path, rows: int) -> Path:
    """Trades by the millisecond, so that they hardly roll up. Each month is a segment of a few dozen files."""
    source = data.days(folder, data.trades, round(rows / data.EVENTS_A_DAY * len(data.trades()) / 1e6))
    job = replace(JOBS["trades"], granularity="none").from_files(source)
    job["dataSchema"]["granularitySpec"]["segmentGranularity"] = "month"
    job["tuningConfig"] = {"maxBytesInMemory": 32 << 20}
    target = folder / f"stored-{rows}"
    target.mkdir()
    (target / "spec.json").write_text(json.dumps(job))
    measure([HYDRANT, "run", target / "spec.json", "--data-dir", target])
    source.unlink()
    return target / "t"


def query(settings: Settings) -> str:
    """DuckDB runs what `query --sql` prints, on the data files themselves. It reads no log."""
    rows = settings.megabytes * ROWS_A_MEGABYTE
    table, tenth = (trades_table(settings.folder, count) for count in (rows, rows // 10))
    lines = []
    for name, options in QUESTIONS.items():
        sql = subprocess.check_output([HYDRANT, "query", table, *options, "--sql"], text=True)
        sql = sql.replace(f"delta_scan('{table}')", f"'{table}/*.parquet'")
        require("delta_scan" not in sql, f"the statement reads another table: {sql}")
        ours, theirs, small = side_by_side(
            settings.runs,
            partial(measure, [HYDRANT, "query", table, *options, "--json"]),
            partial(in_duckdb, sql),
            partial(measure, [HYDRANT, "query", tenth, *options, "--json"]),
        )
        counts = [json.loads(line)["n"] for line in ours.output.splitlines()]
        require(counts == [count for (count,) in duckdb.sql(sql).select("n").fetchall()], f"{name}: the counts differ")
        lines.append(f"\n  {name}: {compared(ours, theirs)}. A tenth of the table: {small.megabytes:.0f} MB")
    return "".join(lines)


def compact(settings: Settings) -> str:
    """DuckDB merges the same rows into one sorted file."""
    rows = settings.megabytes * ROWS_A_MEGABYTE
    table, tenth = (trades_table(settings.folder, count) for count in (rows, rows // 10))

    def compacted(original: Path) -> Cost:
        copy = shutil.copytree(original, settings.folder / "compacted")
        cost = measure([HYDRANT, "compact", copy])
        require(json.loads(totals(copy))["n"] == json.loads(totals(original))["n"], "the total has changed")
        shutil.rmtree(copy)
        return cost

    sums = "sum(n)::long n, sum(shares)::long shares, sum(price) price"
    merged = f"select __time, symbol, side, {sums} from '{table}/*.parquet' group by all order by __time"
    sql = f"copy ({merged}) to '{settings.folder}/merged.parquet' (compression zstd, compression_level 1)"
    ours, theirs, small = side_by_side(
        settings.runs, partial(compacted, table), partial(in_duckdb, sql), partial(compacted, tenth)
    )
    return f"{compared(ours, theirs)}. A tenth of the table: {small.megabytes:.0f} MB"


def delete(settings: Settings) -> str:
    """One symbol of 400, which every file has. deltalake gets the same files, in a log without Hydrant's features."""
    rows = settings.megabytes * ROWS_A_MEGABYTE
    table, tenth = (trades_table(settings.folder, count) for count in (rows, rows // 10))

    def on_copy(original: Path, remove: Callable[[Path], Cost]) -> Cost:
        copy = shutil.copytree(original, settings.folder / "deleted")
        cost = remove(copy)
        shutil.rmtree(copy)
        return cost

    def by_hydrant(copy: Path) -> Cost:
        cost = measure([HYDRANT, "delete", copy, "--where", f"symbol={SYMBOL}", "--yes"])
        return replace(cost, output=str(json.loads(totals(copy))["n"]))

    def by_deltalake(copy: Path) -> Cost:
        for log in ["_delta_log", "_hydrant"]:
            shutil.rmtree(copy / log)
        deltalake.convert_to_deltalake(str(copy))
        cost = measure([sys.executable, "-c", TIMED_DELETE, copy, SYMBOL])
        left = duckdb.execute("select sum(n) from read_parquet(?)", [deltalake.DeltaTable(copy).file_uris()])
        return Cost(float(cost.output), cost.megabytes, str(left.fetchall()[0][0]))

    ours, theirs, small = side_by_side(
        settings.runs,
        partial(on_copy, table, by_hydrant),
        partial(on_copy, table, by_deltalake),
        partial(on_copy, tenth, by_hydrant),
    )
    require(ours.output == theirs.output != str(json.loads(totals(table))["n"]), "the totals are wrong")
    figures = compared(ours, theirs).replace("DuckDB", "deltalake")
    return f"{figures}. A tenth of the table: {small.megabytes:.0f} MB"
