"""A seed's case: one or two runs, each with its spec and the input that arrives before it."""

import copy
import gzip
from dataclasses import dataclass
from random import Random

from language import Language
from layouts import Json, Layout, make_layout
from records import POOLS, STARTS, TIME_FORMATS, Times, make_columns, make_distinct_columns
from schemas import FAULTS, SEGMENTS, make_dimension, make_distinct_schema, make_metric, make_schema


@dataclass
class Run:
    spec: Json
    # By the name of the file that they are added to.
    additions: dict[str, bytes]
    options: list[str]


@dataclass
class Case:
    runs: list[Run]
    threads: int
    has_little_memory: bool
    has_small_files: bool
    uses_plugin: bool
    # Such a sum can pass 64 bits on its way and end small, so that the rows do not show why they are split.
    has_cancelling_sums: bool


def make_tuning(random: Random, count: int) -> Json:
    # No commit falls due by the clock.
    tuning: Json = {"commitPeriod": "PT1H"}
    if random.random() < 0.12:
        tuning["maxRowsPerSegment"] = count // random.choice([2, 5, 12]) + 1
    if random.random() < 0.12:
        tuning["maxBytesInMemory"] = count * random.choice([40, 100, 300])
    if random.random() < 0.06:
        tuning["maxParseExceptions"] = random.choice([0, 3, 30, count])
    return tuning


def make_spec(schema: Json, source: Json, layout: Layout, tuning: Json, *, appends: bool) -> Json:
    io = {"type": "index_parallel", "inputSource": source, "inputFormat": layout.spec, "appendToExisting": appends}
    return {"type": "index_parallel", "spec": {"dataSchema": schema, "ioConfig": io, "tuningConfig": tuning}}


def evolve(language: Language, schema: Json) -> Json:
    """The schema of a second run, which may add a column or leave one out."""
    random, schema = language.random, copy.deepcopy(schema)
    if random.random() < 0.2:
        schema["metricsSpec"] = [*schema["metricsSpec"][1:], make_metric(language, "added")]
    if random.random() < 0.2 and "dimensions" in schema["dimensionsSpec"]:
        schema["dimensionsSpec"]["dimensions"][-1:] = [make_dimension(random, language.field())]
    if random.random() < 0.2:
        schema["granularitySpec"]["intervals"] = [language.times.interval(random)]
    return schema


def sums_big_field(schema: Json) -> bool:
    """Whether a longSum reads the field whose values are huge and of either sign, itself or through a transform."""
    transforms = schema.get("transformSpec", {}).get("transforms", [])
    names = ["big", *(it["name"] for it in transforms if "big" in it["expression"])]
    for metric in schema["metricsSpec"]:
        while "aggregator" in metric:
            metric = metric["aggregator"]
        is_read = metric.get("fieldName") in names or any(f'"{it}"' in metric.get("expression", "") for it in names)
        if metric["type"] == "longSum" and is_read:
            return True
    return False


def make_case(seed: int) -> Case:
    random = Random(seed)
    # By the seed's digits, so that every hundred seeds cost about the same.
    is_huge = seed % 100 == 99
    count = random.randint(1500, 6000) if seed % 10 == 5 else random.randint(20, 300)
    source_type = random.choices(["local", "inline", "template"], [80, 16, 4])[0]
    segment, span = random.choice(SEGMENTS)
    time_format = random.choice(["auto"] * 5 + list(TIME_FORMATS))
    spellings = TIME_FORMATS[time_format]
    spellings = random.sample(spellings, random.choice([1, 1, len(spellings)]))
    times = Times(time_format, spellings, random.choices(STARTS, [5, 5, 5, 5, 1])[0], span)
    fields = [name for name in POOLS if name in ("a", "n", "x") or random.random() < 0.6]
    if is_huge:
        count, source_type, fields = random.randint(100_001, 120_000), "local", ["a", "b", "n", "x"]
    layout = make_layout(random, ["ts", *fields], is_file=source_type == "local")
    if source_type == "template":
        times, fields = Times("auto", [], 1_767_225_600_000, count * 1000), ["id", "parity"]
        layout = Layout({"type": "json"}, "lines")
    if is_huge:
        layout.spec.pop("flattenSpec", None)
        schema = make_distinct_schema(random, times)
    else:
        schema = make_schema(random, list(dict.fromkeys(fields + layout.flattened())), times, segment)
    if source_type == "template":
        schema["timestampSpec"]["column"] = "time"
    if not is_huge and random.random() < 0.025:
        schema |= random.choice(FAULTS)

    def text(records: int, *, is_start: bool = True) -> str:
        if is_huge:
            return layout.text(random, make_distinct_columns(random, times, records), is_start=is_start)
        return layout.text(random, make_columns(random, fields, times, records), is_start=is_start)

    def make_input(number: int, earlier: dict[str, bytes]) -> tuple[Json, dict[str, bytes]]:
        records = count if number == 0 else count // 4
        if source_type == "template":
            return {"type": "template", "count": count + number * records}, {}
        if source_type == "inline":
            return {"type": "inline", "data": text(records).replace("\udcff", "?")}, {}
        source = {"type": "local", "baseDir": "input", "filter": "*"}
        growing = [name for name in earlier if name.endswith(".txt") and layout.can_grow()]
        if growing and random.random() < 0.4:
            return source, {growing[0]: layout.encode(text(records, is_start=False), is_start=False)}
        files = {}
        file_count = random.choice([1, 1, 1, 2, 3])
        for index in range(file_count):
            content, ending = text(records // file_count + 1), random.choices(["txt", "gz", "cut"], [8, 1, 1])[0]
            # If the first of several files is packed, they are read side by side, in no fixed order.
            if ending == "gz" and index == 0 and (file_count > 1 or number + 1 < run_count):
                ending = "txt"
            data = layout.encode(content.rstrip("\r\n") if ending == "cut" else content)
            files[f"{number}-{index}.{ending}"] = gzip.compress(data, 1, mtime=0) if ending == "gz" else data
        return source, files

    tuning = make_tuning(random, count)
    run_count = 2 if random.random() < 0.2 else 1
    runs: list[Run] = []
    for number in range(run_count):
        source, files = make_input(number, runs[0].additions if runs else {})
        if runs and not is_huge:
            schema = evolve(Language(random, fields, times), schema)
        appends = random.random() < 0.65
        options = ["--yes"] if random.random() < 0.6 and runs and not appends else []
        runs.append(Run(make_spec(schema, source, layout, tuning, appends=appends), files, options))
    return Case(
        runs,
        threads=random.choice([1, 2]),
        has_little_memory="maxBytesInMemory" in tuning,
        has_small_files="maxRowsPerSegment" in tuning,
        has_cancelling_sums=any(sums_big_field(run.spec["spec"]["dataSchema"]) for run in runs),
        uses_plugin=source_type == "template",
    )
