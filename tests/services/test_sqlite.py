"""The connector in C of examples/sqlite."""

import contextlib
import json
import shutil
import sqlite3
import subprocess

import pytest

from connectors import assert_kills_lose_and_repeat_nothing, build, kit
from hosts import HYDRANT, Host, hydrant, numbered_spec
from processes import ROOT

pytestmark = pytest.mark.languages
TIME = 1714979289000


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build("examples/sqlite", tmp_path_factory.mktemp("plugins"))


class Source:
    """A table `events`, and a job that reads it."""

    def __init__(self, folder, library):
        self.folder, self.plugins, self.table = folder, library.parent, folder / "t"
        self.database = sqlite3.connect(folder / "in.db", isolation_level=None, check_same_thread=False, timeout=60)

    def create(self, key=""):
        self.database.execute(f"create table events ({key} time, id)")

    def insert(self, ids):
        rows = ",".join(f"({TIME}, {number})" for number in ids)
        self.database.execute(f"insert into events (time, id) values {rows}")

    def spec(self, **config):
        return numbered_spec({"type": "sqlite", "path": str(self.folder / "in.db"), "table": "events"} | config)

    def follow(self, **config):
        return Host(self.folder, self.spec(follow=True, **config), "--plugin-dir", self.plugins)

    def command(self, name, *options, status=0, **config):
        (self.folder / "spec.json").write_text(json.dumps(self.spec(**config)))
        return hydrant(name, self.folder / "spec.json", "--plugin-dir", self.plugins, *options, status=status)

    def run(self, status=0, **config):
        """How many records it stored, or its errors."""
        output = self.command("run", "--json", "--data-dir", self.folder, status=status, **config)
        return output if status else json.loads(output)["processed"]


@pytest.fixture
def source(tmp_path, library):
    made = Source(tmp_path, library)
    with contextlib.closing(made.database):
        yield made


def test_it_passes_the_kit(library):
    assert kit(library) >= {"exports", "odd-records", "expired-position", "trimmed-running", "live", "kills", "leaks"}


def test_the_example_runs(tmp_path, library):
    shutil.copy(ROOT / "examples/sqlite/spec.json", tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "trades.db")) as database:
        database.executescript((ROOT / "examples/sqlite/trades.sql").read_text())
    subprocess.run([HYDRANT, "run", "spec.json", "--plugin-dir", library.parent], cwd=tmp_path, check=True)
    rows = hydrant("query", tmp_path / "hydrant-data/trades", "--group-by=symbol", "--json").splitlines()
    assert {"symbol": "ACME", "trades": 2, "high": 7.75} in map(json.loads, rows)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_kills_lose_and_repeat_nothing(source, journal):
    source.database.executescript(f"pragma journal_mode = {journal}; pragma synchronous = off")
    source.create()
    with source.follow() as host:
        assert_kills_lose_and_repeat_nothing(host, source.insert)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("delete from events where id = 2", "row 3, the last that was read, is gone"),
        ("delete from events where id = 2; insert into events values (1, 7), (1, 8)", "has changed"),
        ("delete from events where id = 0; insert into events values (1, 7), (1, 8); vacuum", "has changed"),
        ("insert into events values (1, 7), (1, 8); delete from events where id = 7", "between 3 and 5 were deleted"),
    ],
    ids=["last-deleted", "rowid-reused", "renumbered", "deleted-unread"],
)
def test_rowids_that_have_lost_their_meaning_stop_the_job(source, change, message):
    source.create()
    source.insert(range(3))
    assert source.run() == 3
    source.database.executescript(change)
    assert message in source.run(status=1)


def test_harmless_changes_are_followed(source):
    source.create("key integer primary key autoincrement,")
    source.insert(range(3))
    assert source.run() == 3
    source.database.executescript("delete from events where id = 0; vacuum; alter table events add more default 1")
    assert source.run() == 0
    source.database.execute("delete from events")
    source.insert(range(3, 6))
    source.database.execute("delete from events where id = 4")
    assert source.run(allowGaps=True) == 2
    hydrant("reset", source.table, "--yes", "--to", '{"last": {"rowid": 5}}', "--plugin-dir", source.plugins)
    assert source.run() == 1

    source.database.execute("drop table events")
    source.create("key integer primary key autoincrement,")
    assert "is gone" in source.run(status=1)


def test_each_type_of_value_arrives_or_makes_a_reject(source):
    source.database.execute('create table events (time, id, "a""b")')
    values = ["0.1 + 0.2", "'é\"' || char(0)", "x'00ff10ff'", "null", "cast(x'ff' as text)", "9e999"]
    source.database.execute("insert into events values " + ",".join(f"({TIME}, 1, {it})" for it in values))
    spec = source.spec()
    spec["dataSchema"]["dimensionsSpec"] = {"dimensions": ['a"b']}
    with Host(source.folder, spec, "--plugin-dir", source.plugins) as host:
        assert host.process.wait(60) == 0, host.output()
    stored = {json.loads(row).get('a"b') for row in hydrant("query", source.table, "--json").splitlines()}
    assert stored == {"0.30000000000000004", 'é"\0', "AP8Q/w==", None}
    rejects = hydrant("rejects", source.table)
    assert "is not UTF-8" in rejects and "is infinite" in rejects


def test_a_name_is_never_sql_and_a_wrong_one_is_a_config_error(source):
    source.create()
    source.database.executescript("create table keyed (k primary key) without rowid; create table hiding (_rowid_)")
    for config, message in [
        ({"table": 'events" --'}, 'table: no such table: events" --'),
        ({"table": "keyed"}, "table: no such column: _rowid_"),
        ({"table": "hiding"}, "hides the rowid"),
        ({"column": "id from events --"}, "column: the table has no column"),
        ({"path": str(source.folder / "none.db")}, "path: unable to open"),
    ]:
        assert message in source.command("sample", status=2, **config)


def test_a_lock_that_lasts_is_retried(source):
    source.create()
    source.insert(range(3))
    with source.follow(lockTimeoutMillis=100) as host:
        host.wait_for_records(3)
        source.database.execute("begin exclusive")
        source.insert(range(3, 6))
        # Once in a read, and once at a connect.
        host.wait_for_log("database is locked", times=2)
        source.database.execute("commit")
        host.wait_for_records(6)
        assert host.lost_and_repeated(6) == (0, 0)
