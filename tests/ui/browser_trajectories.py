import json
import re
import time

import pytest
from playwright.sync_api import expect

from opentelemetry_prism.trajectories import format
from tests.support.processes import run_app
from tests.ui.records import HOSTILE, eventful, examples, hostile
from tests.ui.test_routes import mounted


class Viewer:
    def __init__(self, page, panel, file):
        self.page, self.panel, self.file = page, panel, file
        self.rows = page.get_by_role("table", name="Trajectories").locator("tbody tr")
        self.card = page.get_by_role("article", name="Trajectory")
        self.tiles = page.locator(".figures dd")

    def add(self, *records):
        with self.file.open("a") as file:
            file.writelines(json.dumps({"event": format.EVENT} | record) + "\n" for record in records)

    def open(self, *records, address=""):
        self.add(*records)
        self.page.goto(f"{self.panel.printed_url}&view=trajectories{address}")

    def pick(self, name, label):
        self.page.get_by_role("combobox", name=name, exact=True).select_option(label=label)


@pytest.fixture(scope="module")
def served(serve, tmp_path_factory):
    """Its journal does not exist, as beside a mirrored copy."""
    file = tmp_path_factory.mktemp("trajectories") / "runs.jsonl"
    return serve(OTEL_PRISM_TRAJECTORY_LOG_PATH=file), file


@pytest.fixture
def viewer(page, served):
    served[1].unlink(missing_ok=True)
    return Viewer(page, *served)


def test_off_empty_and_no_match_each_explain_themselves(page, team, viewer):
    page.goto(team.url + "#view=trajectories")
    expect(page.locator(".empty")).to_contain_text(re.compile("are off.*--trajectories"))
    viewer.open()
    expect(page.locator(".empty")).to_contain_text(re.compile(f"No trajectories yet.*{viewer.file}"))
    viewer.open(*examples(), address="&repo=gone")
    expect(page.get_by_label("Repo", exact=True)).to_have_value("gone")
    page.get_by_role("link", name="Clear the filters").click()
    expect(viewer.rows).to_have_count(6)


def test_a_card_says_why_its_run_failed(viewer):
    viewer.open(*examples(), address="&status=failed")
    viewer.rows.get_by_role("link").click()
    expect(viewer.card.locator("[data-step=error] pre")).to_have_text(
        "TimeoutError: The shop did not answer."
    )


@pytest.mark.parametrize(("token", "cause"), [("", "needs a token"), ("old", "from before a restart")])
def test_without_the_token_the_view_says_why_and_asks_for_it(page, viewer, page_errors, token, cause):
    viewer.add(*examples())
    page.goto(f"{viewer.panel.url}#view=trajectories&token={token}")
    expect(page.locator("#view").get_by_role("alert")).to_contain_text(re.compile(f"{cause}.*Open the URL"))
    expect(page.locator("#problem")).to_be_empty()
    expect(viewer.rows).to_have_count(0)
    page.get_by_label("paste that URL").fill(viewer.panel.printed_url)
    page.keyboard.press("Enter")
    expect(viewer.rows).to_have_count(6)
    page_errors[:] = [error for error in page_errors if "401" not in error]


def test_filters_apply_together_move_the_tiles_and_outlive_a_reload(page, viewer):
    viewer.open(*examples())
    expect(viewer.tiles).to_have_text(
        ["61 failed", "3", "2", "6+1 run truncated", re.compile(r"^~.*\+3 runs")]
    )
    expect(viewer.rows.last).to_contain_text("fixture")
    page.get_by_label("Hide fixtures").check()
    expect(viewer.rows).to_have_count(5)
    page.get_by_label("Issue number").fill("#41")
    page.get_by_label("Search").press_sequentially("SHOP/cart.py")
    expect(viewer.rows).to_have_count(2)
    viewer.pick("Status", "failed")
    expect(viewer.rows).to_have_text([re.compile("Plan the fix.*failed")])
    page.reload()
    expect(viewer.rows).to_have_count(1)
    expect(page.get_by_label("Hide fixtures")).to_be_checked()
    assert "token" not in page.url
    viewer.pick("Backend", "codex")
    expect(viewer.tiles).to_have_text(["0", "0", "0", "0", "unknown"])


def test_a_card_opens_from_the_keyboard_and_tells_the_run_in_order(page, viewer):
    viewer.open(*examples())
    viewer.rows.first.get_by_role("link").press("Enter")
    expect(viewer.card.locator(".facts")).to_contain_text(re.compile(r"triggerednone.*\$0\.0589 · reported"))
    calls = [f"Tool {part}{tool}" for tool in ("Grep", "Edit", "Bash") for part in ("call", "result")]
    order = ["System prompt", "Prompt", "Turn 1", "Assistant", *calls[:2], "Turn 2", *calls[2:4], "Turn 3"]
    expect(viewer.card.locator(".story h3, .turn strong")).to_have_text(
        [*order, *calls[4:], "Turn 4", "Output"]
    )
    expect(viewer.card.locator(".turn").nth(1)).to_have_text(re.compile(r"9,846 in.*hit 93%~\$.*estimate"))
    expect(viewer.card.get_by_role("heading", name="Fixed")).to_be_visible()
    expect(viewer.rows).to_have_count(0)
    page.keyboard.press("Enter")
    viewer.rows.filter(has_text="new index").get_by_role("link").click()
    expect(viewer.card.get_by_role("note")).to_contain_text("Truncated")
    expect(viewer.card.locator(".facts")).to_contain_text("unknown · no usage was reported")


