"""The list of runs."""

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
    page.get_by_role("link", name="planner").click()
    expect(page.locator(".figures")).to_contain_text("Tokens in2,400")
    expect(page.locator(".figures")).to_contain_text("~$0.0096")
    page.get_by_role("button", name="chat gpt-4.1").first.click()
    expect(page.locator(".details")).to_contain_text("gen_ai.request.modelgpt-4.1")
    expect(page.locator(".details")).to_contain_text("Cost~$0.0048")
    page.get_by_role("link", name="All runs").click()
    page.get_by_role("link", name="checker").first.click()
    page.get_by_role("button", name="lookup").click()
    expect(page.locator(".details")).to_contain_text("ErrorTimeoutError")


def test_a_run_that_is_gone_says_so_and_keeps_the_way_back(page, team, page_errors):
    page.goto(team.url + "#view=runs&run=nonesuch")
    expect(page.locator("#view")).to_contain_text("nonesuch")
    page.get_by_role("link", name="All runs").click()
    expect(rows(page, "Runs")).to_have_count(5)
    page_errors[:] = [error for error in page_errors if "404" not in error]


def test_a_poll_keeps_what_is_being_typed(page, team):
    page.goto(team.url + "#view=runs")
    page.get_by_label("Filter runs").press_sequentially("plner")
    for _ in "ner":
        page.keyboard.press("ArrowLeft")
    for _ in range(2):
        page.wait_for_event("response", lambda response: "api/panel" in response.url)
    page.keyboard.type("an")
    expect(page.get_by_label("Filter runs")).to_have_value("planner")
    expect(page.locator("tbody tr")).to_have_count(1)
