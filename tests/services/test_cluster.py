"""Nimbus, two supervisors and real Kafka."""

import contextlib
import signal
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from hosts import Host, numbered
from processes import descendants, send_signal, wait_until
from servers import ZooKeeper
from storms import NEWEST, cluster, workers_of


class Trial:
    """A topology that reads a topic, to which numbered records are sent all the while."""

    def __init__(self, kafka, topic, host, supervisors):
        self.kafka, self.topic, self.host, self.supervisors = kafka, topic, host, supervisors
        self.sent, self.newest, self.is_over = 0, 0, threading.Event()
        self.feeder = threading.Thread(target=self.feed, daemon=True)

    def feed(self):
        producer = self.kafka.producer()
        while not self.is_over.wait(0.02):
            for number in range(self.sent, self.sent + 8):
                producer.produce(self.topic, numbered(number), partition=number % 4)
            self.sent += 8
        producer.flush()

    def txid(self):
        """The newest that the host has been sent. The table's own txid stands still while batches are empty."""
        with contextlib.suppress(urllib.error.HTTPError):
            while True:
                urllib.request.urlopen(f"{self.host.url}/v1/batches/{self.newest + 1}").close()
                self.newest += 1
        return self.newest

    def wait_for_batches(self, count=5):
        wanted = self.txid() + count
        self.host.wait_until("txids advance", lambda: self.txid() >= wanted, 360)

    def kill_a_worker(self):
        send_signal([pid for supervisor in self.supervisors for pid in workers_of(supervisor)][:1], signal.SIGKILL)
        time.sleep(1)
        self.wait_for_batches()

    def raise_a_zombie(self):
        """Freezes the master's worker until it is replaced. Its supervisor wakes last, or would kill it at once."""
        supervisor, master = next(
            (supervisor, pid)
            for supervisor in self.supervisors
            for pid in workers_of(supervisor)
            if "-$mas" in thread_names(pid)
        )
        family = descendants(supervisor.process.pid)
        send_signal([supervisor.process.pid, *family], signal.SIGSTOP)
        time.sleep(1)
        self.wait_for_batches()
        send_signal(family, signal.SIGCONT)
        wait_until("the zombie exits", lambda: not thread_names(master))
        # Any other worker of that supervisor is still there, and must not hold up its successor.
        self.wait_for_batches(20)
        send_signal([supervisor.process.pid], signal.SIGCONT)
        self.wait_for_batches()

    def finish(self):
        """Returns the records lost and repeated."""
        self.is_over.set()
        self.feeder.join()
        while self.host.processed() < self.sent:
            before = self.host.processed()
            self.wait_for_batches(20)
            if self.host.processed() == before:
                break
        self.wait_for_batches()
        self.host.stop()
        return self.host.lost_and_repeated(self.sent)


def thread_names(pid):
    """Each cut to 15 characters. Empty for a process that has ended, even if nobody has reaped it."""
    names = []
    for name in Path(f"/proc/{pid}/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            names.append(name.read_text())
    return "".join(names) if len(names) > 1 else ""


@contextlib.contextmanager
def trial(folder, kafka, kind, release=NEWEST):
    folder.mkdir()
    kafka.create(folder.name, 4)
    with (
        ZooKeeper(folder) as zookeeper,
        Host.listening(folder) as host,
        cluster(folder, zookeeper, release) as (storm, daemons),
    ):
        storm.submit(folder.name, kind=kind, brokers=kafka.address, urls=host.url, interval=50, timeout=5)
        running = Trial(kafka, folder.name, host, daemons)
        running.feeder.start()
        try:
            running.wait_for_batches()
            yield running
        finally:
            running.is_over.set()


@pytest.mark.cluster
def test_a_topology_on_a_cluster_lands_a_topic_once(tmp_path, kafka):
    with trial(tmp_path / "calm", kafka, "kafka") as running:
        assert running.finish() == (0, 0) and running.sent


@pytest.mark.cluster
@pytest.mark.long
def test_a_killed_worker_and_a_zombie_lose_and_repeat_nothing(tmp_path, kafka):
    with trial(tmp_path / "guarded", kafka, "kafka") as running:
        running.kill_a_worker()
        running.raise_a_zombie()
        assert running.finish() == (0, 0)


@pytest.mark.zombie
def test_without_the_guard_a_zombie_corrupts_the_table(tmp_path, kafka):
    for attempt in range(8):
        with trial(tmp_path / f"unguarded{attempt}", kafka, "unguarded") as running:
            running.raise_a_zombie()
            lost, repeated = running.finish()
        print(f"zombie {attempt}: {lost} lost, {repeated} repeated")
        if lost or repeated:
            return
    pytest.fail("no zombie did any harm, so the guarded test proves nothing")
