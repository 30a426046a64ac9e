"""Times processes, and describes jobs."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RELEASE = Path("target/release").resolve()
HYDRANT = RELEASE / "hydrant"

Json = dict[str, Any]


@dataclass
class Settings:
    folder: Path
    runs: int
    megabytes: int


@dataclass
class Cost:
    seconds: float
    megabytes: float
    output: str = ""


def measure(command: Sequence[object]) -> Cost:
    """Wall time and peak memory. GNU time does the forking, so that Python's own memory is not counted."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.monotonic()
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        done = subprocess.run(timed, stdout=subprocess.PIPE, text=True, check=True)
        return Cost(time.monotonic() - start, int(peak.read()) / 1024, done.stdout)


def side_by_side(runs: int, *contestants: Callable[[], Cost]) -> list[Cost]:
    """Each one's median. They take turns, so that a slow minute slows them all."""
    rounds = [[contestant() for contestant in contestants] for _ in range(runs)]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.megabytes for cost in costs),
            costs[-1].output,
        )
        for costs in zip(*rounds, strict=True)
    ]


def spec(schema: Json, firehose: Json, replaces: bool = False) -> Json:
    io = {"firehose": firehose, "inputFormat": {"type": "json"}, "appendToExisting": not replaces}
    return {"dataSchema": {"dataSource": "t", **schema}, "ioConfig": io}


def ingest(settings: Settings, job: Json, *options: object, cores: int = 0) -> Cost:
    """Runs a job into a new table. Its output is the table's totals."""
    with tempfile.TemporaryDirectory(dir=settings.folder) as folder:
        Path(folder, "spec.json").write_text(json.dumps(job))
        pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))] if cores else []
        cost = measure([*pinned, HYDRANT, "run", f"{folder}/spec.json", "--data-dir", folder, *options])
        return Cost(cost.seconds, cost.megabytes, totals(Path(folder, "t")))


def totals(table: Path) -> str:
    return subprocess.check_output([HYDRANT, "query", table, "--group-by=", "--json"], text=True)


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise SystemExit(problem)
