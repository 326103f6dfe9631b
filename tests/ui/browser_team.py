"""Health, workflows and large teams, each from real processes."""

import re
import time
from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.support.processes import otel_prism, run_app, start_app
from tests.support.receiver import Reply, wait_until
from tests.ui import teams
from tests.ui.browser_views import lane, rows

BOXES = "all => all.map(each => each.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def small(serve):
    return serve(teams.SMALL)


def headline(page):
    return page.locator("#health .headline")


def figure(page, name):
    return page.locator(".figures > div").filter(has=page.get_by_text(name, exact=True)).locator("dd")


def overlapping(parts):
    return [
        (a, b)
        for a, b in combinations(parts.evaluate_all(BOXES), 2)
        if a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    ]


def test_an_agent_that_hangs_is_stuck_and_once_killed_is_lost_everywhere(page, serve):
    panel = serve()
    with start_app(teams.HUNG, OTEL_PRISM_DIR=panel.directory) as app:
        app.stdout.readline()
        (segment,) = panel.directory.rglob("*.seg")
        size, hung_ms = segment.stat().st_size, time.time() * 1000
        page.goto(panel.url + "#window_ms=60000")
        expect(page.locator(".alert.critical")).to_contain_text(["worker has not answered You for 16m"])
        expect(headline(page)).to_have_text("Needs attention")
        wait_until(lambda: segment.stat().st_size > size)  # A sign of life.
        app.kill()
    expect(page.locator(".alert.critical")).to_have_text([re.compile("^Lost.*worker: 1 run lost")])
    expect(headline(page)).to_have_text("Needs attention")
    expect(page.locator("#health li")).to_have_text(["workerlost"])
    expect(page).to_have_title("1 alert · Prism")
    expect(lane(page, "worker").locator(".bar")).to_have_text(re.compile(r"^at least 16m\d\ds"))
    (run,) = page.request.get(panel.url + "api/timeline/window").json()["runs"]
    assert run["end_ms"] > hung_ms

    page.get_by_role("link", name="Who waits on whom").click()
    expect(page.get_by_role("img", name="You → worker: 1 request, 0 unanswered, 1 lost")).to_be_attached()
    expect(rows(page, "Pairs").locator("td")).to_have_text(["You", "worker", "1", "0", "0", "1", ""])
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(panel.url)
    page.get_by_role("button", name="Copy report").click()
    expect(page.get_by_role("status")).to_have_text("Report copied")
    assert "**Lost** `worker`: 1 run lost" in page.evaluate("navigator.clipboard.readText()")
    assert "worker: lost" in otel_prism("health", "--check", "--dir", panel.directory, status=1).stdout


def test_a_workflow_has_a_lane_tokens_and_a_health_row_and_can_run_away(page, serve):
    panel = serve(OTEL_PRISM_RUNAWAY_TURNS=5)
    with start_app(teams.LOOPING, OTEL_PRISM_DIR=panel.directory) as app:
        app.stdout.readline()
        page.goto(panel.url)
        expect(page.locator("#health li")).to_have_text(["refine (workflow)runaway"])
        expect(page.locator(".alert.critical")).to_contain_text("still going after 5 turns")
        expect(headline(page)).to_have_text("Needs attention")
        app.communicate("\n")
    expect(headline(page)).to_have_text("All well")
    expect(figure(page, "Tokens in")).to_have_text("500")
    lane(page, "refine (workflow)").locator(".bar[data-status=succeeded]").press("Enter")
    expect(page.locator(".run-title h2")).to_have_text("refine")


def test_the_headline_says_that_export_is_failing(page, serve, receiver):
    receiver.answer = lambda request: Reply(401)
    panel = serve(
        "import opentelemetry_prism as prism; prism.agent('a').start().end()",
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
        OTEL_METRICS_EXPORTER="none",
    )
    page.goto(panel.url)
    expect(headline(page)).to_have_text("Export is failing")
    expect(page.locator(".export-failing")).to_contain_text("401")


def test_a_young_wait_is_calm_and_comes_first_and_the_counts_agree(page, serve):
    panel = serve()
    with start_app(teams.CROWDED, OTEL_PRISM_DIR=panel.directory) as app:
        asked_ms = int(app.stdout.readline())
        page.goto(f"{panel.url}#view=waits&to={asked_ms + 5000}")
        expect(rows(page, "Open waits").first).to_have_text(re.compile("^leadclerkmessage.*5sjust asked$"))
        expect(page.locator("#health .pill:is(.warning, .critical):not(.headline)")).to_have_count(0)
        expect(page.get_by_text("10 of 31")).to_be_visible()
        expect(figure(page, "Unanswered")).to_have_text("3130 from you")
        expect(page.locator(".link text")).to_have_text(["30 open", "1 open"])
        page.get_by_role("link", name="Show more").click()
        expect(rows(page, "Open waits")).to_have_count(31)
        digest = page.request.get(panel.url + "api/timeline/digest").json()["markdown"]
        assert "Longest open wait: `lead` on `clerk`" in digest


