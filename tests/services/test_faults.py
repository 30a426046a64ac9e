"""Disks that fail, files that rot, the order of syncs, and input past the limits."""

import contextlib
import gzip
import http.client
import json
import os
import re
import resource
import signal
import socket
import subprocess
from pathlib import Path

import deltalake
import pytest

from hosts import HYDRANT, Host, duck, hydrant, numbered, numbered_spec
from processes import descendants, send_signal
from senders import Partition, Sender

pytestmark = pytest.mark.faults
LINES = {"Content-Type": "text/plain"}
# Of address space that is writable. Past it an allocation fails, and the host dies of a signal.
MEMORY_CAP = ["prlimit", f"--data={768 << 20}"]


def post(host, body, headers=LINES):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", host.port, timeout=30)) as connection:
        connection.request("POST", "/v1/post/t", body, headers)
        return connection.getresponse().status


@pytest.fixture
def small_disk(tmp_path):
    """Remounts a disk of 2 MB, on which the table `t` lies, with other options."""
    disk = tmp_path / "t"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]).returncode:
        pytest.skip("only root can mount a disk")
    yield lambda options: subprocess.run(["mount", "-o", f"remount,{options}", disk], check=True)
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_and_a_read_only_one_stop_the_host_and_lose_nothing(tmp_path, small_disk):
    host, acknowledged = Host.listening(tmp_path, "receiver"), 0
    with host:
        with contextlib.suppress(ConnectionError):
            while post(host, numbered(acknowledged) + b"\n" + os.urandom(20_000).hex().encode()) == 200:
                acknowledged += 1
        assert host.process.wait(60) == 1 and "No space left on device" in host.output().splitlines()[-1]
        small_disk("ro")
        assert "Read-only file system" in hydrant("run", host.spec, "--data-dir", tmp_path, status=1)
        small_disk("rw,size=64m")
        host.restart()
        host.stop()
    assert acknowledged > 5 and host.lost_and_repeated(acknowledged) == (0, 0)
    assert len(hydrant("rejects", host.table, "--json").splitlines()) == acknowledged


def test_data_is_synced_before_its_commit_and_the_spool_before_the_reply(tmp_path):
    host = Host.listening(tmp_path, "receiver")
    calls = "trace=fsync,fdatasync,link,linkat,write,writev"
    host.command[:0] = ["strace", "-f", "-y", "-s", "20", "-e", calls, "-o", str(tmp_path / "trace")]
    with host:
        assert post(host, numbered(0)) == 200
        host.wait_for_records(1)
        send_signal(descendants(host.process.pid), signal.SIGTERM)
        assert host.process.wait(60) == 0
    trace = (tmp_path / "trace").read_text()

    def stored(name, folder):
        return [rf"sync\(\d+<\S*{name}#\d+>", rf'link.*{name}"', rf"sync\(\d+<\S*/{folder}>"]

    places = []
    for step in stored(r"0+1\.spool", "spool") + stored(r"part-\S*parquet", "t") + stored(r"0+2\.json", "_delta_log"):
        found = re.compile(step).search(trace, places[-1] if places else 0)
        assert found, f"no {step} in its place"
        places.append(found.end())
    assert trace.index("HTTP/1.1 200") > places[2]


@pytest.mark.parametrize("victim", ["spool/*.spool", "checkpoint-*.json"])
def test_a_damaged_file_stops_the_host_by_name(tmp_path, victim):
    with Host.listening(tmp_path, "receiver") as host:
        for number in range(100):
            post(
                host,
                numbered(number),
                LINES | {"X-Firehose-Producer-Id": f"{number:0200}", "X-Firehose-Producer-Seq": 1},
            )
        host.wait_for_records(100)
        host.stop()
    file = max(Path(host.table, "_hydrant/sources/receiver").glob(victim))
    file.write_bytes(file.read_bytes()[:-9])
    message = hydrant("run", host.spec, "--data-dir", tmp_path, status=1)
    assert file.name in message and "damaged" in message


