"""Parquet and Avro files: their values, and that each record counts once wherever they come from."""

import datetime
import functools
import gzip
import http.server
import json
import random
import subprocess
import threading
import time
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from formats import (
    NUMBERED,
    TIME,
    avro_file,
    files,
    numbered_file,
    parquet_file,
    receiver,
    record,
    rejects,
    rows,
    rows_of_file,
    run,
    spec,
    wait_until_counted,
)
from hosts import HYDRANT, Host, duck, hydrant
from senders import Sender

pytestmark = pytest.mark.formats
both_kinds = pytest.mark.parametrize("kind", ["parquet", "avro_ocf"])
AVRO_CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
PARQUET_CODECS = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]


def numbered_job(firehose, kind, *more):
    return spec(firehose, {"type": kind}, "id:long", *more)


def assert_holds_once(folder, count):
    query = f"select count(distinct id), sum(n), max(id) from delta_scan('{folder}/t')"
    assert duck().execute(query).fetchall() == [(count, count, count - 1)]


def processed(folder, job):
    return json.loads(run(folder, job, "--json"))["processed"]


@pytest.mark.parametrize(
    "library,kind", [("parquet", "parquet"), ("avro", "avro_ocf"), ("avro", "avro_stream"), ("protobuf", "protobuf")]
)
# In Parquet, the first seed puts a NUL in a column's name, and the second damages a page so that the library panics.
@pytest.mark.parametrize("seed", [14, 845252])
def test_the_kit(library, kind, seed):
    file = HYDRANT.with_name(f"libhydrant_{library}.so")
    report = json.loads(hydrant("plugins", "test", file, "--type", kind, "--seed", seed, "--json"))
    assert sum(check["verdict"] == "pass" for check in report["checks"]) >= 9


def random_field(chance, name, depth=0):
    """Its Avro type, its Arrow type, and what makes a value of it."""
    kind = chance.choice(["long", "int", "double", "boolean", "string", "string"] + ["list", "record"] * (depth < 2))
    if kind == "list":
        avro, arrow, value = random_field(chance, name, depth + 1)
        return {"type": "array", "items": avro}, pa.list_(arrow), lambda: [value() for _ in range(chance.randrange(4))]
    if kind == "record":
        return random_record(chance, name, depth + 1)
    words = ["", 'é\n"', "007", "a,b", "\U0001f6b0", *map(str, range(chance.choice([1, 5000])))]
    return (kind,) + {
        "long": (pa.int64(), lambda: chance.choice([0, -(2**63), 2**53 + 1, chance.randrange(100)])),
        "int": (pa.int32(), lambda: chance.randrange(-5, 5)),
        "double": (pa.float64(), lambda: chance.choice([0.1, -2.0, 1 + chance.random()])),
        "boolean": (pa.bool_(), lambda: chance.random() < 0.5),
        "string": (pa.string(), lambda: chance.choice(words)),
    }[kind]


def random_record(chance, name, depth=0):
    fields = {f"f{i}": random_field(chance, f"{name}_{i}", depth) for i in range(chance.randrange(2, 8 - 2 * depth))}
    return (
        record(name, **{key: ["null", avro] for key, (avro, _, _) in fields.items()}),
        pa.struct({key: arrow for key, (_, arrow, _) in fields.items()}),
        lambda: {key: value() if chance.random() < 0.8 else None for key, (_, _, value) in fields.items()},
    )


