"""Other engines read what Hydrant writes, and DuckDB agrees with `hydrant query`."""

import csv
import datetime
import io
import json
import os

import deltalake
import jsonschema
import polars
import pytest

from hosts import duck, hydrant, numbered, numbered_spec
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


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu", "-03:30"])
def test_the_printed_sql_agrees_on_zones_lists_and_control_characters(tmp_path, zone):
    # Around the night in which Berlin has an hour twice.
    records = [{"time": 1729944000000 + 1_700_000 * i, "tag": [["a\tb", "c"], "a\tb", "c"][i % 3]} for i in range(99)]
    spec = numbered_spec({"type": "inline", "data": "\n".join(map(json.dumps, records))})
    spec["dataSchema"]["dimensionsSpec"]["dimensions"] = ["tag"]
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    hydrant("run", tmp_path / "spec.json", "--data-dir", tmp_path)
    for size in ["none", "fifteen_minute", "hour", "six_hour", "day", "week", "month"]:
        query = ["query", tmp_path / "t", "--group-by=", "--where=tag=a\tb", "--granularity", size, "--time-zone", zone]
        rows = [json.loads(line) for line in hydrant(*query, "--json").splitlines()]
        own = [(datetime.datetime.fromisoformat(row["__time"]).timestamp(), row["n"]) for row in rows]
        statement = f"select epoch(__time), n from ({hydrant(*query, '--sql').strip().rstrip(';')})"
        assert duck().execute("set TimeZone = 'America/Lima'").execute(statement).fetchall() == own, size
        assert sum(count for _, count in own) == 66


def test_the_editors_schema_takes_the_examples_and_refuses_a_mistake():
    schema = jsonschema.Draft7Validator(json.loads((ROOT / "docs/spec.schema.json").read_text()))
    for example in ROOT.glob("examples/*/spec.json"):
        schema.validate(json.loads(example.read_text()))
    assert not schema.is_valid({"dataSchema": {"dataSource": "t", "metricsSpec": [{"type": "longSums"}]}})


class Appender:
    """A job that appends the files of a folder to the table `t`."""

    def __init__(self, folder):
        self.folder, self.table = folder, folder / "t"
        self.spec = numbered_spec({"type": "local", "baseDir": str(folder), "filter": "*.in"})

    def run(self, *ids, status=0):
        if ids:
            (self.folder / f"{ids[0]}.in").write_bytes(b"".join(numbered(number) + b"\n" for number in ids))
        (self.folder / "spec.json").write_text(json.dumps(self.spec))
        return hydrant("run", self.folder / "spec.json", "--data-dir", self.folder, status=status)

    def set(self, **properties):
        deltalake.DeltaTable(self.table).alter.set_table_properties({f"delta.{k}": v for k, v in properties.items()})

    def ids(self):
        """Each as often as it is counted. Hydrant and DuckDB must agree."""
        own = [json.loads(line) for line in hydrant("query", self.table, "--group-by=id", "--json").splitlines()]
        query = f"select id, sum(n) from delta_scan('{self.table}') group by 1 order by 1"
        assert [(row["id"], row["n"]) for row in own] == duck().execute(query).fetchall()
        return [row["id"] for row in own for _ in range(row["n"])]

    def checkpoint_without_domains(self):
        """As deltalake before 1.4 writes it. Returns its version."""
        deltalake.DeltaTable(self.table).create_checkpoint()
        file = max(self.table.glob("_delta_log/*.checkpoint.parquet"))
        actions = polars.read_parquet(file)
        actions.filter(polars.col("domainMetadata").is_null()).drop("domainMetadata").write_parquet(file)
        (self.table / "_delta_log/_last_checkpoint").unlink()
        return int(file.name[:20])

    def expire_log(self, before):
        for file in self.table.glob("_delta_log/0*"):
            if int(file.name[:20]) < before:
                file.unlink()


@pytest.fixture
def job(tmp_path):
    appender = Appender(tmp_path)
    appender.run(0, 1, 2)
    return appender


