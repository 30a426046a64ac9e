"""Random records. A value is JSON text, so that its spelling is part of the test, and None where a field is missing."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random

Columns = dict[str, list[str | None]]

HOUR = 3_600_000
DAY = 24 * HOUR
# Shortly before a new year, a leap day, the clocks' changes in Berlin and New York, and the epoch.
STARTS = [1_704_060_000_000, 1_709_157_600_000, 1_711_841_400_000, 1_730_606_400_000, -2 * HOUR]
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe", "+05:45", "-03:00"]


def words(text: str) -> list[str]:
    return text.split()


def alternatives(text: str) -> list[str]:
    """Splits at line breaks, and at semicolons with a blank on either side."""
    return [item for line in text.strip().splitlines() for item in line.strip().split(" ; ")]


WORDS = ["a", "b", "ab", "Ab", "abc", "foo bar", " pad ", "", "é", "Straße", "日本", "😀x", "a,b", "10", "9", "x_1%"]
TEXTS = [json.dumps(word, ensure_ascii=False) for word in WORDS]
LISTS = alternatives("""
    [] ; ["a"] ; ["b","a"] ; ["a","b"] ; ["a","a","b"] ; [ "é" , "" ] ; [null] ; ["a",null] ; "a" ; ["10","9"]
    [1] ; [3,1,2] ; [1.5,2] ; [1,"a",true] ; [2,null,2]
""")
OBJECTS = alternatives(r"""
    {} ; {"k":"a","v":1} ; {"v":2.5,"k":"b"} ; { "k" : "é", "v" : null } ; {"k":"a","k":"b"} ; {"k":"a\"\u0062"}
    {"k":["b","a"],"l":[1,2,3]} ; {"o":{"k":"ab","v":7},"l":[]} ; {"l":[{"k":"a","v":1},{"k":"b","v":5}],"b c":1}
""")
# Nothing here is large and negative: a sum of floats would cancel out, and then depend on the order of its terms.
DIRT = alternatives(r"""
    null ; true ; false ; 0 ; -0 ; -0.0 ; 1.0 ; 1e2 ; 1E-7 ; 2.675 ; -1.5 ; 16777217 ; 9007199254740993 ; 1e21 ; 1e300
    9223372036854775807 ; 9223372036854775808 ; 123456789012345678901234567890 ; 1e999 ; 0.1234567890123456789
    "" ; " " ; "NaN" ; "Infinity" ; "-Infinity" ; "null" ; "true" ; "12" ; " 12 " ; "+7" ; "007" ; "1.50" ; "1e3"
    "1,5" ; "1,500" ; "1.234,5" ; "0x1F" ; "5d" ; "YWI=" ; "=1+1" ; "2024-01-01" ; "{\"k\":1}" ; "[1,2]" ; "İß"
    "\u0061" ; "a\"b" ; "a\\b" ; "a\nb" ; "a\tb" ; "\u0000" ; "\ud83d\ude00" ; "\ud83d" ; "\/" ; "a|b"
    [] ; [7] ; ["7"] ; [null] ; ["b","a"] ; [1,2.5] ; [[1],[2]] ; [{"k":1}] ; {} ; {"k":"a","v":[1]}
""") + ['"' + "long é " * 200 + '"']
BAD_TIMES = alternatives("""
    null ; "" ; "soon" ; "2024-13-01" ; "2024-02-30T00:00:00Z" ; "05/03/2024" ; 1704067200 ; 20240101 ; 12 ; 1.5 ; true
    9223372036854775807 ; "10000-01-01" ; [] ; ["2024-01-01"] ; {} ; "2024-01-01 00:00:00 CET" ; "1704067200000"
