import re

import pytest
from playwright.sync_api import expect

from opentelemetry_prism.backports import parse_datetime
from opentelemetry_prism.timeline.wording import format_duration


def test_the_keyboard_reaches_views_and_runs(page, team):
    page.goto(team.url)
    expect(page.locator(".bar").first).to_be_visible()
    page.get_by_role("link", name="Trajectories").focus()
    page.keyboard.press("Tab")
    expect(page.locator(".bar").first).to_be_focused()
    expect(page.get_by_role("tooltip")).to_contain_text("Status")
    page.keyboard.press("Escape")
    expect(page.get_by_role("tooltip")).to_be_hidden()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".track:has(.bar)").nth(1).locator(":focus")).to_have_count(1)

    bars = page.get_by_role("group", name="checker").locator(".bar")
    bars.first.focus()
    page.keyboard.press("ArrowRight")
    expect(bars.nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".run-title h2")).to_have_text("checker")


def test_the_address_carries_view_and_range_and_live_returns_to_the_present(page, team):
    page.goto(team.url)
    page.get_by_role("link", name="Utilization").click()
    with page.expect_response("**/api/panel?window_ms=300000"):
        page.get_by_role("button", name="5m", exact=True).click()
    live = page.get_by_role("button", name="Live")
    with page.expect_response("**/api/panel?window_ms=300000&to=*"):
        live.click()
    page.reload()
    expect(page.get_by_role("heading", name="Busy time")).to_be_visible()
    expect(page.get_by_role("button", name="5m", exact=True)).to_have_attribute("aria-pressed", "true")
    expect(live).to_have_attribute("aria-pressed", "false")
    live.click()
    expect(page).to_have_url(team.url + "#view=utilization&window_ms=300000")


def test_dragging_across_the_lanes_zooms(page, team):
    page.goto(team.url)
    box = page.locator(".overlay").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
    page.mouse.up()
    expect(page).to_have_url(re.compile(r"#window_ms=22\d{4}&to=\d+$"))


@pytest.mark.parametrize(
    ("end", "shown"),
    [
        ("2025-03-02T00:05Z", "Mar 1, 23:50:00 \N{EN DASH} Mar 2, 00:05:00"),
        ("2025-03-02T00:20Z", "Mar 2, 00:05:00 \N{EN DASH} 00:20:00"),
    ],
)
def test_a_range_across_midnight_has_a_date_at_both_ends(page, team, end, shown):
    page.set_viewport_size({"width": 800, "height": 700})
    page.goto(f"{team.url}#to={parse_datetime(end).timestamp() * 1000:.0f}")
    expect(page.locator(".range-text")).to_have_text(shown)
    expect(page.locator("#theme")).to_be_in_viewport(ratio=1)


def test_durations_read_as_they_do_in_the_terminal(page, team):
    lengths = [0.1, 0.5, 12, 999.6, 1250, 5000, 59_940, 59_960, 65_000, 3_599_600, 7_190_000, 86_400_000]
    page.goto(team.url)
    script = (
        "async all => { const { duration } = await import('./static/format.js'); return all.map(duration) }"
    )
    assert page.evaluate(script, lengths) == [format_duration(round(ms * 10**6)) for ms in lengths]


def test_the_theme_follows_the_system_until_it_is_switched(page, team):
    dark, light = "rgb(14, 16, 22)", "rgb(246, 247, 250)"
    page.goto(team.url)
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Dark theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_copy_report_copies_the_digest_of_the_range(page, team):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(team.url + "#window_ms=3600000")
    with page.expect_response("**/api/timeline/digest?window_ms=3600000") as digest:
        page.get_by_role("button", name="Copy report").click()
    expect(page.get_by_role("status")).to_have_text("Report copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == digest.value.json()["markdown"]
    assert "checker" in copied


def test_copy_report_says_when_the_clipboard_refuses_and_offers_the_text(page, team):
    page.context.grant_permissions([])
    page.goto(team.url)
    page.get_by_role("button", name="Copy report").click()
    expect(page.get_by_role("dialog")).to_contain_text("The clipboard refused")
    expect(page.get_by_label("Report", exact=True)).to_have_value(re.compile("checker"))
    expect(page.get_by_role("status")).to_be_empty()


def test_the_token_leaves_the_address_and_is_sent_even_after_a_reload(page, team):
    page.goto(team.printed_url)
    expect(page).to_have_url(team.url)
    with page.expect_request("**/api/panel") as sent:
        page.reload()
    assert sent.value.headers["authorization"] == "Bearer " + team.printed_url.partition("#token=")[2]
