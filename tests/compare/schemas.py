"""A random `dataSchema`."""

from random import Random

from language import Language
from layouts import Json
from records import DAY, HOUR, ZONES, Times, words

# Each segmentGranularity, with a span of time that gives a few segments. A file a record would only cost time.
SEGMENTS: list[tuple[str | Json, int]] = [
    ("hour", 3 * HOUR),
    ("six_hour", 8 * HOUR),
    ("day", HOUR),
    ("DAY", 2 * DAY),
    ("week", 9 * DAY),
    ("month", 40 * DAY),
    ("year", 300 * DAY),
    ("all", 900 * DAY),
    ({"type": "period", "period": "P1D", "timeZone": "Europe/Berlin"}, 2 * DAY),
    ({"type": "period", "period": "P1M", "timeZone": "America/New_York"}, 3 * DAY),
    ({"type": "duration", "duration": 5 * HOUR, "origin": "2024-01-01T00:30:00Z"}, 8 * HOUR),
]
GRANULARITIES = words("""
    none second minute five_minute ten_minute fifteen_minute thirty_minute hour six_hour eight_hour day week month
    quarter year all
""")
MERGES = ["Sum", "Sum", "Sum", "Min", "Max", "First", "Last"]
AGGREGATORS = [kind + merge for kind in ("long", "long", "float", "double") for merge in MERGES]
TIME_TRANSFORMS = [
    "__time + 3600000",
    "timestamp_floor(__time, 'PT1H')",
    "timestamp_shift(__time, 'PT1H', n % 2)",
    "nvl(timestamp_parse(ts), __time)",
    "if(n > 5, null, __time)",
    "if(__time < 10000000000, __time * 1000, __time)",
    "if(n > 5, timestamp_format(__time), __time)",
    "__time + x",
    "when",
]
# Sums of floats read only these, or an absolute value. Large terms that cancel out would make their order matter.
SUMMED_FIELDS = ["x", "x", "n", "digits", "mixed", "flag", "nums"]
SUMMED_EXPRESSIONS = ["x * 2", "x + n", "digits + digits", "x / 3", "if(n > 2, x, digits)", "nvl(x, 0) - 1"]
FAULTS: list[Json] = [
    {"metricsSpec": [{"type": "tDigestSketch", "name": "u", "fieldName": "a"}]},
    {"metricsSpec": [{"type": "longSum", "name": "u"}, {"type": "count", "name": "u"}]},
    {"metricsSpec": [{"type": "stringSum", "name": "u", "fieldName": "a", "expression": "a"}]},
    {"dimensionsSpec": {"dimensions": ["a", "a"], "dimensionExclusions": ["a"]}},
    {"granularitySpec": {"queryGranularity": "fortnight"}},
    {"timestampSpec": {"column": "ts", "format": "YYYY-MM-DD", "timeZone": "Mars/Olympus"}},
    {"transformSpec": {"filter": {"type": "bound", "dimension": "a"}}},
    {"transformSpec": {"filter": {"type": "regex", "dimension": "a", "pattern": "(?=a)"}}},
    *(
        {"transformSpec": {"transforms": [{"name": "t", "expression": text}]}}
        for text in ("a = 1", "strlen(a, b)", "lookup(a, 'b')", "(a", "cast(a, b)", "map(a, b)", "like(a, null)")
    ),
]


def make_granularity(random: Random) -> str | Json:
    period = random.choice(["PT1H", "PT20M", "P1D", "P1W", "P2M"])
    choices: list[str | Json] = [
        random.choice(GRANULARITIES),
        random.choice(["none", "hour", "day"]),
        {"type": "period", "period": period, "timeZone": random.choice(ZONES)},
        {"type": "period", "period": period, "origin": "2023-05-06T07:08:09Z"},
        {"type": "duration", "duration": random.choice([7, 90_000, HOUR])},
    ]
    return random.choices(choices, [5, 5, 2, 1, 1])[0]


def make_dimension(random: Random, name: str) -> str | Json:
    usual = {"n": "long", "big": "long", "x": "double", "obj": "json"}.get(name, "string")
    kind = random.choice([usual] * 5 + ["string", "string", "long", "float", "double", "json", "auto", "auto"])
    dimension = {"type": kind, "name": name}
    if kind == "string":
        if random.random() < 0.4:
            return name
        dimension["multiValueHandling"] = random.choice(["sorted_array", "SORTED_SET", "array"])
    if kind == "auto" and random.random() < 0.2:
        dimension["castToType"] = random.choice(["LONG", "DOUBLE", "STRING", "ARRAY<STRING>"])
    return dimension


