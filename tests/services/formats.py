"""Writes binary formats with other people's libraries, and runs jobs on them."""

import io
import json
from collections.abc import Sequence
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

from hosts import Host, Json, duck, hydrant
from processes import free_port
from senders import Sender

TIME = 1_714_979_289_000


def record(name: str, /, **fields: object) -> Json:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


NUMBERED = record("Numbered", time="long", id="long", note="string")


def datum(schema: Json | str, value: object) -> bytes:
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def avro_file(schema: Json, values: Sequence[Json], codec: str = "deflate", block_bytes: int = 2000) -> bytes:
    out = io.BytesIO()
    fastavro.writer(out, schema, values, codec, block_bytes, sync_marker=b"0123456789abcdef")
    return out.getvalue()


def parquet_file(table: pa.Table, **options: object) -> bytes:
    out = io.BytesIO()
    pq.write_table(table, out, **({"row_group_size": 100} | options))
    return out.getvalue()


def numbered_file(kind: str, ids: range) -> bytes:
    values = [{"time": TIME, "id": number, "note": f"note {number}"} for number in ids]
    return avro_file(NUMBERED, values) if kind == "avro_ocf" else parquet_file(pa.Table.from_pylist(values))


def spec(firehose: Json, input_format: Json, *dimensions: str, time: Json | None = None) -> Json:
    """Counts records as `n`. A dimension is NAME or NAME:TYPE, and with none they are discovered."""
    typed = [dict(zip(("name", "type"), [*words.split(":"), "string"], strict=False)) for words in dimensions]
    return {
        "dataSchema": {
            "dataSource": "t",
            "timestampSpec": time or {"column": "time"},
            "dimensionsSpec": {"dimensions": typed} if typed else {"useSchemaDiscovery": True},
            "metricsSpec": [{"type": "count", "name": "n"}],
        },
        "ioConfig": {"firehose": firehose, "inputFormat": input_format},
        "tuningConfig": {"commitPeriod": "PT0.05S"},
    }


def files(folder: Path, **keys: object) -> Json:
    return {"type": "local", "baseDir": str(folder), "filter": "*.in"} | keys


def run(folder: Path, job: Json, *options: str, command: str = "run", status: int = 0) -> str:
    folder.mkdir(exist_ok=True)
    (folder / "job.json").write_text(json.dumps(job))
    return hydrant(command, folder / "job.json", "--data-dir", folder, *options, status=status)


def rows(folder: Path) -> list[Json]:
    """Without nulls, the time and the count, in a fixed order."""
    stored = duck().execute(f"select * exclude (__time, n) from delta_scan('{folder}/t')").to_arrow_table()
    return sorted(({key: it for key, it in row.items() if it is not None} for row in stored.to_pylist()), key=repr)


def rejects(folder: Path) -> list[Json]:
    return list(map(json.loads, hydrant("rejects", folder / "t", "--json").splitlines()))


def rows_of_file(folder: Path, content: bytes, input_format: Json, *dimensions: str) -> list[Json]:
    (folder / "file.in").write_bytes(content)
    run(folder, spec(files(folder), input_format, *dimensions))
    return rows(folder)


def receiver(folder: Path, input_format: Json, *dimensions: str, time: Json | None = None) -> Host:
    port = free_port()
    firehose = {"type": "receiver", "listen": f"127.0.0.1:{port}"}
    return Host(folder, spec(firehose, input_format, *dimensions, time=time), port=port)


def post(host: Host, messages: Sequence[bytes]) -> None:
    body = b"".join(len(message).to_bytes(4, "big") + message for message in messages)
    Sender([host.port or 0]).send("POST", "/v1/post/t", body, {"Content-Type": "application/vnd.hydrant.records"})


def wait_until_counted(host: Host, records: int) -> None:
    def counted() -> int:
        return sum(sum(source["counters"].values()) for source in host.sources().values())

    host.wait_until(f"{records} records are counted", lambda: counted() >= records)


def rows_of_messages(folder: Path, messages: Sequence[bytes], input_format: Json, *dimensions: str) -> list[Json]:
    with receiver(folder, input_format, *dimensions, time={"column": "source.time"}) as host:
        post(host, messages)
        wait_until_counted(host, len(messages))
        host.stop()
    return rows(folder)