def test_the_pickers_reach_every_run_even_the_oldest_with_no_repo(page, viewer):
    viewer.open(*({"user_input": f"old {number}"} for number in range(450)), *examples())
    expect(viewer.rows).to_have_count(200)
    viewer.pick("Repo", "acme/shop")
    viewer.pick("Issue", "#38")
    expect(viewer.rows).to_have_text([re.compile("new index")])
    viewer.pick("Repo", "No repo")
    expect(page.get_by_label("Issue number")).to_have_value("38")
    viewer.pick("Issue", "Any issue")
    expect(page.locator(".fold")).to_have_text("The newest 200 of 452 runs")
    viewer.pick("Run", "Older runs…")
    expect(page.locator(".fold")).to_have_text("201 to 400 of 452 runs")
    page.get_by_role("link", name="Older").click()
    viewer.pick("Run", "old 0")
    expect(viewer.card.locator("pre")).to_have_text("old 0")
    expect(page.get_by_label("Run", exact=True).locator(":checked")).to_have_text("old 0")


def test_a_run_with_no_prompt_is_listed_by_its_output_and_any_id_opens(viewer):
    viewer.open({"run_id": "..", "output": "All\ndone", "ts": "2020-06-01T12:00:00Z"})
    expect(viewer.rows).to_have_text([re.compile("→ All done.*Jun 1, 2020")])
    viewer.rows.get_by_role("link").click()
    expect(viewer.card.locator(".markdown")).to_contain_text("done")


def test_a_resumed_run_has_a_card_for_each_trace(page, viewer):
    viewer.open(*({"run_id": "r", "trace_id": trace, "user_input": trace} for trace in ("first", "second")))
    for trace in ("first", "second"):
        viewer.pick("Run", trace)
        expect(viewer.card.locator("pre")).to_have_text(trace)


@pytest.mark.parametrize("width", [1280, 800])
def test_hostile_content_stays_text_loads_nothing_and_fits(page, viewer, width):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    viewer.open(hostile())
    viewer.rows.get_by_role("link").click()
    expect(viewer.card.locator("[data-step=unknown] h3")).to_contain_text([HOSTILE[:60], "constructor"])
    assert viewer.card.locator("[data-step=tool_call] pre").evaluate(
        "(pre, text) => pre.textContent === JSON.parse(text)", json.dumps(HOSTILE)
    )
    output = viewer.card.locator(".markdown")
    expect(output.locator("strong, td")).to_have_text(["bold", "1", "2"])
    expect(output).to_contain_text('<b onclick="alert(1)">raw</b>')
    expect(output.get_by_role("link")).to_have_text(["web", "[image: pixel]"])
    expect(page.locator("#view :is(img, script, iframe, b)")).to_have_count(0)
    assert all(url.startswith(viewer.panel.url) for url in asked)
    for part in page.locator(".page, .card").all():
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth")


def test_a_poll_keeps_typing_folds_and_scroll_and_the_card_outlives_rotation(page, viewer):
    page.clock.install(time=time.time())
    page.set_viewport_size({"width": 1280, "height": 600})
    viewer.open(*examples())
    page.get_by_label("Search").press_sequentially("cnt")
    for _ in "nt":
        page.keyboard.press("ArrowLeft")
    page.clock.run_for(2000)
    expect(viewer.tiles.first).to_have_text("0")
    page.keyboard.type("e")
    expect(page.get_by_label("Search")).to_have_value("cent")
    viewer.rows.get_by_role("link").click()
    opened, closed = (viewer.card.locator("details", has_text=text) for text in ("PASSED", "cent off"))
    for fold in (opened, closed):
        fold.locator("summary").click()
    page.locator(".page").evaluate("page => page.scrollTo(0, 300)")
    viewer.add({"user_input": "one more cent"})
    page.clock.run_for(2000)
    expect(viewer.tiles.first).to_have_text("2")
    expect(page.locator(".page")).to_have_js_property("scrollTop", 300)
    expect(closed.locator("summary")).to_be_focused()
    viewer.file.unlink()
    page.clock.run_for(2000)
    expect(viewer.tiles.first).to_have_text("0")
    expect(opened).to_have_js_property("open", True)
    expect(closed).to_have_js_property("open", False)


