"""A table whose keys repeat across two commits, with lists, a last value, a sketch, rejects and a zone."""

import json
import random
from pathlib import Path

from hosts import Json, hydrant

ZONE = "Europe/Berlin"
# It would run in a page that took it for markup, and in a spreadsheet that took it for a formula.
HOSTILE = "=<img src=x onerror=alert(1)>'\"`"
CITIES = ["Oslo", "Bern", "Lima", "Kyoto", "Quito", "Accra", "Perth", "Porto", HOSTILE, None]
START = 1_774_569_600_000


def orders() -> list[Json]:
    """Of five days, in which the clocks go forward. No two have one time."""
    rng = random.Random(1)
    times = rng.sample(range(START, START + 5 * 86_400_000, 1000), 3000)
    return [
        {
            "time": time,
            "city": CITIES[min(rng.randrange(10), rng.randrange(14))],
            "tags": rng.choice([None, "new", "sale", ["new", "sale"], ["gift", "new"]]),
            "size": rng.choice([1, 2, 10, None]),
            "price": rng.choice([None, *(it / 4 for it in range(1, 200))]),
            "user": f"u{rng.randrange(200)}",
        }
        for time in times
    ]


def store(folder: Path, name: str = "shop", has_sketch: bool = True) -> Path:
    schema = {
        "dataSource": name,
        "dimensionsSpec": {"dimensions": ["city", "tags", {"type": "long", "name": "size"}]},
        "timestampSpec": {"column": "time"},
        "metricsSpec": [
            {"type": "count", "name": "orders"},
            {"type": "doubleSum", "name": "price_sum", "fieldName": "price"},
            {"type": "doubleMax", "name": "dearest", "fieldName": "price"},
            {"type": "doubleLast", "name": "closing", "fieldName": "price"},
            *[{"type": "HLLSketchBuild", "name": "users", "fieldName": "user"}] * has_sketch,
        ],
        "granularitySpec": {
            "queryGranularity": "hour",
            "segmentGranularity": {"type": "period", "period": "P1D", "timeZone": ZONE},
        },
    }
    lines = list(map(json.dumps, orders()))
    for half in [[*lines[::2], json.dumps({"time": HOSTILE}), "{"], lines[1::2]]:
        io = {"firehose": {"type": "inline", "data": "\n".join(half)}, "inputFormat": {"type": "json"}}
        (folder / "spec.json").write_text(json.dumps({"dataSchema": schema, "ioConfig": io}))
        hydrant("run", folder / "spec.json", "--data-dir", folder)
    return folder / name
