"""Reads a table's log, live Parquet files and rejects, without Hydrant."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from layouts import Json


@dataclass
class Column:
    name: str
    role: str
    # The column that it helps, or else itself.
    owner: str

    @property
    def is_key(self) -> bool:
        return self.name == "__time" or self.role.endswith("dimension") or self.role == "values"

    @property
    def is_float_sum(self) -> bool:
        return self.role in ("floatSum metric", "doubleSum metric")


@dataclass
class Table:
    fields: list[Json] = field(default_factory=list)
    properties: Json = field(default_factory=dict)
    # The `add` action of each live file, and its rows.
    files: list[Json] = field(default_factory=list)
    parts: list[Any] = field(default_factory=list)
    rejects: list[Json] = field(default_factory=list)

    @property
    def columns(self) -> list[Column]:
        return [
            Column(it["name"], it["metadata"]["hydrant.role"], it["metadata"].get("hydrant.helps", it["name"]))
            for it in self.fields
        ]

    @property
    def row_count(self) -> int:
        return sum(part.num_rows for part in self.parts)

    @property
    def rolls_up(self) -> bool:
        return bool(json.loads(self.properties["hydrant.definition"])["rollup"])

    def whole(self, names: list[str]) -> Any:
        """One Arrow table. A column that a file lacks is null there."""
        joined = pa.concat_tables(self.parts, promote_options="default")
        return pa.table(
            {name: joined[name] if name in joined.schema.names else pa.nulls(len(joined)) for name in names}
        )

    def rows(self, names: list[str]) -> list[tuple[Any, ...]]:
        if not self.parts:
            return []
        return list(zip(*(column.to_pylist() for column in self.whole(names).columns), strict=True))

    def physical_types(self) -> set[str]:
        return {f"{it.name}: {it.type}" for part in self.parts for it in part.schema}

    def is_sorted_by_time(self) -> bool:
        return all(times == sorted(times) for times in (part["__time"].to_pylist() for part in self.parts))


def read_part(path: Path) -> Any:
    part = pq.ParquetFile(path).read(use_threads=False)
    # As microseconds, which are cheaper than Python's times.
    times = part["__time"]
    if times.type != pa.timestamp("us", "UTC"):
        raise ValueError(f"__time is a {times.type}")
    return part.set_column(part.schema.get_field_index("__time"), "__time", times.cast(pa.int64()))


def read_rejects(folder: Path) -> list[Json]:
    rejects = []
    for path in sorted(folder.glob("*.jsonl*")):
        header = None
        for line in pa.input_stream(path).read().splitlines():
            reject = json.loads(line)
            # Only some builds write these.
            for key in ("id", "time", "source", "side", "isJson"):
                reject.pop(key, None)
            if reject.pop("sameHeader", None):
                reject["header"] = header
            header = reject.get("header", header)
            rejects.append(reject)
    return rejects


def read_table(folder: Path) -> Table:
    table = Table(rejects=read_rejects(folder / "_hydrant" / "rejects"))
    live = {}
    for commit in sorted(folder.glob("_delta_log/*.json")):
        for action in map(json.loads, commit.read_bytes().splitlines()):
            if "metaData" in action:
                table.fields = json.loads(action["metaData"]["schemaString"])["fields"]
                table.properties = action["metaData"]["configuration"]
            elif "add" in action:
                live[action["add"]["path"]] = action["add"]
            elif "remove" in action:
                del live[action["remove"]["path"]]
    table.files = list(live.values())
    table.parts = [read_part(folder / name) for name in live]
    return table
