"""Both ways to install Hydrant give a program that works outside the checkout, with every plugin."""

import json
import shutil
import subprocess
import zipfile

import pytest

from formats import NUMBERED, TIME, datum, files, numbered_file, post, spec
from hosts import Host, duck
from processes import ROOT, free_port

pytestmark = pytest.mark.install
PLUGINS = [f"hydrant-{name}" for name in ["avro", "kafka", "parquet", "protobuf", "receiver", "storm"]]
PROTO = 'syntax = "proto3"; message Numbered { string time = 1; int64 id = 2; }'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A user's own, who has installed nothing else."""
    monkeypatch.delenv("HYDRANT_PLUGIN_DIR", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path


def check_main_job(program, folder):
    subprocess.run([program, "run", "examples/trades/spec.json"], cwd=folder, check=True)
    orders = duck().execute(f"select sum(orders) from delta_scan('{folder}/hydrant-data/trades')")
    assert orders.fetchall() == [(1250,)]


def check_every_plugin(program, folder, kafka):
    """Parquet from a file, Avro from Kafka and Protobuf over HTTP bring one record each."""
    port, topic = free_port(), folder.name
    (folder / "0.in").write_bytes(numbered_file("parquet", range(1)))
    (folder / "numbered.proto").write_text(PROTO)
    kafka.create(topic, 1)
    producer = kafka.producer()
    producer.produce(topic, datum(NUMBERED, {"time": TIME, "id": 1, "note": ""}))
    assert producer.flush(60) == 0
    brokers = {"bootstrap.servers": kafka.address}
    avro = {"type": "schema_inline", "schema": NUMBERED}
    protobuf = {"type": "file", "descriptor": str(folder / "numbered.proto")}
    sources = [
        (files(folder, watch=True), {"type": "parquet"}),
        (
            {"type": "kafka", "topic": topic, "consumerProperties": brokers, "useEarliestOffset": True},
            {"type": "avro_stream", "avroBytesDecoder": avro},
        ),
        ({"type": "receiver", "listen": f"127.0.0.1:{port}"}, {"type": "protobuf", "protoBytesDecoder": protobuf}),
    ]
    host = Host(folder, [spec(*source, "id:long") for source in sources], port=port)
    host.command[0] = str(program)
    with host:
        post(host, [b"\x0a\x0a2024-05-06\x10\x02"])
        host.wait_for_records(3)
        host.stop()
    assert host.lost_and_repeated(3) == (0, 0)


def test_the_archive_works_wherever_it_is_unpacked(folder, kafka):
    archive, jar = subprocess.check_output([ROOT / "scripts/package", folder], text=True).splitlines()[-2:]
    assert "hydrant/storm/HydrantTrident.class" in zipfile.ZipFile(jar).namelist()
    shutil.unpack_archive(archive, folder / "some where")
    (top,) = (folder / "some where").iterdir()
    for name in ["LICENSE", "registry.json", "completions/hydrant.bash", "man/man1/hydrant.1"]:
        assert (top / name).stat().st_size
    check_main_job(top / "hydrant", top)
    subprocess.run(["./hydrant", "plugins", "test", "examples/sqlite", "--only", "reads-back"], cwd=top, check=True)
    listing = json.loads(subprocess.check_output([top / "hydrant", "plugins", "list", "--json"], cwd=folder))
    assert all(f"{top}/plugins/lib{name.replace('-', '_')}.so" in json.dumps(listing) for name in PLUGINS)
    check_every_plugin(top / "hydrant", folder, kafka)


@pytest.mark.long
def test_what_cargo_installs_from_git_works_with_each_plugin_built_by_itself(folder, kafka):
    shutil.copytree(ROOT / "target/installed", folder, dirs_exist_ok=True)
    program = folder / "bin/hydrant"
    shutil.copytree(ROOT / "examples/trades", folder / "examples/trades")
    check_main_job(program, folder)
    check_every_plugin(program, folder, kafka)
