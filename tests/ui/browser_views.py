import re

import pytest
from playwright.sync_api import expect

from tests.support.processes import start_app

RESEARCHER = "researcher (Deep Researcher)"
TABS = ["Swimlanes", "Who waits on whom", "Utilization", "Runs"]


def lane(page, name):
    return page.get_by_role("group", name=name, exact=True)


def rows(page, name):
    return page.get_by_role("table", name=name).locator("tbody tr")


def test_swimlanes_show_runs_tools_rooms_and_arrows(page, team):
    page.goto(f"{team.url}#window_ms=60000&to={team.recorded_by_ms}")
    expect(lane(page, RESEARCHER).locator(".bar .tool")).to_have_count(1)
    expect(lane(page, "checker").locator(".bar .mark")).to_have_text(["✕"] * 3)
    expect(lane(page, "crasher").locator(".bar[data-status=lost] .mark")).to_have_text("?")
    expect(lane(page, "billing").locator(".bar")).to_have_count(0)
    expect(page.locator(".arrow.request.open")).to_have_count(1)
    expect(page.locator(".arrow.request.down").first).to_be_visible()
    expect(page.locator(".arrow.reply.up").first).to_be_visible()
    expect(page.locator(".notes")).to_contain_text("shorter than the range")
    outer, inner = (bar.bounding_box() for bar in lane(page, "launch").locator(".bar").all())
    assert inner["y"] >= outer["y"] + outer["height"]


def test_a_bar_has_a_tooltip_that_ends_in_the_model_and_opens_its_root_run(page, team):
    page.goto(team.url)
    bar = lane(page, RESEARCHER).locator(".bar")
    bar.hover(position={"x": 2, "y": 6})
    expect(page.get_by_role("tooltip")).to_have_text(
        re.compile(r"^researcher \(Deep Researcher.*search.*gpt-4\.1$")
    )
    bar.click(position={"x": 2, "y": 6})
    expect(page).to_have_url(re.compile(r"#view=runs&run=[\w-]+$"))
    expect(page.locator(".run-title h2")).to_have_text("planner")


def test_a_running_bar_reaches_the_edge_and_becomes_lost_when_its_process_is_killed(page, serve):
    panel = serve()
    program = """
        import opentelemetry_prism as prism
        with prism.agent("worker"):
            print("started", flush=True)
            input()
    """
    with start_app(program, OTEL_PRISM_DIR=panel.directory) as app:
        app.stdout.readline()
        page.goto(panel.url + "#window_ms=30000")
        bar, track = (page.locator(name).bounding_box() for name in (".bar[data-status=running]", ".overlay"))
        assert bar["x"] + bar["width"] == pytest.approx(track["x"] + track["width"], abs=4)
        app.kill()
    expect(page.locator(".bar")).to_have_attribute("data-status", "lost")


def test_a_thinned_window_says_so_and_draws_bands(page, team, rewrite):
    def thin(reply):
        reply["window"]["trace"].update(thinned=True, truncated=True, dropped=7, sampled=True, in_memory=True)
        reply["health"]["export"] = {"failing": True, "error": "HTTP 503"}
        for usage in reply["window"]["utilization"]:
            usage["profile"] = [0, 0.5, 1]

    rewrite("**/api/panel*", thin)
    page.goto(team.url)
    expect(lane(page, "planner").locator(".band i")).to_have_count(3)
    expect(page.locator(".notes li")).to_contain_text(["Thinned", "dropped 7 spans", "Sampled", "in memory"])
    expect(page.locator("#health")).to_contain_text("Export is failing: HTTP 503")


def test_the_map_and_the_open_waits_name_both_parties(page, team):
    page.goto(team.url + "#view=waits")
    expect(page.get_by_role("img", name="planner → billing: 1 request, 1 unanswered")).to_be_visible()
    expect(page.get_by_role("img", name="You → checker: 3 requests, 0 unanswered")).to_be_attached()
    expect(rows(page, "Open waits")).to_have_text(
        [re.compile("^plannerbillingmessage.*(just asked|waiting)$")]
    )


