"""The commands that the docs show, and the release archive."""

import json
import os
import re
import shutil
import signal
import subprocess
import zipfile

import pytest

from hosts import HYDRANT, hydrant
from processes import ROOT, free_port, wait_until

pytestmark = pytest.mark.docs
TRADE = b'{"time": "2026-03-02T09:30:00Z", "symbol": "ACME", "price": 7.5}'


def commands(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


# The end-to-end test of `plugins new` runs that page's commands, which build a crate.
PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if page.name != "writing-a-plugin.md"]


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run(tmp_path, request, page):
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
    # .ci/run has built and tested by now.
    script = "cargo() { :; }\n" + moved(commands(page)).replace(" serve &", f" serve --listen {free_port()} &")
    environment = os.environ | {"PATH": f"{HYDRANT.parent}:{os.environ['PATH']}"}
    shell = subprocess.Popen(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, process_group=0)
    try:
        assert shell.wait(120) == 0
    finally:
        if re.search(r" &( +#.*)?\n", script):
            request.addfinalizer(lambda: os.killpg(shell.pid, signal.SIGKILL))
    if " &\n" in script and " serve " not in script:
        query = [HYDRANT, "query", tmp_path / "hydrant-data/stockinfo"]
        wait_until("the trade is stored", lambda: b"ACME" in subprocess.run(query, capture_output=True).stdout)


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
                assert anchor in anchors, f"{page.name}: {anchor}"


def test_the_archive_works_wherever_it_is_unpacked(tmp_path):
    archive, jar = subprocess.check_output([ROOT / "scripts/package", tmp_path], text=True).splitlines()[-2:]
    assert "hydrant/storm/HydrantTrident.class" in zipfile.ZipFile(jar).namelist()
    shutil.unpack_archive(archive, tmp_path / "some where")
    (top,) = (tmp_path / "some where").iterdir()
    for name in ["LICENSE", "registry.json", "completions/hydrant.bash", "man/man1/hydrant.1"]:
        assert (top / name).stat().st_size
    subprocess.run(["./hydrant", "run", "examples/trades/spec.json"], cwd=top, check=True)
    subprocess.run(["./hydrant", "plugins", "test", "examples/sqlite", "--only", "reads-back"], cwd=top, check=True)
    assert hydrant("query", top / "hydrant-data/trades", "--json")
    listing = json.loads(subprocess.check_output([top / "hydrant", "plugins", "list", "--json"], cwd=tmp_path))
    assert all(f"{top}/plugins/libhydrant_{name}.so" in json.dumps(listing) for name in ["kafka", "receiver", "storm"])