@pytest.mark.parametrize("seed", range(12))
def test_any_records_give_the_rows_that_they_give_as_json(tmp_path, seed):
    chance = random.Random(seed)
    avro, arrow, value = random_record(chance, "Event")
    values = [value() for _ in range(chance.choice([3, 1500, 5000]))]
    names = [field.name for field in arrow]
    dimensions = [f"{name}:{chance.choice(['string', 'json'])}" for name in chance.sample(names, 2)] * (seed % 3 > 0)
    paths = [("path", f"$.{names[0]}[1]"), ("path", f"$.{names[1]}.f0"), ("path", "$..f1"), ("jq", ".f1 | type")]
    flatten = [{"type": way, "name": f"p{i}", "expr": expr} for i, (way, expr) in enumerate(paths[: seed % 5])]
    contents = {
        "json": "".join(json.dumps(it, ensure_ascii=False) + "\n" for it in values).encode(),
        "avro_ocf": avro_file(avro, values, AVRO_CODECS[seed % 6], chance.choice([1, 50_000])),
        "parquet": parquet_file(
            pa.Table.from_pylist(values, pa.schema(arrow)),
            compression=PARQUET_CODECS[seed % 6],
            row_group_size=chance.choice([100, 10_000]),
            use_dictionary=chance.random() < 0.7,
            data_page_version=chance.choice(["1.0", "2.0"]),
        ),
    }
    found = {}
    for kind, content in contents.items():
        folder = tmp_path / kind
        folder.mkdir()
        (folder / "file.in").write_bytes(content)
        wanted = dimensions and dimensions + [field["name"] for field in flatten]
        input_format = {"type": kind, "flattenSpec": {"fields": flatten}}
        run(folder, spec(files(folder), input_format, *wanted, time={"column": "none", "missingValue": "2024"}))
        found[kind] = hydrant("query", folder / "t", "--json", "--limit", 10_000).splitlines()
    assert len(found["json"]) > 1
    assert sorted(found["parquet"]) == sorted(found["avro_ocf"]) == sorted(found["json"])


def test_parquet_times_decimals_and_bytes(tmp_path):
    when, never = datetime.datetime(2024, 1, 2, 3, 4, 5, 678901), datetime.datetime(9999, 12, 31)
    columns = {
        "time": [TIME],
        "nanos": pa.array([when], pa.timestamp("ns")),
        "inner": pa.array([{"at": when}], pa.struct({"at": pa.timestamp("ns")})),
        "early": pa.array([-1], pa.timestamp("us")),
        "wide": pa.array([Decimal(10**30)], pa.decimal128(38, 0)),
        "huge": pa.array([Decimal("-1.25")], pa.decimal256(60, 2)),
        "text": [b"caf\xc3\xa9"],
        "bytes": [b"\xff\x00"],
    }
    input_format = {"type": "parquet", "binaryAsString": True}
    assert rows_of_file(tmp_path, parquet_file(pa.table(columns)), input_format, *list(columns)[1:]) == [
        {
            "nanos": "1704164645678901000",
            "inner": '{"at":1704164645678901000}',
            "early": "-1",
            "wide": str(10**30),
            "huge": "-1.25",
            "text": "café",
            "bytes": "0xff00",
        }
    ]
    spark = tmp_path / "spark"
    spark.mkdir()
    content = parquet_file(pa.table({"time": [when], "until": [never]}), use_deprecated_int96_timestamps=True)
    assert rows_of_file(spark, content, {"type": "parquet"}, "until:long") == [{"until": 253402214400000}]


def test_avro_unions_lists_shared_types_and_a_readers_schema(tmp_path):
    place = record("geo.Place", city="string")
    fields = {"time": "long", "home": place, "work": "geo.Place", "any": ["null", "long", "geo.Place"]}
    schema = record("Person", **fields, tags={"type": "array", "items": ["null", "string"]})
    person = {"time": TIME, "home": {"city": "Oslo"}, "work": {"city": "Lima"}, "tags": ["b", None, "a"]}
    content = avro_file(schema, [person | {"any": 5}, person | {"any": {"city": "Rome"}}])

    def read(name, *dimensions, **keys):
        (tmp_path / name).mkdir()
        return rows_of_file(tmp_path / name, content, {"type": "avro_ocf"} | keys, *dimensions)

    assert read("shared", "work", "tags") == [
        {"work": '{"city":"Lima"}', "tags": '["a","b"]', "tags__values": ["a", "b"]}
    ]
    third = {"fields": [{"type": "path", "name": "third", "expr": "$.tags[2]"}]}
    assert read("places", "third", flattenSpec=third) == [{"third": "a"}]
    by_type = [{"any": '{"Place":{"city":"Rome"}}'}, {"any": '{"long":5}'}]
    assert read("unions", "any:json", extractUnionsByType=True) == by_type
    reader = record("Person", time="long", work=place)
    reader["fields"].append({"name": "age", "type": "int", "default": 30})
    assert read("reader", "age:long", "home", "work", schema=reader) == [{"age": 30, "work": '{"city":"Lima"}'}]


