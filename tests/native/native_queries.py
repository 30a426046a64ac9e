"""Seeded native queries on the sample table. Each orders its rows fully, so that it has one right answer."""

import random
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sample import CODES, SHOPS, START, TAGS, Json

TEXTS: dict[str, list[Any]] = {"shop": SHOPS, "code": CODES, "tags": TAGS}
NUMBERS = ["size", "weight", "units", "revenue", "most", "orders"]
ZONES = ["UTC", "Europe/Berlin", "Asia/Kolkata", "America/Los_Angeles"]
ORDERINGS = ["lexicographic", "numeric", "alphanumeric", "strlen"]
VIRTUAL_COLUMNS = [
    {"type": "expression", "name": "v_long", "expression": "units * 2 + orders", "outputType": "LONG"},
    {"type": "expression", "name": "v_double", "expression": "revenue / 4", "outputType": "DOUBLE"},
    {"type": "expression", "name": "v_text", "expression": "concat(upper(shop), '-', code)", "outputType": "STRING"},
    {"type": "expression", "name": "v_hour", "expression": "timestamp_extract(__time, 'HOUR')", "outputType": "LONG"},
    {"type": "expression", "name": "v_chain", "expression": "v_long % 3", "outputType": "LONG"},
    {"type": "expression", "name": "v_each", "expression": "upper(tags)", "outputType": "STRING"},
    {"type": "mv-filtered", "name": "v_tags", "delegate": "tags", "values": ["new", "gift"]},
]


def access(name: str, kind: str = "fieldAccess") -> Json:
    return {"type": kind, "fieldName": name}


