"""Questions about a week of runs, beside the released main, in a journal at its cap with a live writer.

    python -m benchmarks.timeline [SPANS [DIRECTORY]]

SPANS is 500,000 by default. Above that, the released main and the first windows are left out. A DIRECTORY
keeps the journal for the next time. Each figure is the median of three processes. A process starts its clock
once it has imported everything and has answered the same question about a journal of a few runs.
"""

import contextlib
import io
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import opentelemetry_prism as prism
from benchmarks import earlier
from benchmarks.journals import ROOT, measured
from opentelemetry_prism.cli.main import main as otel_prism

SPANS, SPANS_PER_RUN = 500_000, 10
SECOND = 10**9
WEEK = 167 * 3600 * SECOND
FILTERS = (
    *("--last 24h", "--status failed", "--service shop", "--user user-7", "--agent aide-3"),
    *("--model gpt-4.1-mini", "--tool tool-5", "--rating -1", "--search timeout", "--search no-such-text"),
    *("--sort cost", "--sort duration --status succeeded --last 7d", "--offset 5000"),
)
GROUPS = ("model", "agent", "tool", "user", "session", "version", "day", "model,day", "user,model")


def run(number: int, at: int) -> None:
    """Ten spans within 400 ms: a lead, a delegation, an aide, four model calls and three tools."""
    error = "Timeout" if number % 97 == 0 else None

    def step(scope, parent, begin, end, usage=False):
        scope.start(parent, at + begin * 10**6)
        if usage:
            scope.set_usage(300 + number % 900, 20 + number % 200, 128)
        scope.end(error, at + end * 10**6 - number % 9973 * 1000)

    user = prism.Identity(tenant=f"tenant-{number // 5 % 10}", principal=f"user-{number // 5 % 200}")
    with prism.session(f"conversation-{number // 5}", identity=user):
        lead = prism.agent(f"lead-{number % 3}").start(start_time=at)
        task = prism.delegate(f"aide-{number % 7}").start(lead, at + 100 * 10**6)
        aide = prism.agent(f"aide-{number % 7}").start(task, at + 100 * 10**6)
        for parent, begin in ((lead, 0), (aide, 100), (aide, 250), (lead, 330)):
            model = "gpt-4.1" if parent is lead else "gpt-4.1-mini"
            step(prism.model_call(model, "openai", 1), parent, begin, begin + 50, usage=True)
        for parent, begin in ((lead, 50), (aide, 150), (aide, 200)):
            step(prism.tool(f"tool-{(number + begin) % 11}", f"call_{number}"), parent, begin, begin + 40)
        if number % 50 == 0:
            prism.feedback(lead.id, rating=-1)
        for scope, end in ((aide, 300), (task, 300), (lead, 400)):
            scope.end(error, at + end * 10**6)


