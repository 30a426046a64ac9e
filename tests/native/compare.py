"""Compares Hydrant's answers to seeded native queries with real Druid's, and prints where they differ.

DRUID is a program that is run as `DRUID --query QUERIES SPEC`. It ingests the spec with Druid, and prints a JSON list
of the answers to the list of queries, with an object for each that fails.
"""

import argparse
import json
import math
import re
import subprocess
import tempfile
import urllib.error
import urllib.request
from datetime import datetime
from pathlib import Path
from typing import Any

import sample
from native_queries import Queries
from sample import Json

HERE = Path(__file__).resolve().parent
HYDRANT = HERE.parents[1] / "target/release/hydrant"
RECORDED_CASES = 200
MAX_RECORDED_BYTES = 1500


def difference(got: Any, want: Any, path: str = "") -> str | None:
    if isinstance(want, dict) and isinstance(got, dict) and got.keys() == want.keys():
        return next(filter(None, (difference(got[key], want[key], f"{path}.{key}") for key in want)), None)
    if isinstance(want, list) and isinstance(got, list) and len(got) == len(want):
        pairs = enumerate(zip(got, want, strict=True))
        return next(filter(None, (difference(one, other, f"{path}[{at}]") for at, (one, other) in pairs)), None)
    if type(want) in (int, float) and type(got) in (int, float):
        is_same = math.isclose(got, want, rel_tol=1e-5, abs_tol=1e-9)
    elif path.endswith(".timestamp") and got and want:
        # Druid writes some of a topN's in UTC and others in the period's zone.
        is_same = datetime.fromisoformat(got) == datetime.fromisoformat(want)
    else:
        is_same = got == want
    return None if is_same else f"{path}: {str(got)[:100]} is not {str(want)[:100]}"


def essence(query: Json, answer: Any) -> Any:
    """A scan's batches follow Druid's segments."""
    is_scan = query["queryType"] == "scan" and isinstance(answer, list)
    return [event for batch in answer for event in batch["events"]] if is_scan else answer


def ask_hydrant(folder: Path, queries: list[Json]) -> list[Any]:
    def ask(url: str, query: Json) -> Any:
        try:
            return json.load(urllib.request.urlopen(f"{url}druid/v2", json.dumps(query).encode()))
        except urllib.error.HTTPError as error:
            return json.load(error)

    subprocess.run([HYDRANT, "run", "spec.json"], cwd=folder, check=True, capture_output=True)
    with subprocess.Popen([HYDRANT, "serve", "--listen", "0"], cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            (url,) = re.findall(r"http://\S+", server.stderr.readline())
            return [ask(url, query) for query in queries]
        finally:
            server.kill()


def without_unused_columns(query: Json) -> Json:
    text = json.dumps({key: value for key, value in query.items() if key != "virtualColumns"})
    text += "v_long" * ("v_chain" in text)
    return query | {"virtualColumns": [it for it in query.get("virtualColumns", []) if it["name"] in text]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("druid", metavar="DRUID", type=lambda it: Path(it).resolve())
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--record", action="store_true", help="keep some of Druid's answers for `cargo test`")
    arguments = parser.parse_args()
    queries = [Queries(seed).query() for seed in range(arguments.seeds)]
    files = {"sales.json": sample.records(), "spec.json": json.dumps(sample.SPEC, indent=2) + "\n"}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (files | {"queries.json": json.dumps(queries)}).items():
            Path(folder, name).write_text(text)
        theirs = subprocess.check_output([arguments.druid, "--query", "queries.json", "spec.json"], cwd=folder)
        answers = zip(queries, ask_hydrant(Path(folder), queries), json.loads(theirs), strict=True)
    cases, equal, failed = [], 0, 0
    for seed, (query, ours, druids) in enumerate(answers):
        ours, druids = essence(query, ours), essence(query, druids)
        if isinstance(druids, dict):
            failed += 1
        elif found := difference(ours, druids):
            print(f"{seed} {query['queryType']}{found}")
        else:
            equal += 1
            if druids and len(json.dumps(druids)) < MAX_RECORDED_BYTES:
                cases.append({"query": without_unused_columns(query), "answer": druids})
    print(f"{equal} are equal, {len(queries) - equal - failed} differ, and Druid fails on {failed}")
    if arguments.record:
        lines = (json.dumps(it, separators=(",", ":")) + "\n" for it in cases[:RECORDED_CASES])
        for name, text in (files | {"answers.jsonl": "".join(lines)}).items():
            (HERE / "recorded" / name).write_text(text)


if __name__ == "__main__":
    main()