""")
POOLS = {
    "a": TEXTS,
    "b": TEXTS[:3],
    "n": [str(number) for number in (0, 1, 2, 3, 5, 9, 10, 42, 100, 999, -1, -7)],
    "x": ["0.5", "0.1", "1.25", "2.0", "3.3", "99.99", "-0.75", "1e-3", "10.0", "0.0"],
    "digits": ['"1"', '"2"', '"10"', '"9"', '"2.5"', '"-3"'],
    "big": [str(number) for number in (2**63 - 1, -(2**63), 2**62, 2**62 + 1, -(2**62), 2**53 + 1, 1)],
    "flag": ["true", "false"],
    "tags": LISTS,
    "nums": ["[1,2,3]", "[5]", "[]", "[2,1]", "[0.5,1.5]"],
    "obj": OBJECTS,
    "mixed": DIRT,
    "when": ["1704067200000", "1704067200001", "1711846800000", "1730613600000", "-1"],
    "odd name": TEXTS[:4],
    "A": TEXTS[2:5],
}
# Each format of timestampSpec, and the ways to write a time in it: a strftime pattern, or a unit.
TIME_FORMATS = {
    "auto": ["%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S", "millis", "%Y/%m/%d %H:%M:%S", "%Y-%m-%dT%H:%M+01:00"],
    "iso": ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S-0330", "%Y-%m-%d"],
    "millis": ["millis", "quoted millis"],
    "posix": ["seconds", "fraction"],
    "ruby": ["fraction"],
    "micro": ["micros"],
    "nano": ["nanos"],
    "yyyy-MM-dd HH:mm:ss": ["%Y-%m-%d %H:%M:%S"],
    "dd/MMM/yyyy:HH:mm:ss Z": ["%d/%b/%Y:%H:%M:%S +0200"],
    "EEE M/d/yyyy hh:mm a": ["%a %m/%d/%Y %I:%M %p"],
}


def iso(millis: int) -> str:
    return datetime.fromtimestamp(millis // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def spell_time(millis: int, spelling: str) -> str:
    if "%" in spelling:
        return datetime.fromtimestamp(millis / 1000, UTC).strftime(f'"{spelling}"')
    return {
        "millis": str(millis),
        "quoted millis": f'"{millis}"',
        "seconds": str(millis // 1000),
        "fraction": f"{millis / 1000:.3f}",
        "micros": f"{millis}123",
        "nanos": f"{millis}123456",
    }[spelling]


@dataclass
class Times:
    """When a case's records happen, and how they say so."""

    format: str
    spellings: list[str]
    start: int
    span: int

    def interval(self, random: Random) -> str:
        start = self.start + int(self.span * random.uniform(-0.2, 0.4))
        if random.random() < 0.5:
            start -= start % HOUR
        return f"{iso(start)}/{iso(start + max(self.span // random.choice([1, 2]), HOUR))}"

    def column(self, random: Random, count: int) -> list[str | None]:
        instants = [self.start + random.randrange(self.span) for _ in range(random.choice([3, 20, 100]))]
        pool: list[str | None] = [spell_time(instant, random.choice(self.spellings)) for instant in instants]
        column = random.choices(pool, k=count)
        if random.random() < 0.3:
            column.sort(key=str)
        return spoil(random, column, BAD_TIMES, random.choice([0, 0, 0.001, 0.02, 0.1]))


def spoil(random: Random, column: list[str | None], dirt: list[str], share: float) -> list[str | None]:
    for _ in range(int(len(column) * share + random.random()) if share else 0):
        column[random.randrange(len(column))] = random.choice(dirt) if random.random() < 0.8 else None
    return column


def make_columns(random: Random, fields: list[str], times: Times, count: int) -> Columns:
    columns = {"ts": times.column(random, count)}
    # Columns of one type take other paths than mixed ones, so many are left clean or have a single stray value.
    mixes: list[list[float]] = [[0], [0, 0, 0.001], [0, 0.001, 0.03], [0, 0.03, 0.3]]
    shares = random.choice(mixes)
    for field in fields:
        pool = random.sample(POOLS[field], min(len(POOLS[field]), random.choice([1, 2, 4, 100, 100])))
        column: list[str | None] = list(random.choices(pool, k=count))
        if random.random() < 0.12:
            # The field turns up late, or changes its type on the way.
            length = random.randrange(count)
            column[:length] = [random.choice([None, None, "null", "1", "2.5", '"a"'])] * length
        columns[field] = spoil(random, column, DIRT, random.choice(shares))
    return columns


def make_distinct_columns(random: Random, times: Times, count: int) -> Columns:
    """Records with very many keys. Their fractions are exact in binary, so that sums are equal in any order."""
    keys = random.choice([count // 2, count * 10])
    return {
        "ts": times.column(random, count),
        "a": [f'"k{key}"' for key in random.choices(range(keys), k=count)],
        "b": spoil(random, list(random.choices(TEXTS[:2], k=count)), ["null", '["b","a"]', "7"], 0.0002),
        "n": spoil(random, list(random.choices(POOLS["n"], k=count)), ["null", '"a"'], 0.0002),
        "x": list(random.choices(["0.5", "1.25", "2.0", "-0.75"], k=count)),
    }