def test_a_file_that_another_engine_merged_across_segments_is_split_before_a_replace(tmp_path):
    def run(days, **io):
        lines = "\n".join(json.dumps({"time": f"2024-05-0{day}", "id": day}) for day in days)
        job = numbered_spec({"type": "inline", "data": lines})
        job["ioConfig"] |= io
        host = Host(tmp_path, job)
        hydrant("run", host.spec, "--data-dir", tmp_path)
        return host.table

    table = run([1, 1, 2, 3])
    # As an OPTIMIZE would leave it. deltalake itself writes no table that has domains.
    delta, merged = deltalake.DeltaTable(table), Path(table, "part-00000-merged.parquet")
    duck().execute(f"copy (from delta_scan('{table}') order by id desc) to '{merged}'")
    removes = [{"remove": {"path": Path(file).name, "dataChange": False}} for file in delta.file_uris()]
    add = {"path": merged.name, "size": merged.stat().st_size, "partitionValues": {}, "modificationTime": 0}
    actions = [*removes, {"add": add | {"dataChange": False}}]
    Path(table, f"_delta_log/{delta.version() + 1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    hydrant("vacuum", table, "--older-than", "PT0S", "--force")
    assert merged.exists()
    run([2, 2, 2], appendToExisting=False)
    assert duck().execute(f"select id, n from delta_scan('{table}') order by id").fetchall() == [(1, 2), (2, 3), (3, 1)]
    hydrant("vacuum", table, "--older-than", "PT0S", "--force")
    assert not merged.exists()


def good_and(line):
    return numbered(0) + b"\n" + line + b"\n"


def wide(count):
    return json.dumps({"time": 1714979289000} | {f"c{number}": "x" for number in range(count)}).encode()


@pytest.mark.parametrize(
    ("content", "dimensions", "status", "message"),
    [
        (lambda: gzip.compress(b'{"a":"' + b"x" * (1 << 20)) + gzip.compress(b"x" * (1 << 20)) * 4000, [], 1, "64 MiB"),
        (lambda: good_and(b'{"a":' + b"[" * 5_000_000), [], 0, "1,000 deep"),
        (lambda: good_and(wide(200_000)), [], 0, "1,000"),
        (lambda: good_and(b""), [f"c{number}" for number in range(200_000)], 2, "10000 columns"),
    ],
    ids=["record", "nesting", "discovered columns", "declared columns"],
)
def test_files_past_a_limit_are_refused_within_a_cap(tmp_path, content, dimensions, status, message):
    (tmp_path / "input").write_bytes(content())
    job = numbered_spec({"type": "local", "files": [str(tmp_path / "input")]})
    job["dataSchema"]["dimensionsSpec"]["dimensions"] = dimensions
    command = [*MEMORY_CAP, HYDRANT, "run", Host(tmp_path, job).spec, "--data-dir", tmp_path, "--threads", "2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == status and message in done.stderr, done.stderr[:2000]


def test_requests_and_connections_past_a_limit_cost_only_their_senders(tmp_path):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    host = Host.listening(tmp_path, "receiver")
    host.command[:0] = MEMORY_CAP
    with host, contextlib.ExitStack() as idle:
        assert post(host, gzip.compress(b" " * (1 << 20)) * 4000, LINES | {"Content-Encoding": "gzip"}) == 413
        assert post(host, b" " * (65 << 20)) == 413
        count = min(4500, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 100)
        sockets = [idle.enter_context(socket.create_connection(("127.0.0.1", host.port), 30)) for _ in range(count)]
        Sender([host.port]).send("POST", "/v1/post/t", numbered(0), LINES)
        assert count < 4500 or sockets[0].recv(1) == b""
        host.wait_for_records(1)


@pytest.mark.long
def test_bodies_that_stall_hold_only_so_much_memory_for_so_long(tmp_path):
    host = Host.listening(tmp_path, "receiver")
    host.command[:0] = MEMORY_CAP
    head = b"POST /v1/post/t HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n" % (
        61 << 20
    )
    with host, contextlib.ExitStack() as stalled:
        sockets = [stalled.enter_context(socket.create_connection(("127.0.0.1", host.port), 90)) for _ in range(5)]
        for sender in sockets:
            sender.sendall(head + b" " * (60 << 20))
        Sender([host.port]).send("POST", "/v1/post/t", numbered(0), LINES)
        assert sorted(sender.recv(12)[-3:] for sender in sockets) == [b"408"] * 4 + [b"503"]
        host.wait_for_records(1)


def test_sessions_are_bounded_by_their_partitions(tmp_path):
    with Host.listening(tmp_path) as host, pytest.raises(AssertionError, match="4,?096"):
        Partition([host.port], 0, 5000)
