"""A stand-in for Confluent's schema registry, with the routes that its clients use."""

import contextlib
import http.server
import json
import re
import ssl
import threading
import urllib.parse
from collections.abc import Iterator

from hosts import Json


class SchemaRegistry(http.server.ThreadingHTTPServer):
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), Routes)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.by_id: dict[int, Json] = {}
        self.by_subject: dict[str, Json] = {}
        self.required_headers: dict[str, str] = {}
        self.is_down = False
        self.asked: list[str] = []

    def add(self, subject: str, schema: str | Json, kind: str = "AVRO", **references: str) -> int:
        """`references` has a name for each subject that it refers to."""
        number = len(self.by_id) + 1
        self.by_id[number] = self.by_subject[subject] = {
            "id": number,
            "subject": subject,
            "version": 1,
            "schema": schema if isinstance(schema, str) else json.dumps(schema),
            "references": [{"name": name, "subject": other, "version": 1} for other, name in references.items()],
        } | ({} if kind == "AVRO" else {"schemaType": kind})
        return number

    def decoder(self, **keys: object) -> Json:
        return {"type": "schema_registry", "url": self.url} | keys


class Routes(http.server.BaseHTTPRequestHandler):
    server: SchemaRegistry

    def do_GET(self) -> None:
        registry, path = self.server, urllib.parse.urlsplit(self.path).path
        registry.asked.append(path)
        if registry.is_down:
            self.answer(503, {"error_code": 50301})
        elif any(self.headers[name] != value for name, value in registry.required_headers.items()):
            self.answer(401, {"error_code": 401})
        elif asked := re.fullmatch(r"/schemas/ids/(\d+)", path):
            self.answer_with(registry.by_id.get(int(asked[1])))
        elif asked := re.fullmatch(r"/subjects/([^/]+)/versions/(1|latest)", path):
            self.answer_with(registry.by_subject.get(urllib.parse.unquote(asked[1])))
        else:
            self.answer(404, {"error_code": 404})

    def do_POST(self) -> None:
        """A producer registers or looks up a schema, which the test has added before."""
        self.rfile.read(int(self.headers["Content-Length"]))
        subject = urllib.parse.unquote(urllib.parse.urlsplit(self.path).path.split("/")[2])
        self.answer_with(self.server.by_subject.get(subject))

    def answer_with(self, schema: Json | None) -> None:
        self.answer(200 if schema else 404, schema or {"error_code": 40403})

    def answer(self, status: int, body: Json) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def schema_registry(tls: ssl.SSLContext | None = None) -> Iterator[SchemaRegistry]:
    with SchemaRegistry(tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
