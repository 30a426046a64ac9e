"""Storm, Kafka, HTTP and a followed folder into one table for an hour, with random kills, repairs and queries.

Two hosts run four jobs each. One is killed again and again. The other is never, so that anything that it leaks adds up.
`HYDRANT_SOAK_MINUTES` and `HYDRANT_SOAK_SEED` change the trial.
"""

import collections
import itertools
import json
import os
import random
import statistics
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hosts import HYDRANT, Host, duck, hydrant, numbered, numbered_spec
from processes import free_port
from senders import Sender

pytestmark = pytest.mark.soak
SECONDS = 60 * float(os.environ.get("HYDRANT_SOAK_MINUTES", 60))
SEED = int(os.environ.get("HYDRANT_SOAK_SEED", 0))
# Each feed sends this many records twice a second.
STEP = 25
JUNK = numbered(-1)
PROCESS_COUNTS = {"descriptors": "fd", "threads": "task"}
FOLDERS = {"_delta_log": "log files", "spool": "spool files"}
TOTALS = {
    "queryType": "groupBy",
    "dataSource": "t",
    "intervals": "1970/2100",
    "granularity": "all",
    "dimensions": ["stream"],
    "filter": {"type": "range", "column": "id", "matchValueType": "LONG", "lower": 0},
    "aggregations": [{"type": "longSum", "name": "n", "fieldName": "n"}],
}


def job(source, stream, firehose):
    spec = numbered_spec(firehose, source)
    spec["dataSchema"]["dimensionsSpec"]["dimensions"] += ["stream", {"name": "mark", "type": "long"}]
    constants = {"stream": f"'{stream}'", "mark": "0"}
    transforms = [{"type": "expression", "name": name, "expression": value} for name, value in constants.items()]
    spec["dataSchema"]["transformSpec"] = {"transforms": transforms}
    spec["tuningConfig"]["commitPeriod"] = "PT2S"
    return spec


