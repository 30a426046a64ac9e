"""Seeded input. Each file repeats one generated day on the days after it, until it is large enough."""

import csv
import datetime
import functools
import gzip
import io
import json
import random
import string
from collections.abc import Callable, Iterable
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


def as_csv(rows: Iterable[Iterable[object]], quotes_all: bool = False) -> bytes:
    text = io.StringIO()
    if quotes_all:
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    else:
        csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def as_json_lines(rows: Iterable[object]) -> bytes:
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()


def sorted_times(rng: random.Random, count: int) -> list[int]:
    return sorted(rng.randrange(86_400_000) for _ in range(count))


@functools.cache
def csv_edits() -> bytes:
    return as_csv(json.loads(line).values() for line in edits().splitlines())


@functools.cache
def spaced_edits() -> bytes:
    """As Python writes them: a blank after each comma and colon, and an escape for all but ASCII."""
    return "".join(json.dumps(json.loads(line)) + "\n" for line in edits().splitlines()).encode()


@functools.cache
def trades() -> bytes:
    """Short rows with a decimal in each."""
    rng = random.Random(3)
    symbols = ["".join(rng.choices(string.ascii_uppercase, k=rng.randint(2, 4))) for _ in range(400)]
    return as_json_lines(
        {
            "time": stamp(millis),
            "symbol": skewed(rng, symbols),
            "side": "buy" if rng.random() < 0.5 else "sell",
            "price": rng.randrange(100, 60_000) / 100,
            "shares": rng.randint(1, 4000),
        }
        for millis in sorted_times(rng, EVENTS_A_DAY)
    )


@functools.cache
def readings() -> bytes:
    """Half a million meters report several times within one hour, in no order."""
    rng = random.Random(4)
    return as_json_lines(
        {"time": stamp(rng.randrange(3_600_000)), "meter": f"m{rng.randrange(500_000):06}", "load": rng.randrange(1000)}
        for _ in range(3_000_000)
    )


@functools.cache
def visits() -> bytes:
    """Nested events of about 450 bytes. A third of them have a list of objects."""
    rng = random.Random(5)
    titles, lands = words(rng, 4000, 4), words(rng, 40, 1)

    def visit(millis: int) -> dict[str, object]:
        basket = [{"article": rng.randrange(900), "cost": 4.25} for _ in range(rng.randint(1, 3))]
        return {
            "uuid": rng.randbytes(16).hex(),
            "time": stamp(millis),
            "action": skewed(rng, ["view", "search", "add", "pay"]),
            "account": {"number": rng.randrange(10**6), "tier": rng.choice(["basic", "plus"]), "groups": ["x", "y"]},
            "client": {
                "document": {"address": f"https://store.example/a/{rng.randrange(4000)}", "title": rng.choice(titles)},
                "browser": "Mozilla/5.0 (Macintosh; Intel Mac OS X 14.5; rv:128.0) Gecko/20100101 Firefox/128.0",
                "place": {"land": rng.choice(lands), "latitude": rng.uniform(-90, 90)},
            },
            "duration": rng.randrange(5000),
            **({"basket": basket} if rng.random() < 1 / 3 else {}),
        }

    return as_json_lines(map(visit, sorted_times(rng, EDITS_A_DAY)))


@functools.cache
def requests() -> bytes:
    """A web server's log, in the combined format."""
    rng = random.Random(6)
    return "".join(
        f"198.51.100.{rng.randrange(256)} - - [{FIRST_DAY:%d/%b/%Y}:{stamp(millis)[11:19]} +0100] "
        f'"{skewed(rng, ["GET", "POST", "HEAD"])} /a/{rng.randrange(4000)} HTTP/1.1" '
        f'{skewed(rng, ["200", "301", "404", "503"])} {rng.randrange(80_000)} "-" "curl/8.9.1 (x86_64-pc-linux-gnu)"\n'
        for millis in sorted_times(rng, EVENTS_A_DAY)
    ).encode()


@functools.cache
def orders() -> bytes:
    """A database's export: every text in quotes, some with commas or quotes in them, decimals, and CR LF."""
    rng = random.Random(7)
    shops, articles = words(rng, 60, 2), words(rng, 2000, 3)
    rows = (
        [
            stamp(millis),
            rng.randrange(10**9),
            skewed(rng, shops),
            rng.choice(articles) + rng.choice(["", "", ", large", ' 12"']),
            rng.choice(["card", "cash", "invoice"]),
            rng.randrange(100, 100_000) / 100,
            rng.randint(1, 12),
        ]
        for millis in sorted_times(rng, EVENTS_A_DAY)
    )
    return as_csv(rows, quotes_all=True)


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


def days(folder: Path, day: Callable[[], bytes], megabytes: int, is_packed: bool = False) -> Path:
    path = folder / f"{day.__name__}-{megabytes}.{'gz' if is_packed else 'txt'}"
    if not path.exists():
        with gzip.open(path, "wb", compresslevel=6) if is_packed else path.open("wb") as file:
            for offset in range(max(1, round(megabytes * 1e6 / len(day())))):
                text, date = day(), FIRST_DAY + datetime.timedelta(offset)
                for spelling in ["%Y-%m-%dT", "%d/%b/%Y:"]:
                    text = text.replace(FIRST_DAY.strftime(spelling).encode(), date.strftime(spelling).encode())
                file.write(text)
    return path
