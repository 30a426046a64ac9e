"""Apache DataSketches' own library and Spark read the stored sketches."""

import json
import re
import subprocess

import datasketches
import pytest

from hosts import duck, hydrant, numbered_spec
from processes import ROOT

pytestmark = pytest.mark.sketches
USERS = 50_000
METRICS = {"users": "HLLSketchBuild", "visitors": "thetaSketch", "latency": "KllDoublesSketch"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Ids 0 to 16 have 1 to 65,536 records, so that each form of each image occurs."""
    folder = tmp_path_factory.mktemp("sketches")
    spec = numbered_spec({"type": "local", "files": [str(folder / "in.json")]})
    spec["dataSchema"]["metricsSpec"] = [
        {"type": kind, "name": name, "fieldName": "ms" if name == "latency" else "user"}
        for name, kind in METRICS.items()
    ]
    spec["dataSchema"]["metricsSpec"][0]["stringEncoding"] = "utf8"
    records = (
        {"time": 1714979289000, "id": number.bit_length() - 1, "user": f"é{number % USERS}", "ms": number % 1000}
        for number in range(1, 1 << 17)
    )
    (folder / "in.json").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "spec.json").write_text(json.dumps(spec))
    hydrant("run", folder / "spec.json", "--data-dir", folder)
    return folder / "t"


def test_a_union_with_the_librarys_own_sketches_counts_nobody_twice(table):
    hll, theta, kll = datasketches.hll_union(12), datasketches.theta_union(14), datasketches.kll_doubles_sketch(200)
    for images in duck().execute(f"select {', '.join(METRICS)} from delta_scan('{table}')").fetchall():
        hll.update(datasketches.hll_sketch.deserialize(images[0]))
        theta.update(datasketches.compact_theta_sketch.deserialize(images[1]))
        kll.merge(datasketches.kll_doubles_sketch.deserialize(images[2]))
    own = datasketches.update_theta_sketch(14)
    for user in range(USERS):
        hll.update(f"é{user}")
        own.update(f"é{user}")
    theta.update(own)
    shown = json.loads(hydrant("query", table, "--group-by=", "--quantile", "p95=latency:0.95", "--json"))
    assert [hll.get_estimate(), shown["users"]] == pytest.approx([USERS] * 2, rel=0.05)
    assert round(theta.get_result().get_estimate()) == shown["visitors"] == pytest.approx(USERS, rel=0.025)
    assert kll.n == shown["latency"] == (1 << 17) - 1
    assert [kll.get_quantile(0.95), shown["p95"]] == pytest.approx([950] * 2, abs=25)


@pytest.mark.long
def test_the_manuals_sql_runs_on_spark(table):
    (statement,) = re.findall(r"```sql\n-- Spark\n(.*?);\n```", (ROOT / "docs/sketches.md").read_text(), re.DOTALL)
    files = duck().execute(f"select distinct filename from delta_scan('{table}', filename = true)").fetchall()
    command = [ROOT / "tests/python", "engines", ROOT / "tests/engines/in_spark.py", statement, "--files"]
    command += [file for (file,) in files]
    users, visitors, p95 = json.loads(subprocess.check_output(command, cwd=table.parent).splitlines()[-1])
    assert [users, visitors] == pytest.approx([USERS] * 2, rel=0.05)
    assert p95 == pytest.approx(950, abs=25)
