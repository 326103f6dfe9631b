"""One run's page, for big, live and lost runs."""

import re

import pytest
import requests
from playwright.sync_api import expect

from tests.support.processes import start_app
from tests.ui.histories import BIG

# Two sub-agents at once. Each line of input adds 40 tool calls to the first, above the second's rows.
LIVE = """
    import opentelemetry_prism as prism
    with prism.agent("lead"):
        first, second = prism.agent("first").start(), prism.agent("second").start()
        for number in range(600):
            prism.tool(f"early-{number}").start(first).end()
            prism.tool(f"late-{number}").start(second).end()
        prism.model_call("gpt-4.1", "openai").start(second)
        while print(second.id, flush=True) or not input():
            for _ in range(40):
                prism.tool("more").start(first).end()
"""
KINDS = """
    import contextlib, opentelemetry_prism as prism
    with prism.workflow("<i>flow</i>"):
        with prism.guardrail("no_secrets", "input") as check:
            check.decide("block")
        with prism.delegate("helper"), prism.tool("erase") as tool:
            tool.block()
        with prism.node("optional") as node:
            node.skip()
        prism.tool("slow").start().cancel()
        with prism.node("draft"):
            with contextlib.suppress(OSError), prism.model_call("home-made", "ours", attempt=1):
                raise OSError
            with prism.model_call("home-made", "ours", attempt=2) as call:
                call.set_usage(1200, 34)
        with contextlib.suppress(TimeoutError), prism.tool("a_long_name_" * 5):
            raise TimeoutError
"""


@pytest.fixture(scope="module")
def big(serve):
    return address_of_run(serve(BIG))


def address_of_run(panel):
    return f"{panel.url}#view=runs&run={requests.get(panel.url + 'api/runs').json()['runs'][0]['run_id']}"


def spans(page):
    return page.locator(".spans > li")


def press(page, name):
    page.get_by_role("button", name=name).click()


def expect_chosen(page, text):
    """It is in view, and neither the tools nor the details cover it."""
    chosen = page.locator(".spans > [aria-current]")
    expect(chosen).to_contain_text(text)
    assert chosen.evaluate("""row => {
        const { left, width, top, bottom } = row.getBoundingClientRect();
        return [top + 2, bottom - 2].every(y => row.contains(document.elementFromPoint(left + width / 2, y)));
    }""")
    return chosen


