"""Runs the built program, and reads its tables with DuckDB."""

import json
import re
import signal
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

import duckdb

from processes import ROOT, Process, free_port, is_listening

HYDRANT = ROOT / "target/release/hydrant"

Json = dict[str, Any]


def hydrant(*arguments: object, status: int = 0) -> str:
    """Standard output if it should succeed, and else standard error."""
    done = subprocess.run([HYDRANT, *map(str, arguments)], capture_output=True, text=True, timeout=300, cwd=ROOT)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def duck() -> duckdb.DuckDBPyConnection:
    # Imported here because the benchmark shares this module, and its newer DuckDB has no such package.
    import duckdb_extension_delta

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    extension = next(Path(duckdb_extension_delta.__file__).parent.rglob("delta.duckdb_extension"))
    return db.execute(f"load '{extension}'")


def numbered_spec(firehose: Json, source: str | None = None) -> Json:
    """Counts each `id`."""
    return {
        "dataSchema": {
            "dataSource": "t",
            "timestampSpec": {"column": "time"},
            "dimensionsSpec": {"dimensions": [{"name": "id", "type": "long"}]},
            "metricsSpec": [{"type": "count", "name": "n"}],
        },
        "ioConfig": {"firehose": firehose, "inputFormat": {"type": "json"}} | ({"id": source} if source else {}),
        "tuningConfig": {"commitPeriod": "PT0.2S"},
    }


def numbered(number: int) -> bytes:
    return b'{"time":1714979289000,"id":%d}' % number


class Server(Process):
    """A `hydrant serve` of a folder, or of the URL `data`."""

    def __init__(self, folder: Path, data: str = "") -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__([HYDRANT, "serve", "--data-dir", data or folder, "--listen", port], folder / "serve.log", port)

    def ask(self, query: Json) -> Any:
        with urllib.request.urlopen(f"{self.url}/druid/v2", json.dumps(query).encode()) as reply:
            return json.load(reply)


class Host(Process):
    """A `hydrant run` into the table `t` of a folder, or of the URL `data`."""

    def __init__(
        self, folder: Path, spec: Json, *options: object, port: int | None = None, metrics_port: int = 0, data: str = ""
    ) -> None:
        self.metrics_port = metrics_port
        name = f"host-{len(list(folder.glob('host-*.json')))}"
        self.spec, self.table = folder / f"{name}.json", f"{data or folder}/t"
        self.spec.write_text(json.dumps(spec))
        super().__init__(
            [HYDRANT, "run", self.spec, "--data-dir", data or folder, *options], folder / f"{name}.log", port
        )

    @classmethod
    def listening(cls, folder: Path, kind: str = "storm", source: str | None = None, **config: object) -> "Host":
        port = free_port()
        return cls(folder, numbered_spec({"type": kind, "listen": f"127.0.0.1:{port}", **config}, source), port=port)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.output()

    def restart(self) -> None:
        self.kill()
        self.start()

    def sources(self) -> Json:
        done = subprocess.run([HYDRANT, "status", self.table, "--json"], capture_output=True, text=True)
        return dict(json.loads(done.stdout)["sources"]) if done.returncode == 0 else {}

    def metric(self, name: str) -> float | None:
        """The sum of a metric's series."""
        if not is_listening(self.metrics_port):
            return None
        with urllib.request.urlopen(f"http://127.0.0.1:{self.metrics_port}/metrics") as reply:
            values = re.findall(rf"^hydrant_{name}\{{.*\}} (\S+)$", reply.read().decode(), re.MULTILINE)
        return sum(map(float, values)) if values else None

    def processed(self) -> int:
        return sum(source["counters"]["processed"] for source in self.sources().values())

    def wait_for_records(self, count: int, seconds: float = 90) -> None:
        self.wait_until(f"the table has {count} records", lambda: self.processed() >= count, seconds)

    def lost_and_repeated(self, count: int) -> tuple[int, int]:
        """Against the ids from 0 up to `count`."""
        query = f"select count(distinct id) filter (id < {count}), coalesce(sum(n), 0) from delta_scan('{self.table}')"
        ((distinct, total),) = duck().execute(query).fetchall()
        return count - distinct, total - distinct
