"""Other engines read what Hydrant writes, and DuckDB agrees with `hydrant query`."""

import csv
import datetime
import io
import json

import deltalake
import jsonschema
import polars
import pytest

from hosts import duck, hydrant
from processes import ROOT

pytestmark = pytest.mark.readers


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's data")
    hydrant("run", "examples/pageviews/spec.json", "--data-dir", folder)
    return folder / "pageviews"


def test_polars_and_deltalake_read_a_table(table):
    assert polars.read_delta(str(table))["views"].sum() == 1500
    assert deltalake.DeltaTable(table).count() == polars.read_delta(str(table)).height


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--group-by page --ratio odd=slowest/views --order-by odd:desc --limit 3",
        "--group-by= --granularity eight_hour --where country=DE --where country=IN",
        "--granularity week --interval 2026-03-02T10/PT5H --where page=/docs",
        "--group-by= --where page=it's",
    ],
)
def test_the_printed_sql_gives_the_same_answer(table, options):
    def as_text(cell):
        return cell.isoformat(timespec="milliseconds") + "Z" if isinstance(cell, datetime.datetime) else str(cell)

    heading, *rows = csv.reader(io.StringIO(hydrant("query", table, "--format=csv", *options.split())))
    answer = (
        duck().execute("set TimeZone = 'Asia/Kathmandu'").execute(hydrant("query", table, "--sql", *options.split()))
    )
    assert [column[0] for column in answer.description] == heading
    assert [list(map(as_text, row)) for row in answer.fetchall()] == rows


def test_the_editors_schema_takes_the_examples_and_refuses_a_mistake():
    schema = jsonschema.Draft7Validator(json.loads((ROOT / "docs/spec.schema.json").read_text()))
    for example in ROOT.glob("examples/*/spec.json"):
        schema.validate(json.loads(example.read_text()))
    assert not schema.is_valid({"dataSchema": {"dataSource": "t", "metricsSpec": [{"type": "hyperUnique"}]}})