def make_dimensions(random: Random, fields: list[str], outputs: list[str]) -> Json:
    names = random.sample(fields, random.randint(1, min(3, len(fields))))
    names = list(dict.fromkeys(names + [name for name in outputs if random.random() < 0.85]))
    spec: Json = {"dimensions": [make_dimension(random, name) for name in names]}
    discovery = random.choices(["", "none listed", "includeAllDimensions", "useSchemaDiscovery"], [13, 2, 2, 3])[0]
    if discovery == "none listed":
        spec["dimensions"] = []
    elif discovery:
        spec[discovery] = True
    if discovery:
        spec["dimensionExclusions"] = [name for name in fields if name not in names and random.random() < 0.3]
    return spec


def make_metric(language: Language, name: str) -> Json:
    random = language.random
    if random.random() < 0.15:
        return {"type": "filtered", "filter": language.filter(), "aggregator": make_metric(language, name)}
    kind = random.choice(AGGREGATORS + ["count", "stringFirst", "stringLast"] * 3)
    metric: Json = {"type": kind, "name": name}
    if kind == "count":
        return metric
    is_float_sum = kind in ("floatSum", "doubleSum")
    value_kind = "S" if kind.startswith("string") else "N"
    if random.random() < 0.7:
        metric["fieldName"] = random.choice(SUMMED_FIELDS) if is_float_sum else language.field(value_kind)
    elif is_float_sum:
        metric["expression"] = random.choice([f"abs({language.expression('N')})", random.choice(SUMMED_EXPRESSIONS)])
    else:
        metric["expression"] = language.expression(random.choice([value_kind, value_kind, "V"]))
    if kind.endswith(("First", "Last")) and random.random() < 0.3:
        metric["timeColumn"] = language.field("T")
    if kind.startswith("string") and random.random() < 0.4:
        metric["maxStringBytes"] = random.choice([0, 1, 2, 3, 5, 100])
    return metric


def make_time_spec(random: Random, times: Times) -> Json:
    spec = {"column": "ts", "format": times.format}
    if random.random() < 0.2:
        spec["timeZone"] = random.choice(ZONES)
    if random.random() < 0.15:
        spec["missingValue"] = "2024-01-01T00:00:00"
    return spec


def make_schema(random: Random, fields: list[str], times: Times, segment: str | Json) -> Json:
    of_input = Language(random, fields, times)
    outputs = [random.choice([f"t{index}"] * 9 + ["a", "tags"]) for index in range(random.choice([0, 0, 1, 2, 3, 5]))]
    outputs = list(dict.fromkeys(outputs))
    transforms = [{"type": "expression", "name": name, "expression": of_input.expression()} for name in outputs]
    if random.random() < 0.12:
        transforms.append({"type": "expression", "name": "__time", "expression": random.choice(TIME_TRANSFORMS)})
    language = Language(random, fields + outputs, times)
    transform_spec: Json = {"transforms": transforms}
    if random.random() < 0.3:
        # Many a random filter holds for no record, and an empty table shows little.
        condition = language.filter()
        others = {"type": "expression", "expression": "__time % 7 < 2"}
        transform_spec["filter"] = random.choice([condition, {"type": "or", "fields": [condition, others]}])
    granularities: Json = {
        "segmentGranularity": segment,
        "queryGranularity": make_granularity(random),
        "rollup": random.random() < 0.8,
    }
    if random.random() < 0.12:
        granularities["intervals"] = [times.interval(random) for _ in range(random.randint(1, 2))]
    return {
        "dataSource": "events",
        "timestampSpec": make_time_spec(random, times),
        "dimensionsSpec": make_dimensions(random, fields, outputs + [it for it in fields if it.startswith("flat")]),
        "metricsSpec": [make_metric(language, f"m{index}") for index in range(random.choice([0, 1, 2, 3, 4, 6, 9]))],
        "granularitySpec": granularities,
        "transformSpec": transform_spec,
    }


def make_distinct_schema(random: Random, times: Times) -> Json:
    """For very many keys in one segment."""
    metrics = [
        {"type": kind, "name": kind, "fieldName": "n"} for kind in ("longSum", "longMin", "floatMax", "longLast")
    ]
    metrics += [{"type": "doubleSum", "name": "sum", "fieldName": "x"}, {"type": "count", "name": "count"}]
    metrics += [{"type": "stringFirst", "name": "first", "fieldName": "b"}]
    return {
        "dataSource": "events",
        "timestampSpec": {"column": "ts", "format": times.format},
        "dimensionsSpec": random.choice([{"dimensions": ["a", "b"]}, {"dimensions": ["a"]}, {}]),
        "metricsSpec": random.sample(metrics, 3),
        "granularitySpec": {
            "segmentGranularity": "all",
            "queryGranularity": random.choice(["none", "hour", "year"]),
            "rollup": random.random() < 0.85,
        },
    }
