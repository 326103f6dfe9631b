"""The panel in Chromium: a run of 30,000 spans beside one of 3,000, and filters over 100,000 runs.

    python -m benchmarks.panel [DIRECTORY]

It needs Playwright, and `chromium` on the PATH. A DIRECTORY keeps the journal for the next time. The store is
built before any clock starts. A time runs from the reader's action until the frame that shows its result, so
it includes the server's work. Each figure is a median. The exit status is 1 if a target is missed.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import opentelemetry_prism as prism
from benchmarks.journals import OTEL_PRISM, ROOT

RUNS, SIZES, TIMES = 100_000, (3000, 30_000), 5
MOST_RATIO, MOST_FILTER_MS = 2, 500
SERVICES = ("shop", "billing")
MS, WEEK = 10**6, 167 * 3600 * 10**9
OFFLINE = ("background-networking", "component-update", "sync", "quic")
# A control's label, the value to give it, and how many runs then match.
FILTERS = (
    ("Status", "failed", RUNS // 100),
    ("Service", "billing", RUNS // 2 + 1),
    ("Filter runs", "timeout", RUNS // 100),
    ("Filter runs", "no-such-text", 0),
    ("Filter runs", "lead", RUNS),
    ("Session", "conversation-777", 5),
    ("User", "user-7", RUNS // 200),
    ("Agent", "lead-1", RUNS // 4),
    ("Model", "gpt-4.1-mini", RUNS // 2),
    ("Tool", "search", RUNS // 5),
    ("Rating", "-1", RUNS // 50),
    ("Sort", "cost", RUNS + len(SIZES)),
)

# `shown` gives the time of the first frame in which a condition holds.
SHOWN = """window.shown = async (holds) => {
    do await new Promise(requestAnimationFrame); while (!holds());
    await new Promise(done => setTimeout(done));
    return performance.now();
};
window.opening = async (began) => {
    const rows = await shown(() => document.querySelectorAll(".spans > li").length > 20);
    const whole = await shown(() => document.querySelector(".waterfall[aria-busy=false]"));
    return [rows - began, whole - began];
};
if (location.hash.includes("run=")) window.loaded = opening(0);"""
OPEN = "hash => { const began = performance.now(); location.hash = hash; return opening(began) }"
SCROLL = """async () => {
    const page = document.querySelector(".page"), { left, top, width, height } = page.getBoundingClientRect();
    const row = () => document.elementFromPoint(left + width / 2, top + height / 2).closest(".spans > li");
    const began = performance.now();
    for (let step = 1; step <= 30; step++) {
        page.scrollTop = page.scrollHeight * step / 31;
        await shown(row);
    }
    return (performance.now() - began) / 30;
}"""
FILTER = """async (control, value) => {
    const began = performance.now();
    control.value = value;
    control.dispatchEvent(new Event(control.localName === "select" ? "change" : "input"));
    const ms = await shown(() => document.querySelector(".explorer[aria-busy=false]")) - began;
    return [ms, parseInt(document.querySelector(".sum").textContent.replaceAll(",", ""))];
}"""


def step(scope, parent, start: int, ms: int, error: str | None = None) -> int:
    scope.start(parent, start)
    if hasattr(scope, "set_usage"):
        scope.set_usage(300 + start // MS % 900, 40)
    scope.end(error, start + ms * MS)
    return start + ms * MS


def write_runs(half: str) -> None:
    """Every other run of the week, and one of the two big runs."""
    prism.configure(service_name=SERVICES[int(half)], instrument=False)
    began = time.time_ns() - WEEK
    for number in range(int(half), RUNS, 2):
        at, user = began + number * WEEK // RUNS, prism.Identity(principal=f"user-{number % 200}")
        with prism.session(f"conversation-{number // 5}", identity=user):
            run = prism.agent(f"lead-{number % 4}").start(start_time=at)
            at = step(prism.model_call(("gpt-4.1", "gpt-4.1-mini")[number // 2 % 2], "openai"), run, at, 300)
            if number % 5 == 0:
                at = step(prism.tool("search"), run, at, 40)
            if number % 50 == 0:
                prism.feedback(run.id, rating=-1)
            run.end("Timeout" if number % 100 == 0 else None, at)

    size, at = SIZES[int(half)], time.time_ns() - 600_000 * MS
    run = prism.workflow(f"batch-of-{size}-spans").start(start_time=at)
    for number in range(size // 3):
        node = prism.node(f"item-{number % 20}").start(run, at)
        at = step(prism.tool("read"), node, step(prism.model_call("o3", "openai"), node, at, 30), 10)
        node.end(None, at)
    run.end(None, at)


def time_runs(browser, url: str, ids: list[str]) -> bool:
    """The two sizes take turns, so that a busy moment falls on both."""
    page, samples = new_page(browser, f"{url}#view=runs"), {id: [] for id in ids}
    for id in ids * TIMES:
        page.evaluate("location.hash = 'view=runs'")
        page.wait_for_selector(".explorer[aria-busy=false]")
        page.wait_for_timeout(300)
        opened, scrolled = page.evaluate(OPEN, f"view=runs&run={id}"), page.evaluate(SCROLL)
        fresh = new_page(browser, f"{url}#view=runs&run={id}")
        samples[id].append((opened[0], fresh.evaluate("loaded")[0], scrolled, opened[1]))
        fresh.close()
    page.close()
    small, big = ([statistics.median(each) for each in zip(*samples[id], strict=True)] for id in ids)
    titles = ("first rows, from the list", "first rows, in a new tab", "a jump of the scroll bar")
    print(f"{'spans':<44}{SIZES[0]:>12,}{SIZES[1]:>12,}{'ratio':>9}")
    for title, one, other in zip((*titles, "every row at hand (no target)"), small, big, strict=True):
        print(f"{title:<44}{one:9.0f} ms{other:9.0f} ms{other / one:8.2f}x", flush=True)
    return all(other <= MOST_RATIO * one for one, other in zip(small[:3], big[:3], strict=True))


def time_filters(browser, url: str, total: int) -> bool:
    page, medians = new_page(browser, f"{url}#view=runs"), []
    page.get_by_role("button", name="More filters").click()
    print(f"\n{f'filters over {total:,} runs':<44}{'median':>12}{'slowest':>12}{'match':>9}")
    for label, value, expected in FILTERS:
        control, times = page.get_by_label(label, exact=True), []
        for _ in range(TIMES):
            page.wait_for_timeout(150)
            milliseconds, count = control.evaluate(FILTER, value)
            assert count == expected, (label, value, count)
            times.append(milliseconds)
            control.evaluate(FILTER, "")
        medians.append(statistics.median(times))
        print(f"{f'{label}: {value}':<44}{medians[-1]:9.0f} ms{max(times):9.0f} ms{count:9,}", flush=True)
    return max(medians) < MOST_FILTER_MS


def new_page(browser, address: str):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.add_init_script(SHOWN)
    page.goto(address)
    return page


def main(directory: Path) -> bool:
    from playwright.sync_api import sync_playwright

    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    os.environ |= {"OTEL_PRISM_DIR": str(directory), "OTEL_PRISM_JOURNAL_MAX_BYTES": str(2**32)}
    if not any(directory.rglob("*.seg")):
        source = "import sys; from benchmarks.panel import write_runs; write_runs(sys.argv[1])"
        writers = [subprocess.Popen([sys.executable, "-c", source, half], cwd=ROOT) for half in "01"]
        assert [writer.wait() for writer in writers] == [0, 0]
    journal = prism.timeline.open_journal()
    ids = [journal.runs(search=f"batch-of-{size}-spans")[0].run_id for size in SIZES]
    with (
        subprocess.Popen([OTEL_PRISM, "ui", "--port", "0"], stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            url = server.stdout.readline().split()[-1].partition("#")[0]
            flags = [f"--disable-{each}" for each in OFFLINE]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            return time_runs(browser, url, ids) & time_filters(browser, url, journal.runs().total)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        met = main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute())
    sys.exit(0 if met else "A target was missed.")
