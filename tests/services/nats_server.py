"""A real NATS server with JetStream, on loopback, and just enough of a client to fill it."""

import json
import socket
from collections.abc import Iterable
from pathlib import Path

from processes import ROOT, Process, free_port

LOGIN = {"user": "alice", "password": "wonderland"}


class Nats(Process):
    def __init__(self, folder: Path) -> None:
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        listen = ["--addr", "127.0.0.1", "--port", port, "--user", LOGIN["user"], "--pass", LOGIN["password"]]
        command = [ROOT / "target/nats/nats-server", *listen, "--jetstream", "--store_dir", folder]
        super().__init__(command, folder / "nats.log", port)

    def request(self, subject: str, payloads: Iterable[bytes]) -> None:
        """Sends each, and waits until JetStream has accepted them all."""
        login = json.dumps({"user": LOGIN["user"], "pass": LOGIN["password"], "verbose": False})
        requests = [b"PUB %b replies %d\r\n%b\r\n" % (subject.encode(), len(it), it) for it in payloads]
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as server, server.makefile("rb") as lines:
            assert lines.readline().startswith(b"INFO")
            server.sendall(f"CONNECT {login}\r\nSUB replies 1\r\n".encode() + b"".join(requests))
            replies = (json.loads(line) for line in lines if line.startswith(b"{"))
            for _ in requests:
                assert "error" not in (reply := next(replies)), reply

    def manage(self, action: str, stream: str, **body: object) -> None:
        """`action` is CREATE, PURGE or DELETE."""
        self.request(f"$JS.API.STREAM.{action}.{stream}", [json.dumps(body).encode() if body else b""])

    def create(self, stream: str, **settings: object) -> None:
        self.manage("CREATE", stream, name=stream, **settings)
