"""Druid's real clients ask `hydrant serve`, and the three forms of a question give one answer."""

import json
import random
import subprocess
from collections import Counter

import pytest
from pydruid.client import PyDruid
from pydruid.utils import aggregators, filters, having, postaggregator

import shop
from hosts import Server, duck, hydrant
from processes import ROOT

pytestmark = pytest.mark.clients
ORDERS = shop.orders()
BY_CITY = Counter(it["city"] for it in ORDERS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    shop.store(folder)
    shop.store(folder, "plain", has_sketch=False)
    with Server(folder) as server:
        yield server


def test_pydruid(server, tmp_path):
    client = PyDruid(server.url, "druid/v2")
    common = {"datasource": "shop", "intervals": "2026-03-01/p2m", "granularity": "all"}
    sums = {"n": aggregators.longsum("orders"), "sum": aggregators.doublesum("price_sum")}
    mean = {"mean": postaggregator.Field("sum") / postaggregator.Field("n")}
    in_oslo = filters.Dimension("city") == "Oslo"
    (total,) = client.timeseries(**common, aggregations=sums, post_aggregations=mean, filter=in_oslo).result
    prices = [it["price"] or 0 for it in ORDERS if it["city"] == "Oslo"]
    assert total["result"] == {"n": len(prices), "sum": sum(prices), "mean": sum(prices) / len(prices)}

    (top,) = client.topn(**common, aggregations=sums, dimension="city", metric="n", threshold=3).result
    assert [(it["city"], it["n"]) for it in top["result"]] == BY_CITY.most_common(3)

    larger = having.Aggregation("n") > 400
    client.groupby(**common, aggregations=sums, dimensions=["city"], having=larger).export_tsv(tmp_path / "out.tsv")
    assert len((tmp_path / "out.tsv").read_text().splitlines()) == 1 + sum(it > 400 for it in BY_CITY.values())

    assert client.time_boundary(datasource="shop").result[0]["result"]["minTime"] == "2026-03-27T00:00:00.000Z"
    assert len(client.scan(**common, columns=["city"], limit=5).result[0]["events"]) == 5
    assert client.segment_metadata(datasource="shop").result[0]["columns"]["tags"]["hasMultipleValues"]
    with pytest.raises(OSError, match="javascript"):
        client.timeseries(**common, aggregations={"n": aggregators.javascript(["size"], "f", "g", "h")})


def test_plywood(server):
    script = ROOT / "tests/services/plywood/ask.js"
    answers = json.loads(subprocess.check_output(["node", script, f"127.0.0.1:{server.port}"], timeout=120))
    assert answers["sources"] == ["plain", "shop"]
    assert (
        answers["types"] | {"__time": "TIME", "city": "STRING", "tags": "SET/STRING", "size": "NUMBER"}
        == answers["types"]
    )
    assert (answers["total"], round(answers["users"])) == (len(ORDERS), pytest.approx(200, abs=2))
    assert [(it["city"], it["n"]) for it in answers["top"]] == BY_CITY.most_common(2)
    # The last two hours in UTC are of the next day in Berlin.
    assert len(answers["days"]) == 6 and sum(it["n"] for it in answers["days"]) == len(ORDERS)
    grid = Counter(
        (str(it["city"]).upper(), it["size"]) for it in ORDERS if it["city"] in ("Oslo", "Bern") and it["size"]
    )
    assert {(it["city"], it["size"]): it["n"] for it in answers["grid"]} == grid
    assert answers["busiest"] == max(Counter(it["time"] // 3_600_000 for it in ORDERS).values())
    assert [it["city"] for it in answers["raw"]] == ["Lima"] * 3


def question(rng):
    conditions = [
        "city!=Oslo",
        "city is null",
        "city>L",
        "size<10",
        "size>=2",
        "size is not null",
        f"city={shop.HOSTILE}",
    ]
    conditions += ["tags=new", "tags!=sale", "tags is null", "tags<h", "size=2"]
    return [
        f"--group-by={','.join(rng.sample(['city', 'tags', 'size'], rng.randrange(3)))}",
        "--each-value",
        f"--granularity={rng.choice(['all', 'day', 'week', 'auto'])}",
        f"--time-zone={rng.choice(['UTC', shop.ZONE, '-03:00'])}",
        f"--metrics={rng.choice(['', 'orders', 'closing,dearest'])}",
        "--ratio=mean=price_sum/orders",
        *(f"--where={it}" for it in rng.sample(conditions, rng.randrange(3))),
        *rng.choice([[], ["--interval=2026-03-29"]]),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_a_question_its_sql_and_its_native_query_agree(server, seed):
    command = ["query", server.log.parent / "plain", *question(random.Random(seed))]
    rows = list(map(json.loads, hydrant(*command, "--json").splitlines()))
    own = [[value for name, value in row.items() if name != "__time"] for row in rows]
    timeless = "columns(lambda name: name != '__time')"
    sql = hydrant(*command, "--sql").rstrip(";\n")
    assert own == [list(row) for row in duck().execute(f"select {timeless} from ({sql})").fetchall()]

    events = server.ask(json.loads(hydrant(*command, "--native")))
    if rows:
        native = [{name: (it["event"] | {"__time": it["timestamp"]})[name] for name in rows[0]} for it in events]
        assert sorted(native, key=json.dumps) == sorted(rows, key=json.dumps)
    else:
        assert all(it["event"]["mean"] is None for it in events)
