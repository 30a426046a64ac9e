"""A Trino server with the Delta Lake connector alone, and a metastore in a folder."""

import json
import urllib.request
from pathlib import Path
from typing import Any

from processes import ROOT, Process, free_port

HOME = ROOT / "target/trino/opt/trino-server"


class Trino(Process):
    def __init__(self, folder: Path) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        (folder / "plugin").mkdir()
        (folder / "plugin/delta-lake").symlink_to(HOME / "plugin/delta-lake")
        (folder / "etc/catalog").mkdir(parents=True)
        (folder / "etc/config.properties").write_text(
            f"node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
            f"http-server.http.port={port}\ndiscovery.uri={self.url}\n"
        )
        (folder / "etc/catalog/delta.properties").write_text(
            f"connector.name=delta_lake\nhive.metastore=file\nhive.metastore.catalog.dir=file://{folder}/metastore\n"
            "delta.register-table-procedure.enabled=true\n"
        )
        java = ["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"]
        main = ["-Dconfig=etc/config.properties", "-cp", f"{HOME}/lib/*", "io.trino.server.TrinoServer"]
        super().__init__([*java, *main], folder / "trino.log", port)

    def start(self) -> None:
        super().start()
        self.wait_for_log("SERVER STARTED")

    def run(self, statement: str) -> list[Any]:
        """In the schema `delta.shops`."""
        headers = {"X-Trino-User": "test", "X-Trino-Catalog": "delta", "X-Trino-Schema": "shops"}
        rows, request = [], urllib.request.Request(f"{self.url}/v1/statement", statement.encode(), headers)
        while True:
            with urllib.request.urlopen(request) as reply:
                page = json.load(reply)
            assert "error" not in page, page["error"]["message"]
            rows += page.get("data", [])
            if "nextUri" not in page:
                return rows
            request = urllib.request.Request(page["nextUri"], headers=headers)
