"""Input formats: each has its part of the spec, and writes records as the bytes of a file."""

import json
from dataclasses import dataclass
from random import Random
from typing import Any

from records import Columns, alternatives

Json = dict[str, Any]

# A lone surrogate stands for a byte that is not UTF-8.
BAD_JSON = alternatives("""
    {"ts": ; {"a":"b" ; {"a":NaN} ; {"a":01} ; {"a":"\\q"} ; {a:1} ; {"a":1,} ; 42 ; null ; {} ; not json ; {"a":1} x
    {"a":"\udcff"} ; {"a":"\t"} ; {"unread":[1,}} ; {"unread":tru} ; {"n":1}{"n":2}
""") + ["", "  "]
BAD_ROWS = ["", " ", ",,,", "short", '"unclosed,1', 'a"b,c', "\udcff,1", ",;\t|x" * 30]
FLATTENED = {
    "root": ["a", "n", "tags", "obj"],
    "jq": [".obj.k", ".obj.l[0]", '.obj["b c"]', ".tags", ".nums[-1]", ".mixed.k"],
    "path": alternatives("""
        $.obj.k ; $.obj.v ; $.obj.o.k ; $.obj.o ; $['obj']['b c'] ; $.tags[0] ; $.tags[-1] ; $.tags[*] ; $.nums[0:2]
        $..k ; $.obj.* ; $.obj.l[?(@.v > 1)].k ; $.obj.l[*].v ; $.tags.length() ; $.obj.size() ; $.nums.min()
        $.nums.max() ; $.nums.sum() ; $.nums.avg() ; $.mixed[0] ; $.a ; $.nothing.k
    """),
}
TREES = [["obj", "k"], ["obj", "o", "v"], ["a"], ["mixed", "v"]]


def cell_text(value: str | None, list_separator: str, decimal_separator: str) -> str:
    if value is None or value == "null":
        return ""
    if value[0] == '"':
        return str(json.loads(value)).replace("\ud83d", "?") if "\\" in value else value[1:-1]
    if value[0] == "[":
        return list_separator.join(str(item) for item in json.loads(value))
    return value.replace(".", decimal_separator)


def quoted(text: str, separator: str) -> str:
    if separator in text or '"' in text or "\n" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


@dataclass
class Layout:
    spec: Json
    style: str
    separator: str = ","
    line_end: str = "\n"
    codec: str = "utf-8"
    bom: bool = False

    def flattened(self) -> list[str]:
        return [field["name"] for field in self.spec.get("flattenSpec", {}).get("fields", [])]

    def can_grow(self) -> bool:
        return self.style not in ("array", "pretty array")

    def text(self, random: Random, columns: Columns, *, is_start: bool = True) -> str:
        is_json = self.spec["type"] == "json"
        lines = self.objects(random, columns) if is_json else self.rows(columns)
        if self.style == "array":
            return "[" + random.choice([",", ",\n"]).join(lines) + "]\n"
        if self.style == "pretty array":
            return "[\n" + ",\n".join(lines) + "\n]\n"
        for _ in range(random.choice([0, 0, 1, 5])):
            lines.insert(random.randint(1, len(lines)), random.choice(BAD_JSON if is_json else BAD_ROWS))
        if is_start and not is_json:
            lines = self.heading(random, columns, lines)
        return self.line_end.join(lines) + self.line_end

    def encode(self, text: str, *, is_start: bool = True) -> bytes:
        text = "\ufeff" + text if self.bom and is_start else text
        return text.encode(self.codec, "surrogateescape" if self.codec == "utf-8" else "replace")

    def objects(self, random: Random, columns: Columns) -> list[str]:
        colon, comma, start, end = random.choice([(":", ",", "{", "}"), (": ", ", ", "{", "}")])
        if self.style.startswith("pretty"):
            colon, comma, start, end = ": ", ",\n  ", "{\n  ", "\n}"
        members = [[value and f'"{name}"{colon}{value}' for value in column] for name, column in columns.items()]
        rows: list[Any] = list(zip(*members, strict=True))
        for _ in range(min(int(len(rows) * random.choice([0, 0, 0.01, 0.3])), 300)):
            index = random.randrange(len(rows))
            extras = [random.choice(random.choice(rows)), '"\\u0061":"b"', f'"extra{index % 4}":{index % 3}', '"":1']
            row = [*rows[index], random.choice([None, *extras])]
            random.shuffle(row)
            rows[index] = row
        return [start + comma.join(filter(None, row)) + end for row in rows]

    def rows(self, columns: Columns) -> list[str]:
        separators = self.spec.get("listDelimiter", "\x01"), self.spec.get("decimalSeparator", ".")
        cells = []
        for column in columns.values():
            texts = {value: cell_text(value, *separators) for value in set(column)}
            if self.style == "quoted":
                texts = {value: quoted(text, self.separator) for value, text in texts.items()} | {'""': '""'}
            cells.append([texts[value] for value in column])
        return [self.separator.join(row) for row in zip(*cells, strict=True)]

    def heading(self, random: Random, columns: Columns, lines: list[str]) -> list[str]:
        skipped = ["skipped"] * int(self.spec.get("skipHeaderRows", 0))
        if not self.spec.get("findColumnsFromHeader"):
            return skipped + lines
        header = self.separator.join(columns)
        if random.random() < 0.1:
            header = self.separator.join(f" {name.upper()}" for name in columns)
        if random.random() < 0.15:
            lines.insert(random.randrange(len(lines)), header)
        titles = random.choice([[], [], [], ["Monthly report", ""]])
        return [*skipped, *titles, header, *lines]


