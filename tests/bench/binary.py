"""The jobs of the race on Parquet input, which DuckDB has written from their JSON."""

from dataclasses import replace

import duckdb

from measure import Settings
from race import EDIT_TYPES, JOBS, VISIT_TYPES, json_rows, race_on

TRADE_TYPES = {"time": "timestamp", "symbol": "varchar", "side": "varchar", "shares": "long", "price": "double"}
# Each job's columns, what DuckDB selects of them, and how many times its JSON it gets, so that it runs long enough.
PARQUET_JOBS = {
    "rollup": (EDIT_TYPES, "*", 4),
    "wide": (EDIT_TYPES, "*", 1),
    "raw": (EDIT_TYPES, "*", 1),
    "trades": (TRADE_TYPES, "*", 4),
    "nested": (VISIT_TYPES, "time, action, duration, account.tier, client.place.land", 4),
}


def parquet(settings: Settings) -> str:
    results = []
    for name, (types, selected, times) in PARQUET_JOBS.items():
        job, source = JOBS[name], settings.folder / f"{name}.input"
        rows = json_rows(types).replace("FILE", str(job.source(settings, times)))
        duckdb.execute(f"copy ({rows}) to '{source}' (format parquet)")
        input_format = job.input_format | {"type": "parquet"}
        job = replace(job, input_format=input_format, rows=f"select {selected} from read_parquet('FILE')")
        results.append(f"\n  {name}, {source.stat().st_size / 1e6:.0f} MB: {race_on(source, job, settings)}")
        source.unlink()
    return "".join(results)
