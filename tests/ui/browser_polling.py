"""The page's clock stands still here, and moves only when a test moves it."""

import re
import time

import pytest
from playwright.sync_api import expect

# Counted in the page, since Playwright reports a request some time after it was made.
COUNT_REQUESTS = """{
    const real = fetch;
    window.asked = [];
    window.fetch = (url, options) => (asked.push(url), real(url, options));
}"""
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture(autouse=True)
def still_clock(page):
    page.clock.install(time=time.time())
    page.clock.pause_at(time.time() + 60)
    page.add_init_script(COUNT_REQUESTS)


@pytest.fixture
def loaded(page, rewrite):
    """`loaded(n)` waits until the page has drawn the nth reply."""
    replies = []

    def number(reply):
        replies.append(reply)
        reply["present"]["alerts"]["open"][0]["detail"] = f"reply {len(replies)}."

    rewrite("**/api/panel*", number)
    return lambda count: expect(page.locator("#alerts")).to_contain_text(f"reply {count}.")


def asked_after(page, milliseconds):
    before = page.evaluate("asked.length")
    page.clock.run_for(milliseconds)
    return page.evaluate("asked")[before:]


def test_it_backs_off_from_4_to_30_seconds_with_the_last_good_data_and_recovers(
    page, team, loaded, page_errors
):
    page.goto(team.url)
    loaded(1)
    bars = page.locator(".bar").count()

    def fail(route):
        route.fulfill(status=500, json={"error": f"failure {next(numbers)}"})

    numbers = iter(range(9))
    page.route("**/api/panel*", fail)
    assert asked_after(page, 1999) == []
    for number, seconds in enumerate([4, 8, 16, 30, 30]):
        assert asked_after(page, 1) == ["api/panel"]
        expect(page.get_by_role("alert")).to_have_text(re.compile(f"^failure {number}.*again in {seconds}s"))
        assert page.locator(".bar").count() == bars > 0
        assert asked_after(page, seconds * 1000 - 1) == []
    page.unroute("**/api/panel*", fail)
    page.clock.run_for(1)
    loaded(2)
    expect(page.locator("#problem")).to_be_empty()
    assert asked_after(page, 2000) == ["api/panel"]
    page_errors[:] = [error for error in page_errors if "500" not in error]


def test_only_one_request_is_ever_under_way(page, team):
    held = []
    page.route("**/api/panel", lambda route: held.append(route), times=1)
    page.goto(team.url)
    page.get_by_role("link", name="Runs").click()
    page.get_by_role("button", name="Copy report").click()
    page.clock.run_for(20_000)
    assert page.evaluate("asked") == ["api/panel"]
    held[0].continue_()
    expect(page.get_by_role("table", name="Runs")).to_be_visible()
    asked = [url.partition("?")[0] for url in page.evaluate("asked")]
    assert asked[:3] == ["api/panel", "api/timeline/digest", "api/runs"]


def test_a_background_tab_polls_slowly_for_its_title_and_refreshes_on_return(page, team, loaded, rewrite):
    page.add_init_script(f"({SET_HIDDEN})(true)")
    page.goto(team.url)
    loaded(1)
    page.evaluate(SET_HIDDEN, False)
    loaded(2)
    page.evaluate(SET_HIDDEN, True)
    page.clock.run_for(2000)
    loaded(3)
    expect(page).to_have_title(re.compile(r"^\d alerts"))
    rewrite("**/api/panel*", lambda reply: reply["present"]["alerts"].update(open=[]))
    assert asked_after(page, 29_999) == []
    assert asked_after(page, 1) == ["api/panel"]
    expect(page).to_have_title("Prism")


def test_a_reply_of_another_version_is_never_drawn(page, team, loaded, rewrite):
    def upgrade(reply):
        reply["version"] = 2
        reply["present"]["alerts"]["open"][0]["detail"] = "from the future"

    page.goto(team.url)
    loaded(1)
    rewrite("**/api/panel*", upgrade)
    page.clock.run_for(2000)
    expect(page.get_by_role("alert")).to_contain_text("Reload this page")
    loaded(1)


def test_a_refused_range_is_explained_and_not_retried(page, team, page_errors):
    with page.expect_response("**/api/panel*") as refusal:
        page.goto(team.url + "#window_ms=5")
    expect(page.get_by_role("alert")).to_contain_text(refusal.value.json()["error"])
    assert asked_after(page, 60_000) == []
    page.get_by_role("link", name="default range").click()
    expect(page.locator(".bar").first).to_be_visible()
    page_errors[:] = [error for error in page_errors if "400" not in error]


def test_a_missing_token_says_which_url_to_open(page, team, page_errors):
    page.route("**/api/panel", lambda route: route.fulfill(status=401, json={"error": "no token"}))
    page.goto(team.url)
    expect(page.get_by_role("alert")).to_contain_text("Open the URL that otel-prism ui printed")
    page_errors[:] = [error for error in page_errors if "401" not in error]


def test_a_poll_keeps_focus_scroll_position_and_tooltip(page, team, loaded):
    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto(team.url)
    loaded(1)
    bar = page.get_by_role("group", name="crasher").locator(".bar")
    bar.focus()
    page.locator(".page").evaluate("page => page.scrollTo(0, 90)")
    page.clock.run_for(2000)
    loaded(2)
    expect(bar).to_be_focused()
    expect(page.get_by_role("tooltip")).to_contain_text("crasher")
    expect(page.locator(".page")).to_have_js_property("scrollTop", 90)