def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path):
    table = pa.table({"time": [TIME] * 100, "id": range(100)})
    flipped = bytearray(parquet_file(table, compression="none", use_dictionary=False, write_page_checksum=True))
    flipped[500] ^= 1
    blocks = bytearray(avro_file(NUMBERED, [{"time": TIME, "id": 1, "note": "x" * 99}], "snappy"))
    blocks[-18] ^= 1
    for kind, content, cause in [
        ("parquet", flipped, "checksum"),
        ("avro_ocf", blocks, "checksum"),
        ("parquet", numbered_file("avro_ocf", range(5)), "not a Parquet file"),
        ("avro_ocf", numbered_file("parquet", range(5)), "not an Avro container file"),
        ("json", numbered_file("parquet", range(5)), 'the inputFormat type "parquet"'),
        ("avro_ocf", avro_file(record("Node", next=["null", "Node"]), [{"next": None}]), "Node holds itself"),
    ]:
        (tmp_path / "bad.in").write_bytes(content)
        error = run(tmp_path, numbered_job(files(tmp_path), kind), status=1)
        assert "bad.in" in error and cause in error


@both_kinds
def test_kills_lose_and_repeat_nothing_even_if_the_spec_comes_to_read_more(tmp_path, kind):
    total, chance = 600_000, random.Random(3)
    (tmp_path / "big.in").write_bytes(numbered_file(kind, range(total)))
    midway = set()
    for turn in range(8):
        job = numbered_job(files(tmp_path), kind, *["note"] * (turn > 2))
        job["tuningConfig"]["commitPeriod"] = "PT0.01S"
        with Host(tmp_path, job, "--threads", 1) as host:
            commits = len(list(tmp_path.glob("t/_delta_log/*.json")))
            while host.process.poll() is None and len(list(tmp_path.glob("t/_delta_log/*.json"))) < commits + 3:
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.01))
        midway.add(host.processed())
    assert midway - {0, total}
    run(tmp_path, job)
    assert_holds_once(tmp_path, total)


@both_kinds
def test_a_packed_or_renamed_copy_counts_once_and_a_rewritten_file_is_refused(tmp_path, kind):
    job, content = numbered_job(files(tmp_path), kind), numbered_file(kind, range(1000))
    (tmp_path / "a.in").write_bytes(gzip.compress(content))
    assert processed(tmp_path, job) == 1000
    (tmp_path / "b.in").write_bytes(content)
    (tmp_path / "empty.in").touch()
    assert processed(tmp_path, numbered_job(files(tmp_path), kind, "note")) == 0
    (tmp_path / "c.in").write_bytes(numbered_file(kind, range(1000, 1200)))
    assert processed(tmp_path, job) == 200
    (tmp_path / "new").write_bytes(numbered_file(kind, range(1001, 1200)))
    (tmp_path / "new").rename(tmp_path / "c.in")
    assert "c.in" in run(tmp_path, job, status=1)
    assert_holds_once(tmp_path, 1200)