@pytest.mark.parametrize("width", [1280, 390])
def test_the_slowest_step_and_each_error_are_one_click_away_and_have_an_address(page, big, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(big)
    press(page, "Slowest step")
    expect_chosen(page, re.compile("stall.*9s$"))
    assert spans(page).count() < 100
    page.reload()
    expect_chosen(page, "stall")
    expect(page.locator(".details")).to_contain_text("gen_ai.tool.namestall")

    press(page, "Go to each error")
    seen = set()
    for text in ("GaveUp", "DiskFull", "DiskFull"):
        expect_chosen(page, text)
        seen.add(page.url)
        press(page, "Next error")
    assert len(seen) == 3 and page.url in seen


def test_a_big_run_is_scrolled_searched_folded_zoomed_and_summed_by_step(page, big):
    page.goto(big)
    expect(page.locator(".waterfall")).to_have_attribute("aria-busy", "false")
    page.locator(".page").evaluate("page => page.scrollTo(0, page.scrollHeight)")
    expect(spans(page).last).to_be_in_viewport()
    expect(spans(page).last).to_contain_text("write")

    page.get_by_label("Find a span").fill("write diskfull")
    expect(spans(page)).to_contain_text(["batch", "item", "write", "item", "write"])
    expect(page.locator(".span-titles")).to_contain_text("2 of 3,001 spans")
    page.get_by_label("Find a span").fill("")
    press(page, "Fold all")
    expect(spans(page).nth(2)).to_contain_text("item2 folded")

    press(page, "Slowest step")
    bar = expect_chosen(page, "stall").locator(".span-track i")
    whole = page.locator(".span-scale").bounding_box()
    assert bar.bounding_box()["width"] == pytest.approx(whole["width"] * 9000 / 30_998, abs=2)
    press(page, "Zoom to it")
    assert bar.bounding_box()["width"] == pytest.approx(whole["width"], abs=2)
    page.mouse.move(whole["x"] + whole["width"] / 4, whole["y"] + 9)
    page.mouse.down()
    page.mouse.move(whole["x"] + whole["width"] * 3 / 4, whole["y"] + 9)
    page.mouse.up()
    expect(page.locator(".span-titles")).to_contain_text("4.5s from 21.5s")

    press(page, "Steps by time")
    steps = page.get_by_role("table", name="Steps by time").locator("tbody tr")
    expect(steps.locator("td:first-child")).to_have_text(
        ["node item", "tool write", "tool stall", "tool read"]
    )
    expect(steps.nth(1).locator("td")).to_have_text(["tool write", "", "20s", "20s", "20ms", "1,000", "2"])
    press(page, "tool stall")
    expect(spans(page)).to_contain_text(["batch", "item", "stall"])


def test_a_finished_run_is_fetched_once_and_copy_report_is_about_it(page, big, poll_twice):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(big)
    expect(page.locator(".waterfall")).to_have_attribute("aria-busy", "false")
    press(page, "Copy report")
    expect(page.get_by_role("status")).to_have_text("Report copied")
    report = page.evaluate("navigator.clipboard.readText()")
    assert (
        report.startswith("## Run `batch`: failed") and "`tool write`, in `node item`: `DiskFull`" in report
    )
    poll_twice()
    assert ["limit" in url for url in asked if "run=" in url and "api/" in url] == [True, False]


def test_the_rows_are_those_of_show_and_say_what_each_span_was(page, serve):
    panel = serve(KINDS)
    page.goto(address := address_of_run(panel))
    texts = [
        *("workflow <i>flow</i>", "guardrail no_secretsblock", "delegate to helper", "tool erase■blocked"),
        *("node optional»skipped", "tool slow\N{EN DASH}cancelled", "node draft1 retried call1,234"),
        *("model home-made✕OSError", "model home-madeattempt 21,234", "TimeoutError"),
    ]
    expect(spans(page)).to_contain_text(texts)
    shown = requests.get(f"{panel.url}api/runs/{address.rpartition('=')[2]}").json()["spans"]
    depths = spans(page).evaluate_all(
        "rows => rows.map(row => Number(row.style.getPropertyValue('--depth')))"
    )
    assert depths == [span["depth"] for span in shown]
    expect(page.locator(".notes")).to_contain_text("No price is known for home-made")

    page.set_viewport_size({"width": 390, "height": 800})
    cut = "names => names.filter(name => name.scrollWidth > name.clientWidth).map(name => name.textContent)"
    assert page.locator(".spans .clip").evaluate_all(cut) == ["a_long_name_" * 5]


def test_a_live_run_keeps_the_readers_place_and_is_lost_when_killed(page, serve, poll_twice):
    panel = serve()
    count = page.locator(".span-titles")

    def grow():
        print(file=app.stdin, flush=True)
        app.stdout.readline()
        poll_twice()

    with start_app(LIVE, OTEL_PRISM_DIR=panel.directory) as app:
        page.goto(f"{panel.url}#view=runs&run={app.stdout.readline().strip()}")
        expect_chosen(page, re.compile("agent second.*so far$"))
        expect(page.locator(".figures")).to_contain_text(re.compile(r"^Elapsed\S+ so far"))
        expect(page.locator(".notes")).to_have_text("1 call under way: tokens are known once a call ends.")
        with page.expect_response("**/outline?*seen=*") as unchanged:
            page.locator(".page").evaluate("page => page.scrollBy(0, 3000)")
            poll_twice()
        assert unchanged.value.json().keys() == {"version", "revision", "now_ms"}

        row = page.get_by_role("button", name="tool late-105")
        place = row.bounding_box()
        grow()
        expect(count).to_contain_text("1,244 spans")
        assert row.bounding_box() == place

        with page.expect_response("**/api/panel?to=*"):
            press(page, "Live")
        grow()
        expect(count).to_contain_text("1,244 spans")
        press(page, "Live")
        expect(count).to_contain_text("1,284 spans")
        app.kill()
    poll_twice()
    expect(page.locator(".figures")).to_contain_text("Tookat least")
    press(page, "Lost in")
    expect_chosen(page, re.compile(r"lost.*at least"))


def test_failed_attempts_are_named_and_each_view_tells_of_a_damaged_record(page, serve):
    panel = serve("""
        import opentelemetry_prism as prism

        with prism.workflow("flow"), prism.node("fetch") as node:
            node.span.add_event("prism.workflow.retry", {"prism.attempt": 1, "error.type": "httpx.ReadError"})
            for name in ("doomed", "whole"):
                with prism.tool(name):
                    pass
    """)
    (segment,) = panel.directory.rglob("*.seg")
    segment.write_bytes(segment.read_bytes().replace(b"doomed", b"broken"))
    (run,) = requests.get(f"{panel.url}api/runs").json()["runs"]
    for address in ("", "view=cost", "view=runs", f"view=runs&run={run['run_id']}"):
        page.goto("about:blank")
        page.goto(f"{panel.url}#{address}")
        expect(page.get_by_text("About 2 damaged records in the journal could not be read")).to_have_count(1)
    expect(spans(page)).to_contain_text(["node fetchafter 1 failed attempt: ReadError"])
