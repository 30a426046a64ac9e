"""A small table with every kind of column, made of seeded records."""

import json
import random
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]

# The clocks of Europe go forward within these days, and one of them has no record.
START = datetime(2026, 3, 27, 5, tzinfo=UTC)
SHOPS = ["Oslo", "oslo", "Bern", "Bergen", "Lima", "Ålesund", "Pier 9", "Pier 10", "", None]
TAGS = ["new", "sale", "gift", "bulk"]
CODES = ["7", "10", "200", "404", "-3", "1.5", "n/a", None]

SPEC: Json = {
    "type": "index_parallel",
    "spec": {
        "dataSchema": {
            "dataSource": "sales",
            "timestampSpec": {"column": "time", "format": "iso"},
            "dimensionsSpec": {
                "dimensions": [
                    "shop",
                    "code",
                    "tags",
                    {"type": "long", "name": "size"},
                    {"type": "double", "name": "weight"},
                    {"type": "float", "name": "rate"},
                ]
            },
            "metricsSpec": [
                {"type": "count", "name": "orders"},
                {"type": "longSum", "name": "units", "fieldName": "n"},
                {"type": "doubleSum", "name": "revenue", "fieldName": "price"},
                {"type": "longMax", "name": "most", "fieldName": "n"},
                {"type": "doubleLast", "name": "closing", "fieldName": "level"},
                {"type": "HLLSketchBuild", "name": "users", "fieldName": "user"},
                {"type": "thetaSketch", "name": "carts", "fieldName": "cart"},
                {"type": "KllDoublesSketch", "name": "waits", "fieldName": "wait", "k": 2000},
            ],
            "granularitySpec": {"segmentGranularity": "day", "queryGranularity": "minute", "rollup": True},
        },
        "ioConfig": {
            "type": "index_parallel",
            "inputSource": {"type": "local", "files": ["sales.json"]},
            "inputFormat": {"type": "json"},
        },
    },
}


def records() -> str:
    """No two rows share a minute, so that first and last values are the same in any engine."""
    rng = random.Random(1)
    minutes = sorted(rng.sample([it for it in range(4 * 1440) if not 1140 <= it < 2580], 400))
    lines = []
    for minute in minutes:
        tags = sorted(rng.sample(TAGS, rng.choice([0, 1, 1, 2, 3])))
        row = {
            "shop": rng.choice(SHOPS),
            "code": rng.choice(CODES),
            "tags": tags or None,
            "size": rng.choice([1, 2, 9, 10, 100, -5, None]),
            "weight": rng.choice([0.5, 1.0, 2.25, 10.0, None]),
            "rate": rng.choice([0.1, 1.1, 7.0, None]),
        }
        for second in sorted(rng.sample(range(60), rng.choice([1, 1, 2, 3]))):
            measured = {
                "time": (START + timedelta(minutes=minute, seconds=second)).isoformat(),
                "n": rng.choice([None, *range(-2, 30)]),
                "price": rng.choice([None, *(it / 4 for it in range(200))]),
                "level": rng.randrange(1000) / 8,
                "user": f"user-{rng.randrange(60)}",
                "cart": f"cart-{rng.randrange(150)}",
                "wait": rng.randrange(1, 5000) / 2,
            }
            lines.append(json.dumps(row | measured) + "\n")
    return "".join(lines)