def test_positions_outlive_a_checkpoint_that_drops_them(job):
    job.checkpoint_without_domains()
    job.set(appendOnly="false")
    version = job.checkpoint_without_domains()
    # Another source's run must save this one's positions too, before the old commits expire.
    other = Appender(job.folder)
    other.spec = numbered_spec({"type": "inline", "data": numbered(3).decode()})
    other.run()
    job.expire_log(version + 1)
    job.run(4)
    assert job.ids() == [0, 1, 2, 3, 4]


def test_vacuum_keeps_the_commits_that_alone_hold_the_positions(job):
    job.set(logRetentionDuration="1 HOUR")
    job.checkpoint_without_domains()
    for file in job.table.glob("_delta_log/*"):
        os.utime(file, (1e9, 1e9))
    for _ in range(2):
        hydrant("vacuum", job.table)
    assert not (job.table / f"_delta_log/{0:020}.json").exists()
    job.run(3)
    assert job.ids() == [0, 1, 2, 3]


def test_positions_that_are_lost_for_good_stop_the_job_until_it_is_reset(job):
    job.set(appendOnly="false")
    job.expire_log(job.checkpoint_without_domains())
    assert "hydrant reset TABLE --source local --yes" in job.run(status=1)
    assert job.ids() == [0, 1, 2]
    hydrant("reset", job.table, "--source", "local", "--yes")
    job.run()
    assert job.ids() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("indexed", ["32", "0"])
def test_statistics_as_a_struct_make_nothing_be_rewritten(job, indexed):
    job.set(dataSkippingNumIndexedCols=indexed)
    job.set(**{"checkpoint.writeStatsAsJson": "false", "checkpoint.writeStatsAsStruct": "true"})
    deltalake.DeltaTable(job.table).create_checkpoint()
    files = deltalake.DeltaTable(job.table).file_uris()
    job.run()
    assert deltalake.DeltaTable(job.table).file_uris() == files
    assert json.loads(hydrant("status", job.table, "--json"))["rows"] == 3


def test_a_table_that_polars_rewrote_keeps_one_set_of_columns(job):
    rows = polars.read_delta(str(job.table)).reverse()
    rows.write_delta(job.table, mode="overwrite", delta_write_options={"schema_mode": "overwrite"})
    job.run(2, 3)
    hydrant("compact", job.table)
    assert (polars.read_delta(str(job.table)).columns, job.ids()) == (["__time", "id", "n"], [0, 1, 2, 2, 3])


def test_an_append_does_not_fail_another_engines_delete(job):
    job.set(isolationLevel="writeSerializable")
    deleter = deltalake.DeltaTable(job.table)
    job.run(3, 1)
    deleter.delete("id = 1")
    assert job.ids() == [0, 1, 2, 3]


@pytest.mark.parametrize("feature", ["appendOnly", "enableChangeDataFeed", "enableDeletionVectors"])
def test_a_feature_that_was_turned_on_and_off_stops_nothing(job, feature):
    job.set(**{feature: "true"})
    job.run(3)
    job.set(**{feature: "false"})
    job.run(4)
    hydrant("compact", job.table)
    hydrant("vacuum", job.table, "--older-than", "PT0S", "--force")
    assert job.ids() == [0, 1, 2, 3, 4]


def test_a_replace_asks_before_it_removes_rows_that_polars_added(job):
    polars.read_delta(str(job.table)).head(1).write_delta(job.table, mode="append")
    deltalake.DeltaTable(job.table).optimize.compact()
    job.spec["ioConfig"]["appendToExisting"] = False
    assert "4 records before, 3 after; removes rows of another program, local" in job.run(status=2)


def test_a_nul_in_a_fields_name_leaves_the_table_readable(tmp_path):
    job = Appender(tmp_path)
    job.spec["dataSchema"]["dimensionsSpec"]["includeAllDimensions"] = True
    (tmp_path / "a.in").write_text(json.dumps({"time": "2024-05-06", "a\0b": "x"}))
    job.run()
    assert polars.read_delta(str(job.table))["a_b"].to_list() == ["x"]
