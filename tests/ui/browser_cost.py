"""The cost view."""

import re

import pytest
from playwright.sync_api import expect


def rows(page, name):
    return page.get_by_role("table", name=name).locator("tbody tr")


def test_spend_is_stacked_by_day_and_a_bar_leads_to_its_runs(page, shop):
    page.goto(shop.url + "#view=cost")
    expect(page.locator(".figures")).to_contain_text(re.compile(r"^Estimated cost~\$0\.84\d+\+"))
    notes = page.locator(".notes li")
    expect(notes).to_contain_text(
        ["Estimated", "Partial", "No price is known for home-made", "period before"]
    )
    expect(rows(page, "Spend")).to_have_text(
        ["gpt-4.1300330K~$0.84", re.compile("^gpt-4.1-mini112.4K~"), "home-made1550no price"]
    )

    # The runs behind the bars are all of the model's runs, each once, and a bar is as high as they cost.
    bars = page.locator(".stack [data-series='0']")
    heights, counts = [bar.bounding_box()["height"] for bar in bars.all()], []
    for index in range(len(heights)):
        bars.nth(index).click()
        summed = page.locator(".explorer[aria-busy=false] .sum")
        counts.append(int(summed.text_content().split()[0]))
        page.go_back()
    assert sum(counts) == 300
    assert heights == pytest.approx([max(heights) * count / max(counts) for count in counts], abs=2)


def test_a_day_stands_beside_the_day_before_and_each_row_leads_to_its_runs(page, shop):
    page.goto(f"{shop.url}#view=cost&window_ms=86400000&to={shop.recorded_by_ms}")
    page.get_by_role("button", name="User").click()
    expect(rows(page, "Spend")).to_have_text(
        [*(f"user-{n}3235.2K~$0.0896~$0.0896the same" for n in range(3)), "No user1550no price"]
    )
    expect(page.locator(".figures")).to_contain_text("~$0.2688+~$0.2688 before")
    expect(page.locator(".before a").nth(23)).to_be_visible()
    page.get_by_role("button", name="Tokens").click()
    page.reload()
    expect(rows(page, "Spend").first).to_contain_text("35.2Kthe same")
    page.get_by_role("link", name="No user", exact=True).click()
    expect(rows(page, "Runs")).to_have_text([re.compile("nightly")])
    page.go_back()
    page.get_by_role("link", name="user-1", exact=True).click()
    expect(page.locator(".explorer[aria-busy=false] .sum")).to_contain_text(
        re.compile(r"^32 runs.*\$0.0896$")
    )


def test_models_and_tools_have_their_percentiles_and_error_rates(page, shop):
    page.goto(shop.url + "#view=cost&last=all&by=service")
    expect(rows(page, "Spend").locator("a")).to_have_text(["shop", "billing"])
    expect(rows(page, "Tools").locator("td")).to_have_text(["charge", "300", "100ms", "190ms", "2%"])
    expect(rows(page, "Models").first.locator("td")).to_have_text(["gpt-4.1", "300", "200ms", "200ms", "0%"])
    page.get_by_role("table", name="Models").get_by_role("link", name="gpt-4.1-mini").click()
    expect(rows(page, "Runs")).to_have_text([re.compile("conv-42")])