def test_alerts_stay_live_on_an_earlier_range_whoever_else_looks(page, serve):
    panel = serve()
    page.goto(f"{panel.url}#to={panel.recorded_by_ms - 3_600_000}&window_ms=60000")
    expect(page.locator("#alerts")).to_contain_text("No open alerts")
    page.request.get(f"{panel.url}api/panel?to={panel.recorded_by_ms + 59_000}")
    failing = "for _ in range(3): prism.agent('a').start().end(OSError())"
    run_app(teams.program(failing), OTEL_PRISM_DIR=panel.directory)
    expect(page.locator(".alert.critical")).to_contain_text("a: 3 of 3 runs failed")
    expect(headline(page)).to_have_text("Needs attention now")


def test_concurrent_runs_are_all_drawn_or_counted_with_the_failure_on_top(page, small):
    page.goto(f"{small.url}#to={small.recorded_by_ms}")
    bars = lane(page, "parallel").locator(".bar")
    expect(bars).to_have_count(5)
    failed = lane(page, "parallel").locator(".bar[data-status=failed]")
    assert failed.bounding_box()["y"] == min(box["y"] for box in bars.evaluate_all(BOXES))
    page.get_by_role("link", name="+3").click()
    expect(bars).to_have_count(8)
    assert not overlapping(bars)


def test_a_label_stands_beside_the_name_and_the_maps_labels_keep_apart(page, small):
    page.goto(f"{small.url}#view=waits&to={small.recorded_by_ms}")
    expect(page.locator(".node").filter(has_text="Desk")).to_have_text(["north (Desk)", "south (Desk)"])
    expect(page.locator(".link.open rect")).to_have_count(9)
    assert not overlapping(page.locator(".link rect"))
    page.get_by_role("img", name="hub → north (Desk): 1 request, 0 unanswered").focus()
    expect(page.get_by_role("tooltip")).to_contain_text("Requests1Sent before the range1Answered1")


@pytest.mark.parametrize("part", [".bar[data-status=failed]", ".ruler .axis", ".ruler > span"])
def test_a_drag_from_a_bar_or_the_ruler_zooms(page, small, part):
    page.goto(f"{small.url}#to={small.recorded_by_ms}")
    box = page.locator(part).bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 250, box["y"] + 10, steps=3)
    page.mouse.up()
    expect(page).to_have_url(re.compile(r"#to=\d+&window_ms=\d{5,6}$"))


def test_sixty_agents_keep_their_failures_waits_and_pairs_in_reach(page, serve):
    panel = serve(teams.LARGE)
    page.set_viewport_size({"width": 800, "height": 800})
    page.goto(f"{panel.url}#to={panel.recorded_by_ms}")
    expect(page.locator(".alert").first).to_contain_text("agent-59: 33 of 33 runs failed")
    expect(lane(page, "agent-59").locator(".bar[data-status=failed]")).to_have_count(33)
    expect(lane(page, "agent-59")).to_be_in_viewport()
    expect(page.locator(".notes")).to_contain_text("1,000 of 5,000 runs are drawn")

    page.locator("#tabs a").filter(has_text="Who waits").click()
    expect(rows(page, "Open waits").first).to_be_in_viewport()
    expect(page.locator(".map")).to_have_count(0)
    expect(page.get_by_text(re.compile(r"^100 of 1,\d{3} pairs"))).to_be_attached()
    page.locator(".pairs th").get_by_text("Requests").click()
    expect(rows(page, "Pairs").first).to_contain_text("You")
    page.get_by_label("Neighbours of").select_option("agent:agent-59")
    expect(rows(page, "Pairs").filter(has_not_text="agent-59")).to_have_count(0)
    assert sum(map(int, rows(page, "Pairs").locator("td:nth-child(3)").all_inner_texts())) == 33

    page.locator("#health a").filter(has_text="agent-40").click()
    expect(lane(page, "agent-40")).to_be_in_viewport()
    expect(page.locator(".arrow.reply").first).to_be_attached()
