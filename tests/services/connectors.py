"""What the tests of plugins in C and Go share."""

import random
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from hosts import Host, hydrant
from processes import ROOT

KILLS = 6


def build(project: str, folder: Path) -> Path:
    """Builds a project of the repository into a plugin folder, and returns the library."""
    library = folder / f"lib{Path(project).name}.so"
    subprocess.run(["sh", "build.sh", library], cwd=ROOT / project, check=True)
    return library


def passed_checks(report: str) -> set[str]:
    return {line.split()[1] for line in report.splitlines() if line.startswith("pass ")}


def kit(library: Path, *options: object) -> set[str]:
    """The checks that pass. None may fail."""
    return passed_checks(hydrant("plugins", "test", library, "--seed", 1, *options))


def assert_kills_lose_and_repeat_nothing(host: Host, send: Callable[[range], object]) -> None:
    """Kills a running host again and again, each time after it has stored more, while `send` gets ever more ids."""
    is_over, sent = threading.Event(), 0

    def keep_sending() -> None:
        nonlocal sent
        while not is_over.wait(0.005):
            send(range(sent, sent + 50))
            sent += 50

    sender = threading.Thread(target=keep_sending)
    sender.start()
    try:
        for _ in range(KILLS):
            host.wait_for_records(host.processed() + 1)
            time.sleep(random.uniform(0, 0.25))
            host.restart()
    finally:
        is_over.set()
        sender.join()
    # Only the last host can store this one, so it is up before it is stopped.
    send(range(sent, sent := sent + 1))
    host.wait_for_records(sent)
    host.stop()
    lost, repeated = host.lost_and_repeated(sent)
    assert (lost, repeated) == (0, 0), f"of {sent} records, {lost} were lost and {repeated} repeated"