class Site:
    """One host, and what feeds it. Each feed takes the ids of a step."""

    def __init__(self, name, folder, kafka, *options):
        self.name, self.logs, self.producer = name, folder / f"{name}-logs", kafka.producer()
        self.logs.mkdir()
        kafka.create(name, 2)
        storm, http = free_port(), free_port()
        self.storm_url, self.sender = f"http://127.0.0.1:{storm}", Sender([http], pause=0.2)
        brokers = {"bootstrap.servers": kafka.address}
        sources = {
            "http": {"type": "receiver", "listen": f"127.0.0.1:{http}"},
            "kafka": {"type": "kafka", "topic": name, "consumerProperties": brokers, "useEarliestOffset": True},
            "files": {"type": "local", "baseDir": str(self.logs), "filter": "*", "watch": True},
        }
        jobs = [job(f"{name}-{kind}", f"{name}-{kind}", source) for kind, source in sources.items()]
        jobs.append(job(f"{name}-storm", "storm", {"type": "storm", "listen": f"127.0.0.1:{storm}"}))
        self.host = Host(folder, jobs, *options, port=http)
        jobs[0]["dataSchema"]["timestampSpec"]["column"] = "when"
        self.replay_spec = folder / f"{name}-replay.json"
        self.replay_spec.write_text(json.dumps(jobs[0]))

    def http(self, ids):
        """The first of each request is a reject, until it is replayed."""
        body = b"\n".join(map(numbered, ids)).replace(b'"time"', b'"when"', 1)
        number = {"X-Firehose-Producer-Id": "soak", "X-Firehose-Producer-Seq": str(ids[0])}
        self.sender.send("POST", "/v1/post/t", body, {"Content-Type": "text/plain", **number})

    def kafka(self, ids):
        for number in ids:
            self.producer.produce(self.name, numbered(number), partition=number % 2)
        assert self.producer.flush(120) == 0

    def files(self, ids):
        """A log that is rotated every 20 seconds, and whose old parts are deleted after 5 minutes."""
        log, (part, step) = self.logs / "app.log", divmod(ids[0] // STEP, 40)
        if part and not step:
            log.rename(f"{log}.{part}")
            Path(f"{log}.{part - 15}").unlink(missing_ok=True)
        with log.open("ab") as file:
            # The sites' logs differ, and a repair deletes the junk.
            file.write(b"".join(numbered(it)[:-1] + b',"by":"%s"}\n' % self.name.encode() for it in ids) + JUNK + b"\n")


class Trial:
    def __init__(self, folder, kafka):
        self.table, self.console = folder / "t", free_port()
        self.steady, self.killed = Site("steady", folder, kafka, "--serve", self.console), Site("killed", folder, kafka)
        self.sent, self.done, self.seen = collections.Counter(storm=int(60 * SECONDS)), collections.Counter(), {}
        self.samples, self.has_ended, self.random = [], threading.Event(), random.Random(SEED)

    def repeat(self, action, least, most):
        try:
            while not self.has_ended.wait(self.random.uniform(least, most)):
                action()
        finally:
            self.has_ended.set()

    def feed(self, site, kind):
        def step():
            first = self.sent[stream]
            self.sent[stream] += STEP
            getattr(site, kind)(range(first, first + STEP))

        stream = f"{site.name}-{kind}"
        self.repeat(step, 0.5, 0.5)

    def kill(self):
        assert self.killed.host.process.poll() is None, self.killed.host.output()[-3000:]
        self.killed.host.restart()
        self.done["kills"] += 1

    def repairs(self):
        return [
            *(["replay", site.replay_spec, "--data-dir", self.table.parent] for site in (self.steady, self.killed)),
            ["delete", self.table, "--where", "id=-1", "--yes"],
            ["rewrite", self.table, "--set", "mark=mark+1", "--where", "stream=steady-kafka", "--yes"],
            ["compact", self.table],
        ]

    def repair(self, command):
        """A quarter are killed under way, unless they are quicker."""
        limit = self.random.uniform(0.05, 1) if self.random.random() < 0.25 else 600
        try:
            done = subprocess.run([HYDRANT, *map(str, command)], capture_output=True, text=True, timeout=limit)
            assert done.returncode == 0, done.stderr
            self.done[command[0]] += 1
        except subprocess.TimeoutExpired:
            assert limit < 1, f"{command[0]} hangs"
            self.done["killed repairs"] += 1

    def vacuum(self):
        hydrant("vacuum", self.table, "--older-than", "PT2M", "--force")
        self.done["vacuum"] += 1

    def query(self):
        """No total ever falls, or passes what was sent."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self.console}/druid/v2", json.dumps(TOTALS).encode()) as reply:
            totals = {row["event"]["stream"]: row["event"]["n"] for row in json.load(reply)}
        for stream in totals | self.seen:
            assert self.seen.get(stream, 0) <= totals.get(stream, 0) <= self.sent[stream], (self.seen, totals)
        self.seen = totals
        self.done["queries"] += 1

    def sample(self):
        host = self.steady.host
        assert host.process.poll() is None, host.output()[-3000:]
        sample = {"MB": host.megabytes("VmRSS")}
        sample |= {name: len(os.listdir(f"/proc/{host.process.pid}/{it}")) for name, it in PROCESS_COUNTS.items()}
        files = collections.Counter()
        for folder, _, names in os.walk(self.table):
            files[FOLDERS.get(Path(folder).name, "other files")] += len(names)
        # Each start leaves a fence in both of its host's spools, for good.
        files["spool files"] -= 2 * self.done["kills"]
        self.samples.append(sample | files)

    def quarters(self, name, summary=statistics.median):
        values, length = [sample[name] for sample in self.samples], len(self.samples) // 4
        return [round(summary(values[it * length :][:length])) for it in range(4)]

    def run(self):
        repairs = itertools.cycle(self.repairs())
        chores = [(self.kill, 3, 40), (self.query, 1, 5), (self.sample, 3, 3), (self.vacuum, 20, 20)]
        chores.append((lambda: self.repair(next(repairs)), 2, 15))
        with ThreadPoolExecutor(16) as pool:
            feeds = itertools.product([self.steady, self.killed], ["http", "kafka", "files"])
            running = [pool.submit(self.feed, *feed) for feed in feeds]
            time.sleep(5)
            running += [pool.submit(self.repeat, *chore) for chore in chores]
            try:
                self.has_ended.wait(SECONDS)
            finally:
                self.has_ended.set()
            for future in running:
                future.result()

    def has_stored_all(self):
        time.sleep(2)
        for command in self.repairs()[:3]:
            hydrant(*command)
        self.query()
        return self.seen == self.sent


def test_every_record_counts_once_and_nothing_piles_up(tmp_path, kafka, storm, capsys):
    trial = Trial(tmp_path, kafka)
    with trial.steady.host, trial.killed.host:
        urls = f"{trial.steady.storm_url},{trial.killed.storm_url}"
        storm.submit("numbers", end=trial.sent["storm"], batch=15, interval=500, timeout=6, failures=0.02, urls=urls)
        trial.run()
        trial.steady.host.wait_until("all is stored", trial.has_stored_all, seconds=600)
        trial.steady.host.stop()
        trial.killed.host.stop()
    with capsys.disabled():
        print(f"\n{trial.sent.total():,} records; {dict(trial.done)}; median and most of each quarter:")
        for name in trial.samples[0]:
            print(f"  {name}: {trial.quarters(name)}, {trial.quarters(name, max)}")
    stored = f"select stream, count(distinct id), sum(n), max(id) + 1 from delta_scan('{trial.table}') where id >= 0"
    rows = duck().execute(f"{stored} group by 1 order by 1").fetchall()
    assert rows == [(stream, count, count, count) for stream, count in sorted(trial.sent.items())]
    assert hydrant("rejects", trial.table, "--json") == ""
    for name in [*PROCESS_COUNTS, "MB", "other files"]:
        _, second, _, last = trial.quarters(name)
        assert last <= 1.25 * second + 5, name
    # Storm runs dry near the end. Its empty batches then wait in the spool for a commit, which comes every 5 minutes.
    _, second, _, last = trial.quarters("spool files", min)
    assert last <= second + 50
