"""The Java connector on LocalCluster, with numbered records and shuffle routing."""

import contextlib
import json
import os
import subprocess
import time

import pytest
from kazoo.exceptions import BadVersionError

from hosts import HYDRANT, Host, hydrant, numbered_spec
from processes import ROOT, free_port, wait_until
from proxy import losing_replies

pytestmark = pytest.mark.storm


def current_txid(zookeeper):
    with zookeeper.client() as client:
        return int(client.get("/transactional/t/coordinator/currtx")[0])


def wait_for_standstill(zookeeper):
    """A worker outlives its topology by a moment."""
    before = None
    while before != (before := current_txid(zookeeper)):
        time.sleep(1)


def wait_for_last_batch(host, zookeeper):
    def has_landed():
        sealed = {source["checkpoint"].get("txid") for source in host.sources().values()}
        return sealed == {current_txid(zookeeper) - 1}

    host.wait_until("the last committed batch is in the table", has_landed)


@pytest.mark.parametrize("kind", ["opaque", pytest.param("transactional", marks=pytest.mark.long)])
def test_failures_lost_replies_host_kills_and_redeploys(tmp_path, storm, zookeeper, kind):
    end = 9000
    with Host.listening(tmp_path, token="open-sesame") as host, losing_replies(host.port, 0.03) as proxy:
        for deployment, partitions in enumerate([3, 5, 2]):
            name = f"numbers{deployment}"
            settings = {"kind": kind, "end": end, "failures": 0.1, "urls": proxy.url, "token": "open-sesame"}
            storm.submit(name, partitions=partitions, **settings)
            for step in (1000, 2000):
                host.wait_for_records(2500 * deployment + step)
                host.restart()
            if deployment == 0:
                storm.ask("deactivate", name)
                storm.ask("kill", name, wait=3)
                wait_for_last_batch(host, zookeeper)
            elif deployment == 1:
                storm.ask("kill", name, wait=0)
                assert host.processed() < end, "the redeploy must come in mid-stream"
        host.wait_for_records(end)
        storm.ask("kill", name, wait=2)
        assert host.lost_and_repeated(end) == (0, 0)
    assert proxy.lost and "before the request" in storm.output() and "after the request" in storm.output()


@pytest.mark.parametrize("kind", ["transactional", pytest.param("opaque", marks=pytest.mark.long)])
def test_two_hosts_share_the_partitions_and_a_late_one_kills_no_worker(tmp_path, storm, kind):
    second = Host.listening(tmp_path, source="b")
    with Host.listening(tmp_path, source="a") as first:
        storm.submit("numbers", kind=kind, end=3000, partitions=5, failures=0.1, urls=f"{first.url},{second.url}")
        wait_until("Storm's UI shows why", lambda: "cannot reach Hydrant" in storm.ask("errors", "numbers"))
        with second:
            first.wait_for_records(1000)
            second.restart()
            first.wait_for_records(3000)
            assert all(source["counters"]["processed"] > 500 for source in first.sources().values())
            assert first.lost_and_repeated(3000) == (0, 0)


@pytest.mark.parametrize("kind", ["opaque", pytest.param("transactional", marks=pytest.mark.long)])
def test_restarted_txids_are_refused_until_a_reset(tmp_path, storm, zookeeper, kind):
    with Host.listening(tmp_path) as host:
        storm.submit("old", kind=kind, end=500, urls=host.url)
        host.wait_for_records(500)
        storm.ask("kill", "old", wait=1)
        wait_for_standstill(zookeeper)
        with zookeeper.client() as client:
            client.delete("/transactional/t", recursive=True)
        storm.submit("new", kind=kind, first=500, end=1000, urls=host.url)
        host.wait_for_log("hydrant reset")
        wait_until("Storm's UI shows the way out", lambda: "hydrant reset" in storm.ask("errors", "new"))
        host.stop()
        hydrant("reset", host.table, "--yes")
        host.start()
        host.wait_for_records(1000)
        assert host.lost_and_repeated(1000) == (0, 0)


