"""A network that loses replies."""

import contextlib
import random
import socket
import socketserver
import threading
from collections.abc import Iterator


class LossyProxy(socketserver.ThreadingTCPServer):
    """Passes every request on, and cuts the connection in place of some replies."""

    daemon_threads = True

    def __init__(self, target: int, chance: float) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.target, self.chance, self.lost = target, chance, 0
        self.url = f"http://127.0.0.1:{self.server_address[1]}"


class Relay(socketserver.BaseRequestHandler):
    server: LossyProxy

    def handle(self) -> None:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target)) as host:
            for end in (host, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pass_requests, args=[host], daemon=True).start()
            while reply := host.recv(65536):
                if random.random() < self.server.chance:
                    self.server.lost += 1
                    return
                self.request.sendall(reply)

    def pass_requests(self, host: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while request := self.request.recv(65536):
                host.sendall(request)
            host.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def losing_replies(target: int, chance: float) -> Iterator[LossyProxy]:
    with LossyProxy(target, chance) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
