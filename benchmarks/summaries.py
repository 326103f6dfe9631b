"""The CPU time that one long run takes to summarise, list and show, beside the released package.

    python -m benchmarks.summaries

Needs Python 3.11 and the `cost` extra. Exits with 1 if a summary of 10,000 model calls is not 10 times
faster than the release's, or if one of 100,000 takes more than 12 times as long.
"""

import gc
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import earlier
from benchmarks.journals import OTEL_PRISM, ROOT

SMALL, LARGE = 10_000, 100_000
ROUNDS = 5
MODELS = (("openai", "gpt-4.1"), ("anthropic", "claude-sonnet-4-5"), ("gcp.gemini", "gemini-2.5-flash"))


def calls(count: int) -> list[dict]:
    """No two have the same counts, so that remembering a call's price cannot help."""
    dice = random.Random(1)
    return [
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": MODELS[turn % 3][0],
            "gen_ai.request.model": MODELS[turn % 3][1],
            "gen_ai.response.model": MODELS[turn % 3][1],
            "gen_ai.usage.input_tokens": 1000 + turn,
            "gen_ai.usage.output_tokens": dice.randrange(1, 2000),
            "gen_ai.usage.cache_read.input_tokens": dice.randrange(1000),
            "prism.service_tier": "default",
            "prism.run.id": "a" * 16,
            "prism.turn": turn + 1,
            "prism.attempt": 1,
        }
        for turn in range(count)
    ]


def run_of(count: int) -> list:
    """One call a second."""
    from opentelemetry_prism.timeline.journal import Span  # Every release has it here.

    start, trace, root = 1_790_000_000 * 10**9, "1" * 32, "f" * 16
    dice = random.Random(2)
    agent = {"gen_ai.operation.name": "invoke_agent", "prism.run.id": "a" * 16}
    spans = [Span(trace, root, None, "invoke_agent", start, start + count * 10**9, agent)]
    for turn, attributes in enumerate(calls(count)):
        at = start + turn * 10**9
        spans.append(Span(trace, f"{dice.getrandbits(64):016x}", root, "chat", at, at + 10**8, attributes))
    return spans


def summarise(count: int, rounds: int) -> None:
    from opentelemetry_prism.timeline import summarize_run

    summarize_run(run_of(3))  # Loads the table.
    spans, times = run_of(count), []
    for _ in range(rounds):
        gc.collect()
        began = time.process_time()
        summary = summarize_run(spans)
        times.append(time.process_time() - began)
    print(json.dumps({"seconds": sum(times) / rounds, "cost": summary.cost.amount}))


def record(count: int) -> None:
    from opentelemetry import trace

    import opentelemetry_prism as prism

    prism.configure()
    with prism.agent("long"):
        for attributes in calls(count):
            del attributes["prism.run.id"]
            trace.get_tracer("benchmark").start_span("chat", attributes=attributes).end()


def child(command: list[object], variables: dict[str, str]) -> tuple[str, float]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output(list(map(str, command)), env=inherited | variables, cwd=ROOT, text=True)
    return output, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> int:
    itself, released = [sys.executable, "-m", "benchmarks.summaries"], earlier.variables(earlier.RELEASED)
    then, small, large = (
        json.loads(child([*itself, "summarise", count, rounds], variables)[0])
        for count, rounds, variables in ((SMALL, 1, released), (SMALL, 4 * ROUNDS, {}), (LARGE, ROUNDS, {}))
    )
    faster, growth = then["seconds"] / small["seconds"], large["seconds"] / small["seconds"]
    print(f"{SMALL:,} calls: {then['seconds']:.3f} s released, {small['seconds']:.3f} s now ({faster:.1f}x)")
    print(f"{LARGE:,} calls: {large['seconds']:.3f} s, {growth:.1f} times as long")
    print(f"cost: {then['cost']} released, {small['cost']} now")
    with tempfile.TemporaryDirectory() as folder:
        journal = {"OTEL_PRISM_DIR": str(Path(folder, "journal"))}
        child([*itself, "record", SMALL], journal)
        for command in (["runs"], ["show"], ["show", "--json"]):
            old, new = (child([OTEL_PRISM, *command], journal | variables)[1] for variables in (released, {}))
            print(f"otel-prism {' '.join(command)}: {old:.2f} s released, {new:.2f} s now")
    return 0 if faster >= 10 and growth <= 12 and then["cost"] == small["cost"] else 1


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    {"summarise": summarise, "record": record}[sys.argv[1]](*map(int, sys.argv[2:]))
