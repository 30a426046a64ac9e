"""Tables on a real S3 server."""

import http.server
import json
import signal
import threading
import time

import polars
import pytest

from hosts import Host, hydrant, numbered, numbered_spec
from processes import free_port
from senders import Partition, Sender
from servers import S3

pytestmark = pytest.mark.s3


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as s3:
        yield s3


@pytest.fixture
def lake(server, monkeypatch, tmp_path):
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    return f"s3://lake/{tmp_path.name}"


def listening(folder, lake, kind, *options, source=None):
    port = free_port()
    host = Host(folder, numbered_spec({"type": kind, "listen": f"127.0.0.1:{port}"}, source), *options, data=lake)
    host.listens_on = port
    return host


def counts(server, lake):
    """By a reader that we did not write."""
    rows = polars.read_delta(f"{lake}/t", storage_options=server.variables | {"AWS_ALLOW_HTTP": "true"})
    return dict(rows.group_by("id").agg(polars.sum("n")).iter_rows())


def test_two_hosts_write_one_table_which_is_then_compacted_and_vacuumed(tmp_path, server, lake):
    first, second = (listening(tmp_path, lake, "receiver", source=source) for source in "ab")
    with first, second:
        senders = [Sender([host.listens_on]) for host in (first, second)]
        for number in range(30):
            senders[number % 2].send("POST", "/v1/post/t", numbered(number) + b"\nbad", {"Content-Type": "text/plain"})
            time.sleep(0.1)
        first.wait_for_records(30)
        assert all("process" in source["owner"] for source in first.sources().values())
        assert "--standby" in hydrant("run", first.spec, "--data-dir", lake, status=3)
        first.stop()
        second.stop()
    assert [source["owner"] for source in first.sources().values()] == [None, None]
    assert json.loads(hydrant("compact", first.table, "--json"))["files"] == 1
    assert json.loads(hydrant("vacuum", first.table, "--older-than", "PT0S", "--force", "--json"))["filesDeleted"] > 8
    assert counts(server, lake) == dict.fromkeys(range(30), 1)
    assert len(hydrant("rejects", first.table, "--json").splitlines()) == 30
    assert "warning: upkeep" not in first.output() and "not-for-the-logs" not in first.output()


def test_a_frozen_host_that_wakes_after_its_standby_commits_nothing(tmp_path, server, lake):
    frozen, standby = listening(tmp_path, lake, "storm"), listening(tmp_path, lake, "storm", "--standby")
    with frozen:
        sender = Partition([frozen.listens_on, standby.listens_on], timeout=2)
        with standby:
            standby.wait_for_log("standing by")
            for txid in range(1, 21):
                sender.put(txid, numbered(txid))
                if txid == 10:
                    frozen.process.send_signal(signal.SIGSTOP)
                if txid == 15:
                    frozen.process.send_signal(signal.SIGCONT)
                    assert frozen.process.wait(60) == 3, frozen.output()
            sender.seal(20)
            standby.wait_for_records(20)
            assert str(standby.process.pid) in standby.sources()["storm"]["owner"]
    assert counts(server, lake) == dict.fromkeys(range(1, 21), 1)


def test_an_outage_holds_senders_back_and_loses_nothing(tmp_path, server, lake):
    with listening(tmp_path, lake, "storm") as host:
        sender = Partition([host.listens_on])
        sender.put(1, numbered(1))
        server.kill()
        waiting = threading.Thread(target=sender.put, args=[2, numbered(2)])
        waiting.start()
        try:
            host.wait_for_log("trying again for")
            assert waiting.is_alive()
        finally:
            server.start()
        waiting.join()
        sender.seal(2)
        host.wait_for_records(2)
    assert counts(server, lake) == {1: 1, 2: 1}


def test_wrong_credentials_are_named_and_not_shown(tmp_path, lake, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    message = hydrant("run", "examples/pageviews/spec.json", "--data-dir", lake, status=1)
    assert "403" in message and lake in message and "a-wrong-secret" not in message


class Overwriting(http.server.BaseHTTPRequestHandler):
    """An empty store that takes every PUT, whatever its condition."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_listing = "list-type" in self.path
        body = b"<ListBucketResult></ListBucketResult>" if is_listing else b""
        self.send_response(200 if is_listing or self.command == "PUT" else 404)
        self.send_header("ETag", "1")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = answer  # noqa: N815


def test_a_store_that_ignores_the_condition_is_refused(lake, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Overwriting) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{store.server_port}")
        assert "If-None-Match" in hydrant("run", "examples/pageviews/spec.json", "--data-dir", lake, status=2)
        store.shutdown()
