"""Rates from real servers, which `tests/services/install` fetches."""

import io
import itertools
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import fastavro

from hosts import Host, numbered_spec
from measure import RELEASE, Cost, Json, Settings, measure, require, side_by_side
from processes import free_port
from schema_registry import schema_registry
from senders import Partition
from servers import S3, Kafka, ZooKeeper
from storms import Storm

FIELD_TYPES = {"time": "long", "id": "long", "note": "string"}
SCHEMA = {"type": "record", "name": "Rate", "fields": [{"name": key, "type": it} for key, it in FIELD_TYPES.items()]}


def counting(firehose: dict[str, object]) -> dict[str, object]:
    """A job that rolls numbered records up into one row."""
    return {
        "dataSchema": {
            "dataSource": "t",
            "timestampSpec": {"column": "time"},
            "dimensionsSpec": {"dimensions": ["note"]},
            "metricsSpec": [{"type": "count", "name": "n"}, {"type": "longSum", "name": "ids", "fieldName": "id"}],
        },
        "ioConfig": {"firehose": firehose, "inputFormat": {"type": "json"}},
        "tuningConfig": {"commitPeriod": "PT1S"},
    }


def trident(settings: Settings) -> str:
    """Rows of 100 bytes from LocalCluster, which shares the cores. The clock starts once the JVM is warm."""
    subprocess.run(["tests/services/install"], check=True)
    end, port = settings.megabytes * 20_000, free_port()
    with tempfile.TemporaryDirectory(dir=settings.folder) as name:
        folder = Path(name)
        host = Host(folder, counting({"type": "storm", "listen": f"127.0.0.1:{port}"}), port=port)
        with ZooKeeper(folder) as zookeeper, host, Storm.local(folder, zookeeper, ["-Xmx1g"]) as storm:
            storm.submit(
                "rate", end=end, batch=50_000, interval=1, timeout=30, routing="none", partitions=3, urls=host.url
            )
            while (warm := host.processed()) < end // 5:
                time.sleep(0.2)
            start = time.monotonic()
            while host.processed() < end and time.monotonic() < start + 600:
                time.sleep(0.2)
            require(host.processed() == end, "the total is wrong")
            return f"{(end - warm) / (time.monotonic() - start):,.0f} rows/s"


def json_message(number: int) -> bytes:
    return b'{"time":1714979289000,"id":%09d,"note":"%052d"}' % (10**8 + number, number % 9)


def kafka_ingest(
    broker: Kafka, folder: Path, input_format: Json, messages: Iterable[bytes], count: int
) -> Callable[[], Cost]:
    """Fills a topic that is named for the format, and returns what reads it into a new table."""
    topic, properties = input_format["type"], {"bootstrap.servers": broker.address}
    broker.create(topic, 4)
    broker.send(topic, messages, 4)
    job: Json = counting({"type": "kafka", "topic": topic, "useEarliestOffset": True, "consumerProperties": properties})
    job["ioConfig"]["inputFormat"], job["tuningConfig"] = input_format, {"commitPeriod": "PT0.25S"}

    def ingest() -> Cost:
        port, start = free_port(), time.monotonic()
        with Host(Path(tempfile.mkdtemp(dir=folder)), job, "--metrics", port, metrics_port=port) as host:
            host.wait_until("all is stored", lambda: host.metric("records_total") == count)
            cost = Cost(time.monotonic() - start, host.megabytes())
            require(host.processed() == count, "some were rejected")
            return cost

    return ingest


def kafka(settings: Settings) -> str:
    """Messages of 100 bytes from a broker that shares the cores, against a loop that only counts them."""
    subprocess.run(["tests/services/install"], check=True)
    subprocess.run(["cargo", "build", "--quiet", "--release", "--workspace", "--example", "bare_count"], check=True)
    count = settings.megabytes * 10_000
    with tempfile.TemporaryDirectory(dir=settings.folder) as name, Kafka(Path(name)) as broker:
        ingest = kafka_ingest(broker, Path(name), {"type": "json"}, map(json_message, range(count)), count)
        bare = [RELEASE / "examples/bare_count", broker.address, "json", 4, count]
        ours, theirs = side_by_side(settings.runs, ingest, lambda: measure(bare))
        return f"{theirs.seconds / ours.seconds:.0%} of bare: {count / ours.seconds:,.0f}/s, {ours.megabytes:.0f} MB"


def kafka_avro(settings: Settings) -> str:
    """The same records as Avro in Confluent's frame, against their JSON."""
    subprocess.run(["tests/services/install"], check=True)
    count, parsed = settings.megabytes * 10_000, fastavro.parse_schema(SCHEMA)
    with (
        tempfile.TemporaryDirectory(dir=settings.folder) as name,
        Kafka(Path(name)) as broker,
        schema_registry() as registry,
    ):
        frame = registry.add("rate", SCHEMA).to_bytes(5, "big")

        def avro_message(number: int) -> bytes:
            record = io.BytesIO()
            fastavro.schemaless_writer(record, parsed, json.loads(json_message(number)))
            return frame + record.getvalue()

        def repeated(message: Callable[[int], bytes]) -> Iterable[bytes]:
            """Python takes minutes to encode them all."""
            return itertools.islice(itertools.cycle(map(message, range(100_000))), count)

        avro_format = {"type": "avro_stream", "avroBytesDecoder": registry.decoder()}
        avro, text = side_by_side(
            settings.runs,
            kafka_ingest(broker, Path(name), avro_format, repeated(avro_message), count),
            kafka_ingest(broker, Path(name), {"type": "json"}, repeated(json_message), count),
        )
        return f"{text.seconds / avro.seconds:.2f}x JSON: {count / avro.seconds:,.0f}/s, {avro.megabytes:.0f} MB"


def standby(settings: Settings) -> str:
    """From the owner's death until its standby listens."""
    subprocess.run(["tests/services/install"], check=True)
    seconds = []
    with tempfile.TemporaryDirectory(dir=settings.folder) as name, S3(Path(name)) as s3:
        os.environ.update(s3.variables)
        for data in [name, "s3://lake/standby"]:
            port = free_port()
            job = numbered_spec({"type": "storm", "listen": f"127.0.0.1:{port}"})
            with (
                Host(Path(name), job, port=port, data=data) as owner,
                Host(Path(name), job, "--standby", data=data) as spare,
            ):
                Partition([port]).put(1, b"")
                spare.wait_for_log("standing by")
                owner.process.send_signal(signal.SIGKILL)
                start = time.monotonic()
                spare.wait_for_log("listening on")
                seconds.append(time.monotonic() - start)
    return f"{seconds[0]:.2f} s on a disk, {seconds[1]:.1f} s on S3"