class Queries:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)

    def pick(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def maybe(self, chance: float, key: str, make: Callable[[], Any]) -> Json:
        return {key: make()} if self.rng.random() < chance else {}

    def query(self) -> Json:
        kinds = [self.timeseries, self.top_n, self.group_by] * 3 + [self.nested, self.scan, self.search, self.boundary]
        return self.rng.choice(kinds)()

    def interval(self) -> str:
        start = START + timedelta(minutes=self.rng.randrange(-600, 5800))
        return f"{start.isoformat()}/{(start + timedelta(minutes=self.pick(1, 45, 300, 2000, 6000))).isoformat()}"

    def granularity(self) -> Any:
        period = {"type": "period", "period": self.pick("P1D", "PT1H", "P1W", "P1M"), "timeZone": self.pick(*ZONES)}
        shifted = {"type": "period", "period": "PT5H", "origin": "2026-01-01T00:20:00Z"}
        duration = {"type": "duration", "duration": 7_000_000}
        return self.pick("all", "all", "all", "all", "day", "six_hour", "week", period, period, shifted, duration)

    def common(self, kind: str) -> Json:
        intervals = self.pick(["2026/2027"], ["2026/2027"], [self.interval()], [self.interval(), self.interval()])
        query = {"queryType": kind, "dataSource": "sales", "intervals": intervals, "granularity": self.granularity()}
        return query | {"virtualColumns": VIRTUAL_COLUMNS} | self.maybe(0.6, "filter", self.filter)

    def extraction(self) -> Json:
        lookup = {"type": "map", "map": {"Oslo": "NO", "Bergen": "NO", "new": "fresh", "404": "gone"}}
        return dict(
            self.pick(
                {"type": "upper"},
                {"type": "substring", "index": self.pick(0, 1, 3), "length": 2},
                {"type": "regex", "expr": "^(.e)", "replaceMissingValue": self.pick(True, False)},
                {"type": "stringFormat", "format": "[%s]"},
                {"type": "lookup", "lookup": lookup, "retainMissingValue": self.pick(True, False)},
                {"type": "cascade", "extractionFns": [{"type": "lower"}, {"type": "substring", "index": 1}]},
            )
        )

    def filter(self, depth: int = 0) -> Json:
        name = self.pick(*TEXTS)
        values, number = TEXTS[name], self.pick(*NUMBERS)
        leaves = [
            {"type": "selector", "dimension": name, "value": self.pick(*values)},
            {"type": "selector", "dimension": "size", "value": self.pick("10", "-5", None)},
            {"type": "selector", "dimension": "rate", "value": self.pick("1.1", "7")},
            {"type": "selector", "dimension": name, "value": "OSLO", "extractionFn": self.extraction()},
            {"type": "in", "dimension": name, "values": self.rng.sample(values, 3)},
            {"type": "bound", "dimension": name, "lower": "B", "upper": self.pick("new", "P"), "upperStrict": True},
            {"type": "bound", "dimension": self.pick("code", number), "lower": self.pick(2, 9), "ordering": "numeric"},
            {"type": "bound", "dimension": number, "upper": "5", "ordering": "numeric"}
            if self.rng.random() < 0.5
            else {"type": "bound", "dimension": name, "upper": "5"},
            {"type": "range", "column": number, "matchValueType": "DOUBLE", "upper": 9.5},
            {"type": "equals", "column": "size", "matchValueType": "LONG", "matchValue": 9},
            {"type": "null", "column": self.pick(name, number)},
            {"type": "like", "dimension": name, "pattern": self.pick("B%", "%e%", "_0")},
            {"type": "regex", "dimension": name, "pattern": self.pick("^[A-Z]", "[0-9]$", "l")},
            {"type": "search", "dimension": name, "query": {"type": "insensitive_contains", "value": "SL"}},
            {"type": "interval", "dimension": "__time", "intervals": [self.interval()]},
            {
                "type": "expression",
                "expression": self.pick("units > size", "strlen(shop) == 4", "strlen(tags) == 3", "v_hour < 12"),
            },
            {"type": "selector", "dimension": "v_tags", "value": "gift"},
        ]
        if depth == 2 or self.rng.random() < 0.6:
            return dict(self.rng.choice(leaves))
        if self.rng.random() < 0.3:
            return {"type": "not", "field": self.filter(depth + 1)}
        return {"type": self.pick("and", "or"), "fields": [self.filter(depth + 1), self.filter(depth + 1)]}

    def dimension(self, output: str) -> Json:
        def plain(name: str, **more: Any) -> Json:
            return {"type": "default", "dimension": name, "outputName": output} | more

        def extracted(name: str, function: Json) -> Json:
            return plain(name, type="extraction", extractionFn=function)

        text = self.pick(*TEXTS)
        listed = {"values": ["new", "bulk", "Oslo"], "isWhitelist": self.pick(True, False)}
        return dict(
            self.pick(
                *[plain(name) for name in TEXTS] * 2,
                plain(self.pick("size", "weight", "rate", "v_text", "v_tags", "v_each", "orders")),
                plain(self.pick("size", "v_hour", "v_chain", "code"), outputType="LONG"),
                plain(self.pick("weight", "size"), outputType="DOUBLE"),
                plain("rate", outputType="FLOAT"),
                extracted(text, self.extraction()),
                extracted("size", {"type": "bucket", "size": 5}),
                extracted("__time", {"type": "timeFormat", "format": "EEE HH", "timeZone": self.pick(*ZONES)}),
                {"type": "listFiltered", "delegate": plain("tags")} | listed,
                {"type": "regexFiltered", "delegate": plain("tags"), "pattern": ".*l."},
                {"type": "prefixFiltered", "delegate": plain("tags"), "prefix": "s"},
            )
        )

    def aggregator(self, name: str) -> Json:
        number = self.pick(*NUMBERS, "v_long", "v_double")
        reducer = self.pick("long", "double", "float") + self.pick("Sum", "Sum", "Min", "Max")
        aggregator: Json = {"name": name} | self.pick(
            *[{"type": reducer, "fieldName": number}] * 5,
            {"type": "count"},
            {"type": "doubleSum", "expression": "revenue * orders"},
            {"type": "doubleMean", "fieldName": number},
            {"type": self.pick("longFirst", "longLast"), "fieldName": "orders"},
            {"type": "doubleLast", "fieldName": "closing"},
            {"type": "HLLSketchMerge", "fieldName": "users", "round": True},
            {"type": "HLLSketchBuild", "fieldName": "shop", "round": True},
            {"type": "thetaSketch", "fieldName": "carts"},
        )
        if self.rng.random() < 0.2:
            return {"type": "filtered", "filter": self.filter(1), "aggregator": aggregator}
        return aggregator

    def measures(self) -> Json:
        """Always with `total` and `a`."""
        total = {"type": "longSum", "name": "total", "fieldName": "orders"}
        aggregations = [total, *(self.aggregator(name) for name in "abc"[: self.pick(1, 2, 3)])]
        operands = [access("total"), access("a", "finalizingFieldAccess")]
        constant = {"type": "constant", "value": 3}
        carts = {"type": "thetaSketch", "name": "all_carts", "fieldName": "carts"}
        some_carts = {"type": "filtered", "filter": self.filter(2), "aggregator": carts | {"name": "some_carts"}}
        both = [access("all_carts"), access("some_carts")]
        set_operation = {"type": "thetaSketchSetOp", "func": self.pick("UNION", "INTERSECT", "NOT"), "fields": both}
        waits = {"type": "KllDoublesSketch", "name": "all_waits", "fieldName": "waits", "k": 2000}
        users = {"type": "HLLSketchMerge", "name": "all_users", "fieldName": "users", "round": True}
        more, post_aggregator = self.pick(
            *[([], None)] * 3,
            ([], {"type": "arithmetic", "fn": self.pick("+", "-", "*", "/", "quotient"), "fields": operands}),
            ([], {"type": self.pick("doubleGreatest", "longLeast"), "fields": [*operands, constant]}),
            ([], {"type": "expression", "expression": "total * 2 + 1"}),
            ([carts, some_carts], {"type": "thetaSketchEstimate", "field": set_operation}),
            ([waits], {"type": "KllDoublesSketchToQuantile", "field": access("all_waits"), "fraction": 0.9}),
            ([waits], {"type": "KllDoublesSketchToRank", "field": access("all_waits"), "value": 1000.25}),
            ([waits], {"type": "KllDoublesSketchToCDF", "field": access("all_waits"), "splitPoints": [9.25, 900.25]}),
            ([users], {"type": "HLLSketchEstimate", "field": access("all_users"), "round": True}),
        )
        post_aggregations = [post_aggregator | {"name": "p"}] if post_aggregator else []
        return {"aggregations": aggregations + more, "postAggregations": post_aggregations}

    def timeseries(self) -> Json:
        context = {"skipEmptyBuckets": self.pick(True, False, False), "grandTotal": self.pick(True, False, False)}
        query = self.common("timeseries") | self.measures() | {"context": context}
        return query | {"descending": self.pick(True, False, False)} | self.maybe(0.2, "limit", lambda: 3)

    def top_n(self) -> Json:
        by_name = {"type": "dimension", "ordering": self.pick("lexicographic", "strlen")}
        metric = self.pick("total", "total", by_name, {"type": "inverted", "metric": self.pick("total", by_name)})
        own = {"dimension": self.dimension("d"), "metric": metric, "threshold": self.pick(1, 3, 100)}
        return self.common("topN") | self.measures() | own

    def having(self) -> Json:
        compared = {"type": self.pick("greaterThan", "lessThan", "equalTo"), "aggregation": "total", "value": 3}
        bound = {"type": "bound", "dimension": "total", "lower": "2", "ordering": "numeric"}
        other = self.pick({"type": "filter", "filter": bound}, {"type": "dimSelector", "dimension": "d", "value": "10"})
        either = {"type": self.pick("and", "or"), "havingSpecs": [compared, other]}
        return dict(self.pick(compared, other, either, {"type": "not", "havingSpec": compared}))

    def limit_spec(self, names: list[str]) -> Json:
        def column(name: str, order: str) -> Json:
            return {"dimension": name, "direction": self.pick("ascending", "descending"), "dimensionOrder": order}

        first = self.pick([], [column("total", "numeric")], [column(names[0], self.pick(*ORDERINGS))])
        columns = first + [column(name, "lexicographic") for name in names]
        return {"type": "default", "columns": columns, "limit": self.pick(2, 10, 1000), "offset": self.pick(0, 0, 2)}

    def group_by(self) -> Json:
        names = list("de"[: self.pick(0, 1, 1, 1, 2, 2)])
        query = self.common("groupBy") | self.measures() | {"dimensions": [self.dimension(name) for name in names]}
        if len(names) == 2 and self.rng.random() < 0.3:
            return query | {"subtotalsSpec": self.rng.sample([["d", "e"], ["d"], ["e"], []], 3)}
        if names:
            query |= self.maybe(0.3, "having", self.having) | self.maybe(
                0.5, "limitSpec", lambda: self.limit_spec(names)
            )
        return query

    def nested(self) -> Json:
        sums = [
            {"type": "longSum", "name": "total", "fieldName": "orders"},
            {"type": "doubleSum", "name": "sum", "fieldName": "revenue"},
            {"type": "HLLSketchMerge", "name": "sketch", "fieldName": "users"},
        ]
        inner = self.common("groupBy") | {
            "dimensions": [self.dimension("d"), self.dimension("e")],
            "aggregations": sums,
        }
        aggregations = [
            {"type": "count", "name": "groups"},
            {"type": self.pick("longMax", "longSum", "doubleMin"), "name": "a", "fieldName": self.pick("total", "sum")},
            {"type": "HLLSketchMerge", "name": "users", "fieldName": "sketch", "round": True},
        ]
        larger = {"type": "bound", "dimension": "total", "lower": "2", "ordering": "numeric"}
        return {
            "queryType": "groupBy",
            "dataSource": {"type": "query", "query": inner},
            "intervals": ["2000/3000"],
            "granularity": self.pick("all", "all", "day"),
            "dimensions": self.pick([], ["d"], ["total"]),
            "aggregations": aggregations,
        } | self.maybe(0.3, "filter", lambda: larger)

    def scan(self) -> Json:
        names = [*TEXTS, *NUMBERS, "rate", "v_long", "v_text", "v_double", "absent"]
        return self.common("scan") | {
            "granularity": "all",
            "columns": ["__time", *self.rng.sample(names, 4)],
            "resultFormat": self.pick("list", "compactedList"),
            "order": self.pick("ascending", "descending"),
            "limit": self.pick(1, 7),
            "offset": self.pick(0, 3),
        }

    def search(self) -> Json:
        contains = {"type": "contains", "value": self.pick("e", "O", "0"), "caseSensitive": self.pick(True, False)}
        return self.common("search") | {
            # Druid does not divide a segment here.
            "granularity": self.pick("all", "all", "day", "week"),
            "searchDimensions": self.rng.sample([*TEXTS], self.pick(1, 2)),
            "query": self.pick(
                contains, {"type": "fragment", "values": ["e", "r"]}, {"type": "regex", "pattern": "^.a"}
            ),
            "sort": {"type": self.pick("lexicographic", "strlen", "alphanumeric")},
            "limit": self.pick(2, 100),
        }

    def boundary(self) -> Json:
        query = {"queryType": "timeBoundary", "dataSource": "sales"}
        plain = {"type": "selector", "dimension": "shop", "value": self.pick(*SHOPS, "nowhere")}
        return (
            query
            | self.maybe(0.7, "filter", lambda: plain)
            | self.maybe(0.5, "bound", lambda: self.pick("minTime", "maxTime"))
        )
