"""Rates from real servers, which `tests/services/install` fetches."""

import subprocess
import tempfile
import time
from pathlib import Path

from hosts import Host
from measure import Settings, require
from processes import free_port
from servers import ZooKeeper
from storms import Storm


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
                "rate", end=end, batch=50_000, interval=1, timeout=30, routing="none", partitions=1, urls=host.url
            )
            while (warm := host.processed()) < end // 5:
                time.sleep(0.2)
            start = time.monotonic()
            while host.processed() < end and time.monotonic() < start + 600:
                time.sleep(0.2)
            require(host.processed() == end, "the total is wrong")
            return f"{(end - warm) / (time.monotonic() - start):,.0f} rows/s"
