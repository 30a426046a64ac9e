"""Seeded input. Each file repeats one generated day on the days after it, until it is large enough."""

import csv
import datetime
import functools
import io
import json
import random
import re
import string
from collections.abc import Callable
from pathlib import Path

FIRST_DAY = datetime.datetime(2026, 1, 1)
EDITS_A_DAY = 40_000
EVENTS_A_DAY = 200_000


def words(rng: random.Random, count: int, longest: int) -> list[str]:
    letters = string.ascii_lowercase * 4 + "éüñжи"
    vocabulary = ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(3000)]
    return [" ".join(rng.choices(vocabulary, k=rng.randint(1, longest))) for _ in range(count)]


def skewed(rng: random.Random, values: list[str]) -> str:
    return values[int(len(values) * rng.random() ** 3)]


def stamp(millis: int) -> str:
    return (FIRST_DAY + datetime.timedelta(milliseconds=millis)).isoformat(timespec="milliseconds") + "Z"


@functools.cache
def edits() -> bytes:
    """Page edits, shaped like Druid's tutorial data: 20 fields in a fixed order, about 430 bytes a row."""
    rng = random.Random(1)
    channels, spaces, places = words(rng, 50, 1), words(rng, 12, 1), words(rng, 110, 1)
    pages, users, comments = words(rng, 100_000, 4), words(rng, 12_000, 2), words(rng, 30_000, 14)
    lines = []
    for millis in sorted(rng.randrange(86_400_000) for _ in range(EDITS_A_DAY)):
        place = skewed(rng, places) if rng.random() < 0.1 else None
        delta = int(rng.gauss(0, 30) * rng.paretovariate(2))
        row = {
            "time": stamp(millis),
            "channel": f"#{skewed(rng, channels)}.wiki",
            "cityName": place,
            "comment": skewed(rng, comments) + (' "again"' if rng.random() < 0.03 else ""),
            "countryIsoCode": place and place[:2],
            "countryName": place,
            "isAnonymous": place is not None,
            "isMinor": rng.random() < 0.3,
            "isNew": rng.random() < 0.1,
            "isRobot": rng.random() < 0.4,
            "isUnpatrolled": rng.random() < 0.04,
            "metroCode": None,
            "namespace": "Main" if rng.random() < 0.8 else skewed(rng, spaces),
            "page": rng.choice(pages),
            "regionIsoCode": place and place[-2:],
            "regionName": place,
            "user": skewed(rng, users),
            "delta": delta,
            "added": max(delta, 0),
            "deleted": max(-delta, 0),
        }
        lines.append(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n")
    return "".join(lines).encode()


@functools.cache
def csv_edits() -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(json.loads(line).values() for line in edits().splitlines())
    return text.getvalue().encode()


@functools.cache
def nested_edits() -> bytes:
    return re.sub(rb'"countryIsoCode":([^,]*),', rb'\g<0>"place":{"id":1,"code":\1},', edits())


@functools.cache
def events() -> bytes:
    """Short rows with keys in any order, optional and nested fields, escapes, and times out of order."""
    rng = random.Random(2)
    kinds, places = words(rng, 8, 1), words(rng, 40, 2)
    lines = []
    for _ in range(EVENTS_A_DAY):
        fields: list[tuple[str, object]] = [
            ("time", stamp(rng.randrange(86_400_000))),
            ("kind", skewed(rng, kinds)),
            ("bytes", rng.randrange(100_000)),
        ]
        optional: list[tuple[str, object]] = [
            ("place", skewed(rng, places)),
            ("note", 'a "quoted"\tword'),
            ("client", {"os": rng.choice(kinds), "tags": [1, 2]}),
            ("ratio", round(rng.random(), 4)),
        ]
        fields += [field for field in optional if rng.random() < 0.5]
        rng.shuffle(fields)
        lines.append(json.dumps(dict(fields), separators=(",", ":")) + "\n")
    return "".join(lines).encode()


def days(folder: Path, day: Callable[[], bytes], megabytes: int) -> Path:
    path = folder / f"{day.__name__}-{megabytes}.jsonl"
    if not path.exists():
        with path.open("wb") as file:
            for offset in range(max(1, round(megabytes * 1e6 / len(day())))):
                date = FIRST_DAY.date() + datetime.timedelta(offset)
                file.write(day().replace(f"{FIRST_DAY.date()}T".encode(), f"{date}T".encode()))
    return path
