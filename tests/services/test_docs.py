"""The commands that the docs show, and what they print.

A page's `sh` blocks run in order, in one shell. A block marked `text output` right after one shows what it prints: all
of standard output, and any lines of standard error. There, a line `...` stands for any lines, and a line that starts
with `error:` lets the commands fail.
"""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from hosts import HYDRANT
from processes import ROOT, free_port, wait_until

pytestmark = pytest.mark.docs
TRADE = b'{"time": "2026-03-02T09:30:00Z", "symbol": "ACME", "price": 7.5}'


EXAMPLE = re.compile(r"^```sh\n(.*?)^```\n(?:\n*```text output\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
# What differs from run to run, and its mask.
MASKS = {
    r"\b\d+(\.\d+)? m?s\b": "DURATION",
    r"\b\d+(\.\d+)? [kMG]?B\b": "SIZE",
    r"(127\.0\.0\.1|localhost):\d+": "ADDRESS",
    r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b[0-9a-f]{16,}\b": "ID",
    # A run may or may not commit its position by itself.
    r"\bversion \d+\b": "VERSION",
    # The clock's times are of today, or have a fraction. Those of the examples' rows are compared.
    rf"{datetime.now(UTC):%F}T[\d:.]+Z": "TIME",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.(?!000)\d+Z": "TIME",
    # Columns are as wide as their masked values.
    r"(?<=\S) +": " ",
}
# How the docs spell the folder in which the commands run.
FOLDER = "/home/you/hydrant"


def examples(page):
    """Each block of commands with the output that is shown for it, or an empty text."""
    return EXAMPLE.findall(page.read_text())


def masked_lines(text):
    for pattern, mask in MASKS.items():
        text = re.sub(pattern, mask, text)
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def check_output(shown, printed, logged):
    log = masked_lines(logged)
    lines = [line for line in masked_lines(shown) if line not in log]
    pattern = "".join(r"(.*\n)*" if line.strip() == "..." else re.escape(line) + "\n" for line in lines)
    matches = re.fullmatch(pattern, "".join(line + "\n" for line in masked_lines(printed)))
    assert matches, f"the page shows:\n{shown}\nstandard output:\n{printed}\nstandard error:\n{logged}"


def script_of(page, outputs):
    # .ci/run has built and tested by now.
    script = "cargo() { :; }\n"
    for number, (commands, shown) in enumerate(examples(page)):
        if shown:
            commands = f"{{\n{commands}}} > {outputs}/{number}.out 2> {outputs}/{number}.err"
            may_fail = re.search(r"^error:", shown, re.MULTILINE)
            commands += " || true\n" if may_fail else "\n"
        script += commands
    return script


def end_background_jobs(shell):
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)


# The end-to-end test of `plugins new` runs that page's commands, which build a crate.
PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if page.name != "writing-a-plugin.md"]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run_and_print_what_it_shows(tmp_path, tmp_path_factory, request, page):
    addresses = {f"127.0.0.1:{port}": f"127.0.0.1:{free_port()}" for port in (8200, 8210, 8888)}
    if page.name == "kafka.md":
        broker = request.getfixturevalue("kafka")
        broker.create("trades", 1)
        broker.send("trades", [TRADE])
        addresses["127.0.0.1:9092"] = broker.address

    def moved(text):
        return re.sub("|".join(addresses), lambda found: addresses[found[0]], text)

    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for spec in tmp_path.glob("examples/*/spec.json"):
        spec.write_text(moved(spec.read_text()))
    (tmp_path / "target").symlink_to(ROOT / "target")
    outputs = tmp_path_factory.mktemp("outputs")
    script = moved(script_of(page, outputs)).replace(" serve &", f" serve --listen {free_port()} &")
    script = script.replace("--bind 127.0.0.1 8888", "--bind " + addresses["127.0.0.1:8888"].replace(":", " "))
    environment = os.environ | {"PATH": f"{HYDRANT.parent}:{os.environ['PATH']}"}
    shell = subprocess.Popen(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, process_group=0)
    try:
        assert shell.wait(120) == 0, [log.read_text() for log in sorted(outputs.glob("*.err"))]
    finally:
        request.addfinalizer(lambda: end_background_jobs(shell))
    for number, (_, shown) in enumerate(examples(page)):
        if shown:
            streams = [(outputs / f"{number}.{kind}").read_text() for kind in ("out", "err")]
            check_output(shown, *(text.replace(str(tmp_path), FOLDER) for text in streams))
    if page.name in ("kafka.md", "receiver.md"):
        query = [HYDRANT, "query", tmp_path / "hydrant-data/stockinfo"]
        wait_until("the trade is stored", lambda: b"ACME" in subprocess.run(query, capture_output=True).stdout)


def test_every_shown_output_follows_its_commands():
    for page in PAGES:
        checked = sum(bool(shown) for _, shown in examples(page))
        assert checked == page.read_text().count("```text output"), page.name


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
                assert anchor in anchors, f"{page.name}: {anchor}"
