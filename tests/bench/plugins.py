"""What the SDK, the ABI and the embedded topology cost."""

import json
from pathlib import Path

import data
from measure import RELEASE, Settings, ingest, require, side_by_side, spec
from race import JOBS


def next_row(settings: Settings) -> str:
    """A plugin that serves lines from memory, one `next_row` at a time, against the same lines in a file."""
    day, repeated = settings.folder / "day.jsonl", settings.folder / "repeated.jsonl"
    times = max(1, round(settings.megabytes * 1e6 / len(data.edits())))
    day.write_bytes(data.edits())
    with repeated.open("wb") as file:
        file.writelines([data.edits()] * times)
    registry = settings.folder / "registry.json"
    registry.write_text(json.dumps({"types": {"replay": {"library": str(RELEASE / "examples/libreplay.so")}}}))
    served = spec(JOBS["rollup"].schema(), {"type": "replay", "file": str(day), "times": times}, replaces=True)
    plugin, local = side_by_side(
        settings.runs,
        lambda: ingest(settings, served, "--registry", registry),
        lambda: ingest(settings, JOBS["rollup"].from_files(repeated)),
    )
    repeated.unlink()
    require(plugin.output == local.output, "the totals differ")
    rows = json.loads(plugin.output)["n"]
    return f"{local.seconds / plugin.seconds:.0%} of local. {rows / plugin.seconds / 1e6:.2f} million rows/s"


def fix(settings: Settings) -> str:
    """The trades example on its own logs, repeated."""
    job = json.loads(Path("examples/trades/spec.json").read_text())
    logs = [Path(path).read_bytes() for path in job["ioConfig"]["firehose"]["spout"]["paths"]]
    times = max(1, round(settings.megabytes * 1e6 / sum(map(len, logs))))
    paths = [settings.folder / f"{index}.fix" for index in range(len(logs))]
    for path, log in zip(paths, logs, strict=True):
        with path.open("wb") as file:
            file.writelines([log] * times)
    job["dataSchema"]["dataSource"] = "t"
    job["ioConfig"]["firehose"]["spout"] = {"type": "files", "paths": list(map(str, paths))}
    (cost,) = side_by_side(settings.runs, lambda: ingest(settings, job))
    for path in paths:
        path.unlink()
    require(json.loads(cost.output)["orders"] == times * b"".join(logs).count(b"\x0135=8\x01"), "orders are missing")
    messages = times * b"".join(logs).count(b"\n")
    return f"{messages / cost.seconds / 1e6:.2f} million messages/s, {cost.megabytes:.0f} MB"