@both_kinds
def test_a_watched_file_that_is_written_in_pieces_counts_once(tmp_path, kind):
    content = numbered_file(kind, range(3000))
    with (
        Host(tmp_path, numbered_job(files(tmp_path, watch=True), kind)) as host,
        (tmp_path / "a.in").open("wb", 0) as file,
    ):
        for start, end, pause in [(0, 2, 0.5), (2, len(content) // 2, 4), (len(content) // 2, -3, 0.5), (-3, None, 0)]:
            file.write(content[start:end])
            time.sleep(pause)
        host.wait_for_records(3000)
        assert not host.sources()["local"]["setAside"]
    assert_holds_once(tmp_path, 3000)


@both_kinds
def test_a_pipe_a_download_and_a_post_give_the_same(tmp_path, kind):
    content = numbered_file(kind, range(30_000))
    piped = Host(tmp_path, numbered_job({"type": "stdin"}, kind), data=str(tmp_path / "piped"))
    subprocess.run(piped.command, input=content, check=True, capture_output=True)
    assert_holds_once(tmp_path / "piped", 30_000)

    (tmp_path / "a.in").write_bytes(content)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        job = numbered_job({"type": "http", "uris": [f"http://127.0.0.1:{server.server_port}/a.in"]}, kind)
        assert [processed(tmp_path / "fetched", job) for _ in range(2)] == [30_000, 0]
        server.shutdown()
    assert_holds_once(tmp_path / "fetched", 30_000)

    with receiver(tmp_path, {"type": kind}, "id:long") as host:
        for body in (content[:-30], content):
            Sender([host.port]).send("POST", "/v1/post/t", body, {"Content-Type": "application/octet-stream"})
        wait_until_counted(host, 30_001)
    assert_holds_once(tmp_path, 30_000)
    assert [reject["kind"] for reject in rejects(tmp_path)] == ["malformed"]


@both_kinds
def test_a_reject_has_its_number_in_the_file_and_its_fields_as_json(tmp_path, kind):
    values = [{"time": TIME if number != 1234 else None, "id": number} for number in range(2000)]
    schema = record("Numbered", time=["null", "long"], id="long")
    content = avro_file(schema, values) if kind == "avro_ocf" else parquet_file(pa.Table.from_pylist(values))
    assert len(rows_of_file(tmp_path, content, {"type": kind}, "id:long")) == 1999
    [reject] = rejects(tmp_path)
    assert (reject["position"], json.loads(reject["raw"])) == (1235, values[1234])


@both_kinds
def test_a_misspelt_field_gets_a_hint(tmp_path, kind):
    (tmp_path / "a.in").write_bytes(numbered_file(kind, range(5)))
    job = spec(files(tmp_path), {"type": kind}, "id", time={"column": "tme"})
    assert 'did you mean "time"' in run(tmp_path, job, status=1)


def test_init_sample_and_a_lookup_read_what_duckdb_writes(tmp_path):
    sales, shops = tmp_path / "sales.parquet", tmp_path / "shops.parquet"
    duckdb.execute(f"""copy (select timestamp '2024-01-02' + to_minutes(i % 2) as sold_at, 's' || i % 2 as shop,
        (i / 4)::decimal(9, 2) as price, i::int as units from range(50000) t(i)) to '{sales}'""")
    duckdb.execute(f"copy (select 's1' as code, 'Oslo' as city) to '{shops}'")
    job = json.loads(hydrant("init", sales))
    assert job["dataSchema"]["timestampSpec"] == {"column": "sold_at", "format": "millis"}
    job["lookups"] = {"shops": {"file": str(shops), "key": "code", "value": "city", "format": {"type": "parquet"}}}
    job["dataSchema"] |= {
        "dataSource": "t",
        "transformSpec": {
            "transforms": [{"type": "expression", "name": "shop", "expression": "lookup(shop, 'shops')"}]
        },
    }
    second = json.loads(run(tmp_path, job, "--json", "--limit", "2", command="sample").splitlines()[1])
    assert json.loads(second["raw"]) == {"sold_at": 1704153660000, "shop": "s1", "price": 0.25, "units": 1}
    run(tmp_path, job)
    totals = (
        duck().execute(f"select shop, price_sum, units_sum from delta_scan('{tmp_path}/t') order by __time").fetchall()
    )
    assert totals == [(None, 156243750, 624975000), ("Oslo", 156250000, 625000000)]


def test_an_older_specs_parser_names_the_format(tmp_path):
    (tmp_path / "a.in").write_bytes(numbered_file("parquet", range(2)))
    job = numbered_job(files(tmp_path), "parquet")
    parsed = {key: job["dataSchema"].pop(key) for key in ("timestampSpec", "dimensionsSpec")}
    job["dataSchema"]["parser"] = job["ioConfig"].pop("inputFormat") | {"parseSpec": parsed | {"format": "timeAndDims"}}
    run(tmp_path, job)
    assert rows(tmp_path) == [{"id": 0}, {"id": 1}]
