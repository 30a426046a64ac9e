"""Starts and stops the processes of a test."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

ROOT = Path(__file__).resolve().parents[2]
SMALL_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx256m"]


def wait_until(what: str, holds: Callable[[], object], seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.05)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_text().split())
    return children + [grandchild for child in children for grandchild in descendants(child)]


def send_signal(pids: Sequence[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Process:
    """A command that can be started again. As a context, it runs until the end and is then killed."""

    def __init__(self, command: Sequence[object], log: Path, port: int | None = None) -> None:
        self.command, self.log, self.port = list(map(str, command)), log, port
        self.environment = dict(os.environ)

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=self.environment, cwd=self.log.parent
            )
        if port := self.port:
            self.wait_until(f"it listens on {port}", lambda: is_listening(port))

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def megabytes(self, kind: str = "VmHWM") -> float:
        """Its peak memory, or with `VmRSS` its present."""
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{kind}:")[1].split()[0]) / 1024

    def wait_until(self, what: str, holds: Callable[[], object], seconds: float = 90) -> None:
        wait_until(f"{what}; see {self.log}", lambda: self.process.poll() is not None or holds(), seconds)
        assert self.process.poll() is None or holds(), f"it ended before {what}: {self.output()[-3000:]}"

    def wait_for_log(self, text: str, times: int = 1) -> None:
        self.wait_until(f"it logs {text!r}", lambda: self.output().count(text) >= times)

    def kill(self) -> None:
        if self.process.poll() is None:
            send_signal([self.process.pid, *descendants(self.process.pid)], signal.SIGKILL)
        self.process.communicate()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