def write_week(spans: str) -> None:
    """Each file gets the time of its last span, as if the week had passed."""
    prism.configure(instrument=False)
    runs, began, dated = int(spans) // SPANS_PER_RUN, time.time_ns() - WEEK, set()
    for number in range(runs):
        run(number, at := began + number * WEEK // runs)
        if number % 100 == 0:
            for path in set(sorted(Path(os.environ["OTEL_PRISM_DIR"]).rglob("*.seg"))[-3:-1]) - dated:
                os.utime(path, ns=(at + SECOND, at + SECOND))
                dated.add(path)


def write_on() -> None:
    """Fifty spans a second."""
    prism.configure(instrument=False)
    for number in range(10**9, 10**10):
        run(number, time.time_ns() - SECOND // 2)
        time.sleep(0.2)


def remove_derived(directory: Path) -> None:
    for path in [*directory.glob("store-*"), *directory.glob("index*")]:
        path.unlink()


def ask(question: str, small: str) -> None:
    remove_derived(Path(small))  # So that the first answer prices its calls, and imports what that needs.
    for directory in (small, os.environ["OTEL_PRISM_DIR"]):
        began = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()) as output:
            otel_prism([*shlex.split(question), "--json", "--dir", directory], standalone_mode=False)
        seconds = time.perf_counter() - began
        assert json.loads(output.getvalue())["version"]
    print(seconds)


def refresh(minutes: str, _: str) -> None:
    """As the panel's route does."""
    seconds = []
    for _ in range(11):
        began = time.perf_counter()
        window = prism.timeline.window(None, int(minutes) * 60_000)
        json.dumps([window, prism.timeline.health(window)])
        seconds.append(time.perf_counter() - began)
        time.sleep(0.5)
    assert window["totals"]["runs"]
    print(statistics.median(seconds[1:]))


def role(*arguments: object) -> list[str]:
    return [sys.executable, "-m", __spec__.name, *map(str, arguments)]


def size(directory: Path, pattern: str) -> int:
    return sum(path.stat().st_size for path in directory.rglob(pattern))


def main(spans: int, directory: Path, small: Path) -> None:
    ours = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    ours |= {"OTEL_PRISM_DIR": str(directory), "OTEL_SERVICE_NAME": "shop"}
    ours |= {"OTEL_PRISM_JOURNAL_MAX_BYTES": str(2**34), "OTEL_PRISM_RETENTION_HOURS": "200"}
    if not size(directory, "*.seg"):
        measured(role("write_week", spans), ours)
    with subprocess.Popen(role("write_on"), env=ours | {"OTEL_PRISM_DIR": str(small)}, cwd=ROOT) as writer:
        while size(small, "*.seg") < 20_000:
            time.sleep(0.2)
        writer.kill()
    ours["OTEL_PRISM_JOURNAL_MAX_BYTES"] = str(size(directory, "*.seg"))
    released = ours | earlier.variables(earlier.RELEASED) if spans <= SPANS else None

    def median(variables, job, question, *, fresh, times):
        results = []
        for _ in range(times):
            if fresh:
                remove_derived(directory)
            results.append(measured(role(job, question, small), variables))
        return statistics.median(float(x.output) for x in results), max(x.megabytes for x in results)

    def row(title, job, question, beside=None, *, fresh=False, times=3):
        """`beside` is True to ask the released main too, or else its time for the nearest question."""
        if beside is True:
            beside = released and median(released, job, question, fresh=False, times=times)[0]
        seconds, megabytes = median(ours, job, question, fresh=fresh, times=times)
        ratio = f"{beside * 1000:9.0f} ms{seconds / beside:9.3f}x" if beside else ""
        print(f"{title:<52}{seconds * 1000:9.1f} ms{megabytes:6.0f} MB{ratio}", flush=True)
        return beside

    print(f"{f'{spans:,} spans':<52}{'now':>12}{'peak':>9}{'released':>12}{'ratio':>10}")
    with subprocess.Popen(role("write_on"), env=released or ours, cwd=ROOT) as writer:
        try:
            for last in ("15m", "24h") if released else ():
                row(f"first window of {last}, no store", "ask", f"window --last {last}", True, fresh=True)
            row("reading what the store still lacks", "ask", "runs", times=1)
            for minutes in (15, 1440):
                row(f"refresh of a window of {minutes} minutes", "refresh", minutes, True)
            row("runs --session", "ask", f"runs --session conversation-{spans // 100}", True)
            page = row("runs", "ask", "runs", True)
            for flags in FILTERS:
                row(f"runs {flags}", "ask", f"runs {flags}", page)
            for keys in GROUPS:
                row(f"stats --by {keys} --last 7d", "ask", f"stats --by {keys} --last 7d")
        finally:
            writer.kill()
    print(f"journal {size(directory, '*.seg') / 1e6:.0f} MB, store {size(directory, 'store-*') / 1e6:.0f} MB")


if __name__ == "__main__":
    first, *rest = sys.argv[1:] or [str(SPANS)]
    if first.isdigit():
        scratch = Path(tempfile.mkdtemp())
        try:
            main(int(first), Path(rest[0]) if rest else scratch / "journal", scratch / "small")
        finally:
            shutil.rmtree(scratch)
    else:
        globals()[first](*rest)
