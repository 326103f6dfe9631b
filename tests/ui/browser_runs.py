"""The list of runs."""

import re

import requests
from playwright.sync_api import expect


def rows(page, name):
    return page.get_by_role("table", name=name).locator("tbody tr")


def test_runs_are_filtered_by_text_and_status_and_the_address_shares_that(page, team):
    page.goto(team.url + "#view=runs")
    expect(rows(page, "Runs")).to_have_count(5)
    page.get_by_label("Filter runs").fill("CHECK")
    expect(rows(page, "Runs")).to_have_count(3)
    page.get_by_label("Status").select_option("lost")
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.get_by_label("Filter runs").fill("er")
    page.reload()
    expect(rows(page, "Runs")).to_contain_text(["crasher"])
    expect(page.get_by_label("Filter runs")).to_have_value("er")
    expect(page.get_by_label("Status")).to_have_value("lost")


def test_a_waterfall_shows_attributes_tokens_cost_and_errors(page, team):
    page.goto(team.printed_url + "&view=runs")
    rows(page, "Runs").get_by_role("link", name="planner").click()
    expect(page.locator(".figures")).to_contain_text("Tokens in2,400")
    expect(page.locator(".figures")).to_contain_text("~$0.0096")
    page.get_by_role("button", name="model gpt-4.1").first.click()
    expect(page.locator(".details")).to_contain_text("gen_ai.request.modelgpt-4.1")
    expect(page.locator(".details")).to_contain_text("Cost~$0.0048")
    page.get_by_role("link", name="All runs").click()
    rows(page, "Runs").get_by_role("link", name="checker").first.click()
    page.get_by_role("button", name="tool lookup").press("Enter")
    expect(page.locator(".details")).to_contain_text("ErrorTimeoutError")


def test_a_run_that_is_gone_says_so_and_keeps_the_way_back(page, team, page_errors):
    page.goto(team.url + "#view=runs&run=nonesuch")
    expect(page.locator("#view")).to_contain_text("nonesuch")
    page.get_by_role("link", name="All runs").click()
    expect(rows(page, "Runs")).to_have_count(5)
    page_errors[:] = [error for error in page_errors if "404" not in error]


def test_a_poll_keeps_what_is_being_typed(page, team, poll_twice):
    page.goto(team.url + "#view=runs")
    page.get_by_label("Filter runs").press_sequentially("plner")
    for _ in "ner":
        page.keyboard.press("ArrowLeft")
    poll_twice()
    page.keyboard.type("an")
    expect(page.get_by_label("Filter runs")).to_have_value("planner")
    expect(page.locator("tbody tr")).to_have_count(1)


def summed(page):
    return page.locator(".explorer[aria-busy=false] .sum")


def test_filters_and_the_sum_cover_the_whole_journal_and_not_one_page(page, shop):
    page.goto(shop.url + "#view=runs")
    expect(summed(page)).to_contain_text("301 runs in the whole journal · 312,845 in · 30,057 out")
    expect(rows(page, "Runs")).to_have_count(50)
    expect(page.locator(".matches")).to_contain_text(re.compile("Estimated: .*Partial: .*No price is known"))
    page.get_by_label("Status").select_option("failed")
    expect(summed(page)).to_have_text("6 runs in the whole journal · 6,000 in · 600 out · ~$0.0168")
    page.get_by_label("Status").select_option("")

    oldest = requests.get(shop.url + "api/runs?offset=300").json()["runs"][0]["run_id"]
    searches = {oldest: 1, "carddeclined": 6, "4.1-MINI": 1, "auditor clerk": 1, "nothing": 0, "refund": 1}
    for text, count in searches.items():
        page.get_by_label("Filter runs").fill(text)
        expect(summed(page)).to_contain_text(re.compile(f"^{count} run"))
    expect(rows(page, "Runs")).to_contain_text(["clerk · Refund"])

    page.get_by_label("Filter runs").fill("")
    page.get_by_label("Service").select_option("billing")
    expect(rows(page, "Runs")).to_have_text([re.compile("^<b>nightly</b>.*billing.*no price$")])
    page.get_by_label("Service").select_option("shop")
    page.get_by_role("button", name="More filters").click()
    page.get_by_label("Rating").fill("-1")
    expect(rows(page, "Runs")).to_have_text([re.compile("rated -1.*conv-42")])


def test_the_range_and_the_order_are_applied(page, shop):
    page.goto(f"{shop.url}#view=runs&service=shop&to={shop.recorded_by_ms}")
    page.get_by_label("Sort").select_option("duration")
    expect(rows(page, "Runs").first).to_contain_text("9s")
    page.get_by_role("button", name="24h").click()
    expect(summed(page)).to_contain_text("96 runs that began in this range")
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_text("No run matches in this range")).to_be_visible()
    for _ in range(5):
        before = page.url
        page.get_by_role("button", name="Earlier").click()
        expect(page).not_to_have_url(before)
    expect(summed(page)).to_contain_text("6 runs that began in this range")


def test_back_returns_to_the_same_row_of_the_same_page(page, shop):
    page.goto(shop.url + "#view=runs&service=shop")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_label("Pages")).to_contain_text("51 to 100 of 300")
    row = rows(page, "Runs").nth(30).locator(".row-link")
    row.scroll_into_view_if_needed()
    place, text = row.bounding_box(), row.text_content()
    row.click()
    expect(page).to_have_title(re.compile("clerk · Prism$"))
    page.go_back()
    expect(row).to_be_focused()
    assert (row.bounding_box(), row.text_content()) == (place, text)


def test_a_session_is_a_conversation_with_its_exact_total(page, shop):
    page.goto(shop.url + "#view=runs&q=conv-42")
    expect(rows(page, "Runs")).to_have_count(4)
    page.get_by_role("link", name="conv-42", exact=True).first.click()
    expect(page.locator(".figures")).to_contain_text("Tokens in15,3452,048 cachedTokens out307")
    total = requests.get(shop.url + "api/runs?session=conv-42").json()["session"]["cost"]["amount"]
    expect(page.locator(".figures")).to_contain_text(f"~${total}")
    expect(rows(page, "Runs")).to_have_text(
        [re.compile(each) for each in ("^1clerk", "^2clerkafter 15mrated -1", "^3clerkafter 15m")]
    )


def test_behind_a_proxy_the_token_is_given_without_leaving_the_run(page, team):
    planner = requests.get(team.url + "api/runs?agent=planner").json()["runs"][0]["run_id"]
    for way in ("pasted", "opened"):
        tab = page.context.new_page()
        tab.set_extra_http_headers({"X-Forwarded-For": "127.0.0.1"})
        tab.goto(f"{team.url}#view=runs&run={planner}")
        field = tab.get_by_label("paste that URL")
        field.fill(team.printed_url)
        field.press("Enter") if way == "pasted" else tab.goto(team.printed_url)
        expect(tab.locator(".run-title h2")).to_have_text("planner")
        expect(tab).to_have_url(f"{team.url}#view=runs&run={planner}")
        tab.close()  # Or it would give the next tab its token.
