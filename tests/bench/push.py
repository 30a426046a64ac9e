"""The push plugins under load and at rest. The senders are threads of this process, and share the cores."""

import json
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import data
from hosts import Host, hydrant, numbered, numbered_spec
from measure import Settings, ingest, require, spec
from processes import free_port, is_listening
from race import JOBS
from senders import Partition, Sender


def rolling_up(settings: Settings, kind: str) -> tuple[Host, list[int]]:
    port = free_port()
    job = spec(JOBS["rollup"].schema(), {"type": kind, "listen": f"127.0.0.1:{port}"})
    job["tuningConfig"] = {"commitPeriod": "PT0.5S"}
    return Host(Path(tempfile.mkdtemp(dir=settings.folder)), job, port=port), [port]


def megabyte() -> bytes:
    return data.edits()[: data.edits().index(b"\n", 1_000_000) + 1]


def rate(host: Host, senders: int, send: Callable[[int], None], parts: int) -> tuple[float, float]:
    """Megabytes a second until all is in the table, and the host's peak memory."""
    start = time.monotonic()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, range(senders)))
    peak = host.megabytes()
    host.stop()
    seconds = time.monotonic() - start
    require(host.processed() == parts * megabyte().count(b"\n"), "the total is wrong")
    return parts * len(megabyte()) / 1e6 / seconds, peak


def receiver(settings: Settings) -> str:
    """Eight clients that post JSON of 1 MB."""
    (host, ports), each, body = rolling_up(settings, "receiver"), settings.megabytes // 8, megabyte()

    def send(_: int) -> None:
        sender = Sender(ports)
        for _ in range(each):
            sender.send("POST", "/v1/post/t", body, {"Content-Type": "application/json"})

    with host:
        speed, peak = rate(host, 8, send, 8 * each)
    return f"{speed:.0f} MB/s, {peak:.0f} MB"


def synced_writes(settings: Settings) -> float:
    """Megabytes a second of appends to one file, each of them synced."""
    body, start = megabyte(), time.monotonic()
    with tempfile.TemporaryFile(dir=settings.folder, buffering=0) as file:
        for _ in range(settings.megabytes):
            file.write(body)
            os.fsync(file.fileno())
        return settings.megabytes * len(body) / 1e6 / (time.monotonic() - start)


def storm_once(settings: Settings) -> tuple[float, float]:
    (host, ports), batches, body = rolling_up(settings, "storm"), settings.megabytes // 4, megabyte()
    # Trident commits a batch on all partitions before it begins the next.
    in_step = threading.Barrier(4, timeout=60)

    def send(index: int) -> None:
        partition = Partition(ports, index, 4)
        for txid in range(1, batches + 1):
            partition.put(txid, body)
            in_step.wait()
        partition.seal(batches)

    with host:
        return rate(host, 4, send, 4 * batches)


def storm(settings: Settings) -> str:
    """Four partitions with parts of 1 MB, against the disk's synced writes and the same job from a file."""
    source = data.days(settings.folder, data.edits, settings.megabytes)

    def from_file() -> float:
        return source.stat().st_size / 1e6 / ingest(settings, JOBS["rollup"].from_files(source)).seconds

    rounds = [(*storm_once(settings), synced_writes(settings), from_file()) for _ in range(settings.runs)]
    ours, peak, disk, file = map(statistics.median, zip(*rounds, strict=True))
    return f"{ours / min(disk, file):.0%}: {ours:.0f} MB/s, {peak:.0f} MB; disk {disk:.0f} MB/s, file {file:.0f} MB/s"


def latency(settings: Settings) -> str:
    """How long a part of 1,000 rows waits for its acknowledgement, while commits go on."""
    (host, ports), waits = rolling_up(settings, "storm"), []
    body = b"".join(data.edits().splitlines(keepends=True)[:1000])
    with host:
        partition = Partition(ports)
        for txid in range(1, 3001):
            start = time.monotonic()
            partition.put(txid, body)
            waits.append(1000 * (time.monotonic() - start))
        require(host.processed() > 0, "nothing was committed meanwhile")
    percentiles = statistics.quantiles(waits, n=100)
    return f"{percentiles[49]:.1f} ms at the median, {percentiles[98]:.1f} ms at the 99th percentile"


def start_time(host: Host) -> float:
    """Milliseconds until it listens. It is left running."""
    port, host.port, start = host.port or 0, None, time.monotonic()
    host.start()
    while not is_listening(port):
        require(host.process.poll() is None, "the host did not start")
        time.sleep(0.001)
    host.port = port
    return 1000 * (time.monotonic() - start)


def restart_time(host: Host, runs: int) -> float:
    times = []
    for _ in range(runs):
        host.stop()
        times.append(start_time(host))
    return statistics.median(times)


def idle(settings: Settings) -> str:
    def seconds_used() -> float:
        tasks = Path(f"/proc/{host.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    host, _ = rolling_up(settings, "storm")
    with host:
        started = restart_time(host, settings.runs)
        time.sleep(1)
        before = seconds_used()
        time.sleep(10)
        share, memory = (seconds_used() - before) / 10, host.megabytes("VmRSS")
    return f"{share:.2%} of a core, {memory:.0f} MB, listening after {started:.0f} ms"


def aging(settings: Settings) -> str:
    """One segment that takes a commit after another, with upkeep on. Each figure is of the 200 commits before it."""
    port, metrics, reports = free_port(), free_port(), []
    job = numbered_spec({"type": "receiver", "listen": f"127.0.0.1:{port}", "maxSpoolBytes": 1})
    with Host(
        Path(tempfile.mkdtemp(dir=settings.folder)), job, "--metrics", metrics, port=port, metrics_port=metrics
    ) as host:
        sender, spent = Sender([port], pause=0.001), (0.0, 0.0)
        for number in range(1, 20_001):
            sender.send("POST", "/v1/post/t", numbered(number % 1000), {"Content-Type": "text/plain"})
            if number % 200:
                continue
            before, spent = spent, (host.metric("commit_seconds_total") or 0, host.metric("commits_total") or 0)
            if number in (200, 20_000):
                commit, memory = 1000 * (spent[0] - before[0]) / (spent[1] - before[1]), host.megabytes("VmRSS")
                files = json.loads(hydrant("status", host.table, "--json"))["segments"][0]["files"]
                started = restart_time(host, settings.runs)
                commits = host.sources()["receiver"]["sequence"]
                reports.append(
                    f"{commits:,} commits: {commit:.1f} ms, {memory:.0f} MB, start {started:.0f} ms, {files} files"
                )
        require(host.processed() == 20_000, "the total is wrong")
    return "; ".join(reports)
