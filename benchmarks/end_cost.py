"""The time that `end()` takes, beside an earlier commit: python -m benchmarks.end_cost [COMMIT]"""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import earlier
from benchmarks.journals import environment
from benchmarks.peers.timing import interleaved
from benchmarks.sink import sink

ROUNDS = 60
# For each line that it reads, it prints the median seconds of `end()`, on the app's span or on a scope.
WORKER = """
import statistics, sys, time
import opentelemetry_prism as prism
from opentelemetry import trace
from benchmarks.pipelines import start_chat_span
prism.configure()
tracer = trace.get_tracer("app")
def scope():
    call = prism.model_call("gpt-4.1", "openai").start()
    call.set_usage(100, 10)
    return call
for line in sys.stdin:
    times = []
    for number in range(400):
        opened = scope() if line.startswith("scope") else start_chat_span(tracer, number)
        began = time.perf_counter()
        opened.end()
        times.append(time.perf_counter() - began)
    trace.get_tracer_provider().force_flush()
    print(statistics.median(times), flush=True)
"""


def main() -> None:
    commit = sys.argv[1] if len(sys.argv) > 1 else earlier.RELEASED
    with sink() as backend, ExitStack() as stack:
        workers = {}
        for name, own in ((commit, earlier.variables(commit)), ("now", {})):
            journal = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            variables = environment(journal, backend.url, **own)
            workers[name] = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", WORKER], env=variables, **pipes)
            )

        def ask(worker: subprocess.Popen, kind: str) -> float:
            print(kind, file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        for kind in ("span", "scope"):
            jobs = {name: lambda w=worker, k=kind: ask(w, k) for name, worker in workers.items()}
            before, now = interleaved(jobs, ROUNDS).values()
            print(f"{kind:6}{before * 1e6:7.1f} µs at {commit}, {now * 1e6:.1f} µs now: {now / before:.2f}x")


if __name__ == "__main__":
    main()