def test_utilization_splits_busy_time_and_leaves_out_what_is_unknown(page, team):
    page.goto(team.url + "#view=utilization")
    meter = rows(page, "Busy time").filter(has_text="Deep Researcher").get_by_role("img")
    expect(meter).to_have_accessible_name(re.compile(r"^Model \S+ · Tools \S+"))
    expect(rows(page, "Busy time").filter(has_text="billing")).to_have_count(0)
    expect(rows(page, "Work").filter(has_text="Deep Researcher")).to_contain_text("1,200 in · 300 out")
    checker = rows(page, "Work").filter(has_text="checker").locator("td")
    expect(checker).to_have_text(["checker", "3", "3", "", re.compile("^lookup .3$")])
    expect(rows(page, "Recent failures").filter(has_text="TimeoutError")).to_have_count(3)


@pytest.mark.parametrize("width", [1280, 800])
def test_switching_views_moves_nothing_and_keeps_health_and_alerts_in_view(page, team, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(team.url)
    expect(page.locator("#alerts")).to_contain_text("checker")
    frame = page.locator("#top, #top button, #health, #alerts, #tabs a, #view, footer")
    before = [part.bounding_box() for part in frame.all()]
    titles = ["Timeline", "Open waits", "Busy time", "whole journal", "are off"]
    for name, title in zip([*TABS, "Trajectories"], titles, strict=True):
        page.locator("#tabs").get_by_role("link", name=name).click()
        expect(page.locator("#view")).to_contain_text(title)
        page.locator(".page").evaluate("page => page.scrollTo(0, 9999)")
        assert [part.bounding_box() for part in frame.all()] == before
        for name in ("#health", "#alerts", ".live", ".range-text"):
            expect(page.locator(name)).to_be_in_viewport(ratio=1)
    expect(page.locator("#health li").filter(has_text="checker")).to_contain_text("errors")
    expect(page.locator("footer li")).to_contain_text(["read", "busy"])


def test_an_empty_journal_says_what_to_run(page, serve):
    page.goto(serve().url)
    for name in TABS:
        page.locator("#tabs").get_by_role("link", name=name).click()
        expect(page.locator("#tabs [aria-current]")).to_have_text(name)
        expect(page.get_by_text("otel-prism demo")).to_be_visible()


def test_calls_outside_agents_point_to_the_runs_view(page, serve):
    panel = serve("import opentelemetry_prism as p\nwith p.model_call('lone', provider='openai'): pass")
    page.goto(panel.url)
    page.get_by_role("link", name="Open the Runs view").click()
    expect(rows(page, "Runs")).to_contain_text(["lone"])


def test_hostile_names_stay_text_and_long_ones_are_clipped_with_a_tooltip(page, serve, rewrite):
    markup, long = "<img src=x onerror=alert(1)><b>bold</b>", "調査 " + "W" * 50
    panel = serve(f"""
        import opentelemetry_prism as prism
        with prism.agent("first", label={markup!r}, group={markup!r}), prism.tool({markup!r}):
            prism.message.request("first", {markup!r}, remote=True)
        with prism.agent("second", label={long!r}): pass
    """)

    # The server cleans names, but the page must not depend on that.
    def undo_cleaning(reply):
        next(lane for lane in reply["window"]["lanes"] if lane["name"] == "first")["label"] = markup
        reply["present"]["alerts"]["open"][0]["detail"] = markup

    rewrite("**/api/panel*", undo_cleaning)
    page.set_viewport_size({"width": 800, "height": 800})
    page.goto(panel.url)
    for name in TABS:
        page.locator("#tabs").get_by_role("link", name=name).click()
        expect(page.locator("#tabs [aria-current]")).to_have_text(name)
        expect(page.locator("#view")).to_contain_text("first" if name == "Runs" else markup)
        expect(page.locator("b, img[src=x]")).to_have_count(0)
        assert page.evaluate("[...document.querySelectorAll('html, .page')].every(e => e.scrollWidth <= 800)")
    page.get_by_role("link", name="Swimlanes").click()
    name = lane(page, f"second ({long})").locator(".lane-name .clip")
    assert name.evaluate("name => name.scrollWidth > name.clientWidth")
    name.hover()
    expect(page.get_by_role("tooltip")).to_have_text(f"second ({long})")
