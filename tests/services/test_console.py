"""The console in Chromium."""

import csv
import json
import shlex
import shutil
from collections import Counter

import pytest
from playwright.sync_api import expect, sync_playwright

import shop
from hosts import Host, Server, duck, hydrant, numbered, numbered_spec
from processes import free_port
from senders import Partition

pytestmark = pytest.mark.console
BY_CITY = Counter(it["city"] for it in shop.orders())
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    shop.store(folder := tmp_path_factory.mktemp("data"))
    with Server(folder) as server:
        yield server


@pytest.fixture
def page(browser):
    """No test may raise an error in the page, break its policy, open a dialog or fetch from elsewhere."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda it: it.type == "error" and "Failed to load" not in it.text and faults.append(it.text))
        page.on("request", lambda it: "127.0.0.1:" not in it.url and faults.append(it.url))
        yield page
    assert faults == []


def cells(page, table):
    rows = page.get_by_role("region", name=table, exact=True).locator("tbody tr")
    return [row.locator("td").all_text_contents() for row in rows.all()]


def test_a_table_is_reached_and_read_by_keyboard(server, page):
    page.goto(server.url)
    expect(page.get_by_role("row", name="shop")).to_contain_text("3,000")
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Rolled up by hour, in segments by day in Europe/Berlin")).to_be_visible()
    assert ["tags", "dimension", "string, with lists"] in cells(page, "Columns")
    assert cells(page, "History")[0][2:4] == ["append by inline", "1,500"]
    expect(page.locator(".chart rect").first).to_be_visible()
    page.locator(".chart").focus()
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    # From six to twelve in Berlin.
    morning = sum(5 <= (it["time"] - shop.START) // 3_600_000 < 11 for it in shop.orders())
    expect(page.locator(".tooltip")).to_have_text(f"Mar 27, 2026 06:00orders{morning}")


def test_exploring_keeps_its_state_in_the_address_and_all_forms_give_its_rows(server, page):
    page.goto(f"{server.url}/#/tables/shop/explore")
    page.get_by_label("Split by").select_option("city")
    expect(page.get_by_text("city, the top 7 of 10")).to_be_visible()
    assert page.locator(".legend li").all_text_contents() == [city for city, _ in BY_CITY.most_common(7)]
    page.get_by_label("Chart", exact=True).select_option("bar")
    page.get_by_label("price_per_record", exact=True).check()
    page.get_by_label("Filter's test").select_option("is not")
    page.get_by_label("Filter's value").fill("Oslo")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.get_by_text("9 rows")).to_be_visible()
    counts = [[city, count] for city, count in BY_CITY.most_common() if city != "Oslo"]
    assert [row[:2] for row in cells(page, "Rows")] == [[city or "(null)", str(count)] for city, count in counts]

    forms = {}
    for form in ["JSON", "SQL", "Command"]:
        page.get_by_role("button", name=form, exact=True).click()
        forms[form] = page.locator("pre").text_content()
    by_command = map(json.loads, hydrant(*shlex.split(forms["Command"])[1:], "--json").splitlines())
    by_json = (it["event"] for it in server.ask(json.loads(forms["JSON"])))
    assert [[it["city"], it["orders"]] for it in by_command] == counts == [[it["city"], it["orders"]] for it in by_json]
    assert [list(row[:2]) for row in duck().execute(forms["SQL"]).fetchall()] == counts
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    exported = list(csv.reader(download.value.path().read_text().splitlines()))
    assert exported[0] == ["city", "orders", "price_per_record"] and len(exported) == 10
    assert f"'{shop.HOSTILE}" in [row[0] for row in exported]

    page.go_back()
    expect(page.get_by_text("10 rows")).to_be_visible()


def test_rejects_have_their_text_and_a_command(server, page):
    page.goto(f"{server.url}/#/tables/shop/rejects")
    expect(page.get_by_text("2 records could not be stored whole")).to_be_visible()
    assert cells(page, "Examples of bad-time")[0][2] == json.dumps({"time": shop.HOSTILE})
    expect(page.locator("pre").first).to_contain_text("hydrant replay")
    expect(page.locator(".chart rect")).to_have_count(2)


def test_empty_loading_and_failed_pages_say_so(server, page, tmp_path):
    page.goto(f"{server.url}/#/tables/shop/explore?where=city=Atlantis")
    expect(page.get_by_text("No rows match")).to_be_visible()
    page.goto(f"{server.url}/#/tables/shop/explore?split=cty")
    expect(page.get_by_role("alert")).to_contain_text('did you mean "city"?')
    page.goto(f"{server.url}/#/tables/%3Cb%3E")
    expect(page.get_by_role("alert")).to_contain_text('there is no table "<b>"')
    with Server(tmp_path) as empty:
        page.goto(empty.url)
        expect(page.get_by_text("No tables yet")).to_be_visible()
        shop.store(tmp_path)
        expect(page.get_by_role("link", name="shop")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.route("**/api/tables", lambda _: None)
    page.goto(server.url)
    expect(page.get_by_role("status")).to_have_text("Loading")
    page.unroute_all(behavior="ignoreErrors")


@pytest.mark.parametrize("path", ["", "tables/shop", "tables/shop/explore?split=city", "tables/shop/rejects"])
def test_a_page_fits_a_phone_and_follows_the_theme(server, page, path):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.url}/#/{path}")
    expect(page.locator(".chart svg" if path else "table").first).to_be_visible()
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_storms_batches_move_from_current_through_limbo_to_completed(page, tmp_path):
    port, console = free_port(), free_port()
    spec = numbered_spec({"type": "storm", "listen": f"127.0.0.1:{port}"}) | {"tuningConfig": {"commitPeriod": "PT1H"}}
    with Host(tmp_path, spec, "--serve", console, port=port) as host:
        sender = Partition([port])
        page.goto(f"http://127.0.0.1:{console}/#/tables/t")
        batches = page.locator(".card .statistics dd")
        sender.put(1, numbered(1))
        expect(batches).to_contain_text(["txid 1", "0 batches", "none"])
        sender.put(2, numbered(2))
        expect(batches).to_contain_text(["txid 2", "1 batch", "none"])
        host.stop()
        host.start()
        expect(batches).to_contain_text(["txid 2", "0 batches", "txid 1"])
