"""Measures Hydrant on generated input, and checks every total. Run it while nothing else runs."""

import argparse
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

import binary
import files
import plugins
import push
import race
import served
import services
import stored
from measure import Settings

CASES: dict[str, Callable[[Settings], str]] = {
    **{name: functools.partial(race.race, job) for name, job in race.JOBS.items()},
    "parquet": binary.parquet,
    "query": stored.query,
    "serve": served.serve,
    "compact": stored.compact,
    "delete": stored.delete,
    "columns": files.columns,
    "sources": files.sources,
    "rerun": files.rerun,
    "segments": files.segments,
    "next-row": plugins.next_row,
    "fix": plugins.fix,
    "cores": files.cores,
    "tenfold": files.tenfold,
    "storm": push.storm,
    "latency": push.latency,
    "receiver": push.receiver,
    "idle": push.idle,
    "aging": push.aging,
    "trident": services.trident,
    "kafka": services.kafka,
    "kafka-avro": services.kafka_avro,
    "standby": services.standby,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)} (default: all)")
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of the input (default: 1000)")
    parser.add_argument("--runs", type=int, default=5, help="how many runs each median is of (default: 5)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    # Under target/, because /tmp may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir="target") as folder:
        settings = Settings(Path(folder).resolve(), arguments.runs, arguments.megabytes)
        for name in arguments.cases or CASES:
            print(f"{name}: {CASES[name](settings)}", flush=True)


if __name__ == "__main__":
    main()
