"""The connector in Go of examples/nats."""

import json
import signal

import pytest

from connectors import assert_kills_lose_and_repeat_nothing, build, kit
from hosts import Host, hydrant, numbered, numbered_spec
from nats_server import LOGIN, Nats
from processes import ROOT

pytestmark = pytest.mark.languages


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build("examples/nats", tmp_path_factory.mktemp("plugins"))


@pytest.fixture
def nats(tmp_path):
    with Nats(tmp_path) as server:
        server.create("events")
        yield server


@pytest.fixture
def host(tmp_path, library, nats):
    def with_config(**config):
        firehose = {"type": "nats", "url": f"nats://{nats.address}", "stream": "events"} | LOGIN | config
        return Host(tmp_path, numbered_spec(firehose), "--plugin-dir", library.parent)

    return with_config


def send(nats, ids):
    nats.request("events", map(numbered, ids))


def failure(host, status):
    with host:
        assert host.process.wait(60) == status, host.output()
    return host.output()


def test_it_passes_the_kit(library, nats):
    config = {"url": f"nats://${{proxy:{nats.address}}}", "stream": "${name}"} | LOGIN
    expected = {"exports", "trimmed-position", "kills", "leaks", "outage", "cuts", "wrong-password", "secrets-kept"}
    assert kit(library, "--config", json.dumps(config)) >= expected


def test_the_example_runs_and_has_the_subject_as_a_field(tmp_path, library, nats):
    spec = json.loads((ROOT / "examples/nats/spec.json").read_text())
    spec["ioConfig"]["firehose"] |= {"url": f"nats://{nats.address}"} | LOGIN
    spec["dataSchema"]["dataSource"] = "t"
    spec["dataSchema"]["dimensionsSpec"]["dimensions"].append("nats.subject")
    spec["tuningConfig"] = {"commitPeriod": "PT0.2S"}
    nats.create("trades", subjects=["trades.*"])
    nats.request("trades.east", [b'{"time": "2026-03-02T09:30:00Z", "symbol": "ACME", "price": 7.5}'])
    with Host(tmp_path, spec, "--plugin-dir", library.parent) as host:
        host.wait_for_records(1)
        assert {"ACME", "trades.east", 7.5} <= set(json.loads(hydrant("query", host.table, "--json")).values())


def test_kills_lose_and_repeat_nothing(host, nats):
    with host() as running:
        assert_kills_lose_and_repeat_nothing(running, lambda ids: send(nats, ids))


def test_a_server_that_is_silent_or_down_is_waited_for(host, nats):
    send(nats, range(3))
    with host(timeoutMillis=1000) as running:
        running.wait_for_records(3)
        nats.process.send_signal(signal.SIGSTOP)
        running.wait_for_log("no heartbeat")
        nats.process.send_signal(signal.SIGCONT)
        nats.process.terminate()
        nats.process.communicate()
        running.wait_for_log("cannot reach the server")
        nats.start()
        send(nats, range(3, 6))
        running.wait_for_records(6)
        running.stop()
        assert running.lost_and_repeated(6) == (0, 0)


@pytest.mark.parametrize("keep", [9, 6], ids=["with-that-number", "trimmed-up-to-it"])
def test_a_stream_that_was_made_anew_stops_the_job(host, nats, keep):
    send(nats, range(3))
    with host() as running:
        running.wait_for_records(3)
    nats.manage("DELETE", "events")
    nats.create("events", max_msgs=keep)
    send(nats, range(9))
    assert "the stream is not the one whose message 3 was read last" in failure(host(), 1)


def test_only_a_trim_of_unread_messages_stops_the_job(host, nats, library):
    for count in [3, 6]:
        nats.manage("PURGE", "events")
        send(nats, range(count - 3, count))
        with host() as running:
            running.wait_for_records(count)
    send(nats, range(6, 9))
    nats.manage("PURGE", "events", keep=1)
    assert "messages 7 to 8 were dropped" in failure(host(), 1)
    hydrant("reset", running.table, "--yes", "--to", '{"last": {"sequence": 8}}', "--plugin-dir", library.parent)
    with host() as running:
        running.wait_for_records(7)


def test_what_only_the_user_can_mend_is_a_config_error(host, nats):
    refused = failure(host(password="looking-glass"), 2)
    assert "password: the server refuses" in refused and "looking-glass" not in refused
    nats.create("jobs", retention="workqueue")
    for stream, message in [("none", "has no stream"), ("jobs", "retention must be limits")]:
        other = host(stream=stream)
        other.spec.write_text(other.spec.read_text().replace('"t"', f'"{stream}"'))
        assert message in failure(other, 2)
