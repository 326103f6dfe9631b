"""All the CPU that our pipeline adds to a bare span, beside what the stock pipeline adds.

    python -m benchmarks.pipeline_cpu [--runs N] [--rounds N] [--sdk 1.N] [--future-sdk]

A bare span is one on a provider with no processor. CPU is that of all threads, from the span's start to the
backend's answer. Each run has a fresh process, and each figure and ratio is the median of the runs.
"""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import replace
from statistics import median

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.version import __version__

from benchmarks.journals import ROOT
from benchmarks.peers.contenders import OURS, add_sdk_options
from benchmarks.pipelines import ours, start_chat_span, stock
from benchmarks.sink import sink

OPEN_AT_ONCE = 50
SPANS = 2000  # Within the stock queue of 2,048, so that it drops none.


def measure(provider: TracerProvider, first: int) -> dict[str, float]:
    """Microseconds a span: in all, and in the caller's thread to start it and to end it."""
    tracer = provider.get_tracer("benchmark")
    starting, ending, began = 0.0, 0.0, time.process_time()
    for group in range(first, first + SPANS, OPEN_AT_ONCE):
        before = time.thread_time()
        spans = [start_chat_span(tracer, number) for number in range(group, group + OPEN_AT_ONCE)]
        started = time.thread_time()
        while spans:
            spans.pop().end()
        ending += time.thread_time() - started
        starting += started - before
    provider.force_flush()
    seconds = {"all": time.process_time() - began, "start": starting, "end": ending}
    return {part: taken / SPANS * 1e6 for part, taken in seconds.items()}


def run(rounds: int) -> dict[str, float]:
    """The median of the rounds, after one to warm up. The three providers take turns in each."""
    figures = []
    with sink() as backend, stock(backend.url) as peer, ours(backend.url) as prism:
        providers = (TracerProvider(), peer, prism)
        for turn in range(rounds + 1):
            bare, theirs, mine = (measure(provider, turn * SPANS) for provider in providers)
            added = {part: mine[part] - bare[part] for part in bare}
            figures.append(added | {"bare": bare["all"], "stock": theirs["all"] - bare["all"]})
        if backend.spans != (due := 2 * (rounds + 1) * SPANS):
            raise SystemExit(f"only {backend.spans} of {due} spans arrived")
    return {name: median(each[name] for each in figures[1:]) for name in figures[0]}


def report(runs: list[dict[str, float]]) -> None:
    def beside(part: str, other: str) -> str:
        ratios = [each[part] / each[other] for each in runs]
        return f"{median(ratios):.2f}x (runs: {', '.join(f'{ratio:.2f}' for ratio in ratios)})"

    cost = {name: f"{median(each[name] for each in runs):.1f} µs" for name in runs[0]}
    print(f"Added to a bare span: prism {cost['all']}, stock {cost['stock']}: {beside('all', 'stock')}")
    print(f"Of ours: start record {cost['start']}, end record {cost['end']}: {beside('start', 'end')}")
    print(f"The rest is sending. The bare span itself takes {cost['bare']}. Every span arrived.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=3, help="Default: 3.")
    parser.add_argument("--rounds", type=int, default=20, help=f"Of {SPANS} spans, in each run. Default: 20.")
    parser.add_argument("--one-run", action="store_true", help=argparse.SUPPRESS)
    add_sdk_options(parser)
    options = parser.parse_args()
    if min(options.runs, options.rounds) < 1:
        parser.error("--runs and --rounds must be at least 1")
    if options.one_run:
        print(json.dumps([__version__, run(options.rounds)]))
        return
    python = sys.executable
    if options.sdk or options.future_sdk:
        contender = replace(OURS, sdk=options.sdk, future_sdk=options.future_sdk)
        contender.install()
        python = str(contender.bin / "python")
    command = [python, "-m", "benchmarks.pipeline_cpu", "--one-run", f"--rounds={options.rounds}"]
    results = [json.loads(subprocess.check_output(command, cwd=ROOT)) for _ in range(options.runs)]
    print(f"SDK {results[0][0]}")
    report([figures for _, figures in results])


if __name__ == "__main__":
    main()
