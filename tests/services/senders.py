"""Senders that speak to the push plugins as their real clients do."""

import http.client
import json
import time
from collections.abc import Sequence


class Sender:
    """Repeats each request until it is acknowledged, and turns to the next port whenever one fails it."""

    def __init__(self, ports: Sequence[int], timeout: float = 60, pause: float = 0.02) -> None:
        self.ports, self.timeout, self.pause, self.failures = ports, timeout, pause, 0
        self.connection = http.client.HTTPConnection("127.0.0.1", ports[0], timeout=timeout)

    def send(self, method: str, path: str, body: bytes, headers: dict[str, str] | None = None) -> dict[str, object]:
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            try:
                self.connection.request(method, path, body, headers or {})
                reply = self.connection.getresponse()
                text = reply.read()
                if reply.status == 200:
                    return dict(json.loads(text))
                assert reply.status == 503 and reply.headers["Retry-After"], text
            except (OSError, http.client.HTTPException):
                self.connection.close()
                self.failures += 1
                port = self.ports[self.failures % len(self.ports)]
                self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=self.timeout)
            time.sleep(self.pause)
        raise TimeoutError(f"nobody took {method} {path}")


class Partition(Sender):
    """One partition of a Trident sink."""

    def __init__(self, ports: Sequence[int], index: int = 0, of: int = 1, timeout: float = 60) -> None:
        super().__init__(ports, timeout)
        hello = {"sink": "s", "lineage": "l", "deployment": "d", "started": 1, "partition": index, "partitions": of}
        self.session = f"/v1/sessions/{self.send('POST', '/v1/sessions', json.dumps(hello).encode())['session']}"

    def put(self, txid: int, lines: bytes) -> None:
        self.send("PUT", f"{self.session}/batches/{txid}?seq={txid}&attempt=0", lines)

    def seal(self, txid: int) -> None:
        self.send("POST", f"{self.session}/seal", json.dumps({"txid": txid}).encode())