def make_flatten_spec(random: Random) -> Json:
    fields: list[Json] = []
    for index in range(random.randint(1, 4)):
        kind = random.choice(["root", "jq", "tree", "path", "path", "path"])
        way = {"nodes": random.choice(TREES)} if kind == "tree" else {"expr": random.choice(FLATTENED[kind])}
        fields.append({"type": kind, "name": "a" if index == 3 else f"flat{index}", **way})
    return {"useFieldDiscovery": random.random() < 0.7, "fields": fields}


def make_cell_layout(random: Random, kind: str, names: list[str]) -> Layout:
    spec: Json = {"type": kind, "tryParseNumbers": random.random() < 0.5}
    if random.random() < 0.6:
        spec["listDelimiter"] = random.choice(["^", "~~"])
    if kind == "regex":
        spec["pattern"] = "#".join(random.choice(["([^#]*)", "([^#]+)?", "(.*?)"]) for _ in names)
        return Layout(spec | {"columns": names[: random.choice([-1, len(names)])]}, "plain", "#")
    separator = random.choice([",", ",", ";", "|"] if kind == "csv" else ["\t", "\t", "|", "::"])
    if separator == "::" or random.random() < 0.5:
        spec["delimiter"] = separator
    if random.random() < 0.2:
        spec["decimalSeparator"] = random.choice(",,.")
    if random.random() < 0.15:
        spec["skipHeaderRows"] = random.randint(1, 2)
    spec |= {"findColumnsFromHeader": True} if random.random() < 0.65 else {"columns": names}
    return Layout(spec, "quoted" if kind == "csv" or random.random() < 0.5 else "plain", separator)


def make_layout(random: Random, names: list[str], *, is_file: bool) -> Layout:
    kind = random.choices(["json", "csv", "tsv", "regex"], [60, 23, 11, 6])[0]
    if kind == "json":
        style = random.choices(["lines", "array", "pretty", "pretty array"], [12, 1, 1, 1])[0]
        layout = Layout({"type": kind}, style)
        if random.random() < 0.35:
            layout.spec["flattenSpec"] = make_flatten_spec(random)
    else:
        layout = make_cell_layout(random, kind, names)
    layout.line_end = random.choices(["\n", "\r\n", "\r", "\r\r\n"], [20, 5, 1, 1])[0]
    if is_file:
        layout.codec = random.choices(["utf-8", "windows-1252", "shift_jis", "utf-16le", "utf-16be"], [40, 3, 1, 1, 1])[
            0
        ]
        layout.bom = layout.codec.startswith("utf-16") or (layout.codec == "utf-8" and random.random() < 0.1)
        if not layout.codec.startswith("utf") and random.random() < 0.85:
            layout.spec["encoding"] = layout.codec
    return layout
