"""The Go SDK, and Go's runtime inside the host."""

import json
import os
import shutil
import subprocess

import pytest

from connectors import build, passed_checks
from hosts import HYDRANT, Host, hydrant, numbered_spec

pytestmark = pytest.mark.languages


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    build("tests/fixtures/go", folder)
    build("templates/go-firehose", folder)
    return folder


def spooled(**config):
    return numbered_spec({"type": "spooled"} | config)


def test_a_new_project_runs_passes_the_kit_and_installs(tmp_path):
    project = tmp_path / "My Plugin"
    hydrant("plugins", "new", project, "--language", "go")

    def run(*arguments):
        environment = os.environ | {"XDG_DATA_HOME": str(tmp_path / "share")}
        return subprocess.check_output([HYDRANT, *arguments], cwd=project, env=environment, text=True)

    assert json.loads(run("run", "spec.json", "--json"))["processed"] == 3
    assert passed_checks(run("plugins", "test", ".", "--seed", "1")) >= {
        "exports",
        "kills",
        "trimmed-position",
        "wrong-password",
    }
    assert json.loads(run("plugins", "add", ".", "--json"))["types"] == ["my-plugin"]
    shutil.rmtree(project / "hydrant-sdk")
    assert json.loads(run("run", "spec.json", "--json"))["processed"] == 0


def test_the_spool_committers_reset_and_panics(tmp_path, plugins):
    def run(status, **config):
        with Host(tmp_path, spooled(**config), "--plugin-dir", plugins) as host:
            assert host.process.wait(60) == status, host.output()
        return host

    assert "crashed with the ids in the spool" in run(1, ids=[0, 1], fault="crash").output()
    assert "the plugin panicked: runtime error: invalid memory address" in run(1, fault="nil").output()
    assert "the plugin panicked in a committer" in run(1, fault="committer").output()
    assert 'stored up to "2"' in run(0, ids=[2]).output()
    assert "Add an id." in hydrant("reset", tmp_path / "t", "--yes", "--to", "3", "--plugin-dir", plugins)
    assert run(0).lost_and_repeated(4) == (0, 0)


def test_sigterm_drains_a_host_with_two_go_runtimes_of_which_one_is_busy(tmp_path, plugins):
    (tmp_path / "queue").mkdir()
    (tmp_path / "queue/0").write_text('{"time": "2024-05-06", "id": 2}')
    (tmp_path / "queue/count").write_text("1")
    jobs = [spooled(ids=[0, 1], fault="hold"), numbered_spec({"type": "template", "folder": "queue", "follow": True})]
    with Host(tmp_path, jobs, "--plugin-dir", plugins) as host:
        host.wait_for_records(1)
        host.wait_for_log("holding", times=10)
        host.stop()
        assert host.lost_and_repeated(3) == (0, 0)
