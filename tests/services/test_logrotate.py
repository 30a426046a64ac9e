"""A followed log under the real logrotate, with a writer that never pauses for long and a host that is killed."""

import itertools
import os
import random
import shutil
import subprocess
import threading
import time

import pytest

from hosts import Host, numbered, numbered_spec

pytestmark = pytest.mark.logrotate
LOGROTATE = shutil.which("logrotate", path=f"{os.environ['PATH']}:/usr/sbin")


class Writer(threading.Thread):
    """Opens its log again when it has been renamed, as a daemon does on SIGHUP."""

    def __init__(self, path, flags):
        super().__init__()
        self.path, self.flags, self.count = path, flags | os.O_WRONLY | os.O_CREAT, 0
        self.lock, self.is_done, self.file = threading.Lock(), threading.Event(), os.open(path, self.flags)

    def reopen(self):
        with self.lock:
            os.close(self.file)
            self.file = os.open(self.path, self.flags)

    def run(self):
        for start in itertools.count(0, 20):
            with self.lock:
                os.write(self.file, b"".join(numbered(start + i) + b"\n" for i in range(20)))
                self.count = start + 20
            if self.is_done.wait(0.002):
                return


@pytest.mark.parametrize(
    "directives, pattern, flags",
    [
        ("create compress delaycompress", "app.log", os.O_APPEND),
        pytest.param("nocreate compress delaycompress olddir=old", "app.log*", os.O_APPEND, marks=pytest.mark.long),
        ("copytruncate compress", "app.log*", os.O_APPEND),
        pytest.param("copytruncate olddir=old", "app.log", 0, marks=pytest.mark.long),
    ],
)
def test_no_rotation_loses_or_repeats_a_record(tmp_path, directives, pattern, flags):
    (logs := tmp_path / "logs").mkdir()
    (logs / "old").mkdir()
    config = tmp_path / "logrotate.conf"
    config.write_text(f"{logs}/app.log {{\nrotate 99\n" + directives.replace(" ", "\n").replace("=", " ") + "\n}\n")
    rotate = [LOGROTATE, "--force", "--state", tmp_path / "state", config]
    writer, chance = Writer(logs / "app.log", flags), random.Random(1)
    writer.start()
    try:
        with Host(
            tmp_path, numbered_spec({"type": "local", "baseDir": str(logs), "filter": pattern, "watch": True})
        ) as host:
            host.wait_for_records(1)
            for rotation in range(12):
                time.sleep(chance.uniform(0, 0.5))
                if rotation % 4 == 1:
                    host.kill()
                if "copytruncate" in directives:
                    # What is written between the copy and the truncation is lost before any reader can see it.
                    with writer.lock:
                        subprocess.run(rotate, check=True)
                else:
                    subprocess.run(rotate, check=True)
                    writer.reopen()
                if rotation % 4 == 2:
                    host.start()
            writer.is_done.set()
            writer.join()
            host.wait_for_records(writer.count, 30)
            host.stop()
    finally:
        writer.is_done.set()
    assert host.lost_and_repeated(writer.count) == (0, 0), host.output()
    assert host.sources()["local"]["setAside"] == {}