@pytest.mark.long
def test_an_old_txid_that_a_woken_master_writes_back_is_mended(tmp_path, storm, zookeeper):
    with Host.listening(tmp_path) as host:
        storm.submit("before", end=6000, urls=host.url)
        host.wait_for_records(500)
        storm.ask("deactivate", "before")
        time.sleep(2)
        wait_for_standstill(zookeeper)
        reached = current_txid(zookeeper)
        with zookeeper.client() as client:
            client.set("/transactional/t/coordinator/currtx", b"2")
        wait_until("the txid is back", lambda: current_txid(zookeeper) >= reached > 2, 20)
        storm.ask("kill", "before", wait=1)
        assert host.processed() < 6000, "the redeploy must come in mid-stream"
        storm.submit("after", end=6000, urls=host.url)
        host.wait_for_records(6000)
        assert host.lost_and_repeated(6000) == (0, 0)


def test_a_master_that_is_deposed_ends_its_worker(tmp_path, storm, zookeeper):
    with Host.listening(tmp_path) as host, zookeeper.client() as client:
        storm.submit("numbers", end=10**9, urls=host.url)
        host.wait_for_records(500)
        # What a successor does as it starts.
        node = "/transactional/t/coordinator/hydrant-master"

        def claim():
            ours, stat = client.get(node)
            with contextlib.suppress(BadVersionError):
                return client.set(node, ours.split()[0] + b" successor", stat.version)

        wait_until("the claim is made", claim)
        claimed = client.get(node)[0]
        assert storm.process.wait(60) != 0 and "another master has overtaken this one" in storm.output()
        assert client.get(node)[0] == claimed and current_txid(zookeeper) <= int(claimed.split()[0])


def test_the_trident_example_gives_the_table_of_the_trades_example(tmp_path):
    hydrant("run", "examples/trades/spec.json", "--data-dir", tmp_path)
    environment = os.environ | {"HYDRANT": str(HYDRANT)}
    subprocess.run([ROOT / "examples/trident/run", tmp_path], env=environment, check=True, timeout=300)
    embedded, real = (
        [json.loads(line) for line in hydrant("query", tmp_path / name, "--json").splitlines()]
        for name in ["trades", "stockinfo"]
    )
    assert len(real) > 100 and real == [pytest.approx(row) for row in embedded]


def test_a_deactivate_flushes_the_bolt_and_its_retries_add_nothing(tmp_path, storm):
    with Host.listening(tmp_path, "receiver") as host, losing_replies(host.port, 0.3) as proxy:
        storm.submit("bolt", kind="bolt", end=2050, batch=100, timeout=120, urls=proxy.url)
        storm.wait_for_log("emitted all")
        host.wait_for_records(1800)
        time.sleep(3)
        assert host.processed() < 2050, "the bolt must hold some tuples"
        storm.ask("deactivate", "bolt")
        host.wait_for_records(2050)
        storm.ask("kill", "bolt", wait=3)
        assert host.lost_and_repeated(2050) == (0, 0) and proxy.lost


@pytest.mark.long
def test_the_example_of_a_bolt_behind_kafka(tmp_path, storm, kafka):
    kafka.create("t", 2)
    kafka.send("t", [b"1714979289000,ACME,1.5"] * 100, 2)
    with Host.listening(tmp_path, "receiver") as host:
        storm.submit("t", kind="kafka-bolt", brokers=kafka.address, urls=host.url)
        host.wait_for_records(100)
        assert host.processed() == 100


def test_the_topology_goes_on_after_a_rollback(tmp_path, storm):
    end, port = 6000, free_port()
    job = numbered_spec({"type": "storm", "listen": f"127.0.0.1:{port}"})
    job["tuningConfig"]["spoolRetention"] = "P1D"

    def roll_back(host, records, *options):
        """Returns how many records it has taken back."""
        host.wait_for_records(records)
        version = json.loads(hydrant("status", host.table, "--json"))["version"]
        host.wait_for_records(host.processed() + 200)
        host.stop()
        before = host.processed()
        assert "Storm sends no txid again" in hydrant("rollback", host.table, "--to", version, "--yes", *options)
        taken_back = before - host.processed()
        assert taken_back > 0 and before < end
        host.start()
        return taken_back

    with Host(tmp_path, job, port=port) as host:
        storm.submit("numbers", end=end, urls=f"http://127.0.0.1:{port}")
        roll_back(host, 300)
        dropped = roll_back(host, 2000, "--unstored", "drop")
        host.wait_for_records(end - dropped)
        assert host.lost_and_repeated(end) == (dropped, 0)