def test_a_waterfall_and_its_trajectory_link_to_each_other(page, serve, tmp_path, page_errors):
    source = "import opentelemetry_prism as prism\nwith prism.agent({!r}) as run: run.set_input('Hello')"
    panel = serve(source.format("recorded"), OTEL_PRISM_TRAJECTORY_LOG_PATH=tmp_path / "runs.jsonl")
    run_app(source.format("unrecorded"), OTEL_PRISM_DIR=panel.directory)
    page.goto(panel.printed_url + "&view=runs")
    with page.expect_response("**/api/panel/recorded*"):
        page.locator("#view").get_by_role("link", name="unrecorded").click()
    expect(page.get_by_role("link", name="Trajectory →")).to_have_count(0)
    page.go_back()
    page.locator("#view").get_by_role("link", name=re.compile("^recorded")).click()
    page.get_by_role("link", name="Trajectory →").click()
    expect(page.get_by_role("article").locator("pre")).to_have_text("Hello")
    page.get_by_role("link", name="Waterfall →").click()
    expect(page.locator(".spans")).to_contain_text("recorded")
    page.evaluate("location.hash += '&token=old'")
    page.reload()
    expect(page.locator(".token-hint")).to_contain_text("token is wrong or old")
    page_errors[:] = [error for error in page_errors if "401" not in error]


def test_a_card_nests_marks_and_cuts_opens_at_the_hit_and_fits_a_phone(page, viewer):
    page.set_viewport_size({"width": 390, "height": 800})
    viewer.open(eventful(), address="&text=PART-300")
    expect(viewer.tiles.nth(3)).to_have_text("6031 run truncated")
    viewer.rows.get_by_role("link").click()
    expect(viewer.card.locator("mark")).to_be_in_viewport()
    expect(viewer.card.locator(".subagent :is(h3, .turn strong)")).to_have_text(
        ["SubagentExplore", "Prompt", "Turn 2", "Tool callBash", "Tool resultBash", "Turn 3", "Assistant"]
    )
    expect(viewer.card.locator(".subagent [data-step=tool_call] pre")).to_contain_text('grep -n "needle"')
    outcomes = [re.compile(words) for words in ("blocked", "failed.*code 2") for _ in ("call", "result")]
    expect(viewer.card.locator("[data-outcome] h3")).to_have_text(outcomes)
    viewer.card.get_by_role("button", name="1 tool call").focus()
    page.keyboard.press("Enter")
    expect(viewer.card.locator("[data-outcome=failed]").last).to_be_in_viewport()
    expect(viewer.card.locator(".cut")).to_have_text([re.compile(r"^\d+ steps left out")] * 2)
    expect(viewer.card.locator(".markdown > pre + .elided + p strong")).to_have_text("Done")
    for part in page.locator(".page, .card").all():
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth")


def test_a_card_follows_its_record_and_the_list_follows_the_file(page, viewer, poll_twice):
    others = [{"user_input": f"old {number}"} for number in range(210)]
    viewer.open(*others, {"run_id": "r", "status": "lost"}, address="&run=r&offset=200")
    expect(viewer.card.locator(".status")).to_contain_text("lost")
    viewer.file.unlink()
    viewer.add(others[0], {"run_id": "r", "status": "succeeded"})
    poll_twice()
    expect(viewer.card.locator(".status")).to_contain_text("succeeded")
    assert "offset" not in page.url
    viewer.file.unlink()
    poll_twice()
    expect(page.locator(".finder .quiet")).to_contain_text("may have been rotated")
    viewer.file.mkdir()
    poll_twice()
    viewer.file.rmdir()
    expect(page.locator(".finder .quiet")).to_contain_text("cannot be read")


def test_back_returns_to_the_row_and_a_new_tab_gets_the_token(page, viewer):
    viewer.open(*({"user_input": f"old {number}"} for number in range(100)))
    link = viewer.rows.nth(70).get_by_role("link")
    link.click()
    expect(viewer.card).to_contain_text("old 29")
    page.go_back()
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()
    with page.context.expect_page() as opened:
        link.click(modifiers=["ControlOrMeta"])
    expect(opened.value.get_by_role("article")).to_contain_text("old 29")


def test_mounted_panels_each_keep_their_token_even_one_with_a_plus(page, viewer, page_errors):
    viewer.add(*examples())
    with mounted(token="a+b/c=", trajectories=viewer.file) as url:
        other = url.replace("agents", "others")
        page.route(f"{other}**", lambda route: route.continue_(url=route.request.url.replace(other, url)))
        page.goto(f"{url}#view=trajectories&token=a+b/c=")
        expect(viewer.rows).to_have_count(6)
        page.goto(f"{other}#view=trajectories")
        expect(page.locator(".empty")).to_contain_text(re.compile("needs a token.*#token=.*create_app"))
        page.goto("about:blank")
    page_errors[:] = [error for error in page_errors if "401" not in error]
