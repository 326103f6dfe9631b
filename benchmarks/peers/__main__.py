"""Interleaves the contenders, and prints what each adds.

    python -m benchmarks.peers [--rounds N] [--beside COMMIT] [MEASURE ...]

CPU is that of all threads, through the flush after each batch. A figure is the mean of the quickest quarter
of its batches, since other load only ever adds time. `baseline again` shows the noise that is left.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.journals import ROOT
from benchmarks.peers.contenders import BASELINE, FLOOR, NOISE, OURS, PEERS, PEERS_APART, Contender
from benchmarks.sink import Sink, sink


class Measure(NamedTuple):
    library: str
    # A module of this package, and its function that makes the work.
    workload: str
    batch: int
    # With a delay in the model's answer, wall time is measured.
    delay: float = 0


MEASURES = {
    "plain": Measure("openai", "workloads:plain", 256),
    "stream": Measure("openai", "workloads:stream", 48),
    "langgraph": Measure("langchain", "workloads:langgraph", 32),
    "agents": Measure("agents", "workloads:openai_agents", 32),
    "bedrock": Measure("bedrock", "bedrock:converse", 128),
    "crew": Measure("crewai", "crew:crew", 8),
    "langgraph-wall": Measure("langchain", "workloads:langgraph", 4, 0.02),
    "agents-wall": Measure("agents", "workloads:openai_agents", 4, 0.02),
}
# Each with the libraries that are installed. The program imports none of them.
START_UPS = {"start-up": "openai", "start-up-all": "all"}


class Worker:
    def __init__(self, contender: Contender, measure: Measure, backend: Sink, stack: ExitStack) -> None:
        contender.install()
        self.name, self._measure, self._backend = contender.name, measure, backend
        journal = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        module = contender.modules[measure.library]
        command = [contender.bin / "python", "-m", "benchmarks.peers.worker", measure.library, module]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        variables = contender.variables(journal, backend.url)
        self._process = stack.enter_context(subprocess.Popen(command, env=variables, cwd=ROOT, **pipes))
        self._run(1)  # Building an agent can leave a span too.
        _, self.spans = self._run(1)
        if bool(self.spans) != bool(module):
            raise SystemExit(f"{self.name} sent {self.spans} spans for {measure.workload}")
        self.batch()

    def batch(self) -> float:
        seconds, spans = self._run(self._measure.batch)
        if spans != self.spans * self._measure.batch:
            raise SystemExit(f"{self.name}: {spans} of {self.spans * self._measure.batch} spans arrived")
        return seconds

    def _run(self, times: int) -> tuple[float, int]:
        before = self._backend.spans
        print(
            json.dumps([self._measure.workload, self._measure.delay, times]),
            file=self._process.stdin,
            flush=True,
        )
        cpu, wall = json.loads(self._process.stdout.readline())
        return wall if self._measure.delay else cpu, self._backend.spans - before


def interleaved(jobs: dict, rounds: int) -> dict[str, float]:
    seen, order = {name: [] for name in jobs}, random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(jobs), len(jobs)):
            seen[name].append(jobs[name]())
    return {name: statistics.mean(sorted(times)[: max(1, rounds // 4)]) for name, times in seen.items()}


def compare(measure: Measure, backend: Sink, rounds: int, others: Sequence[Contender]) -> None:
    with ExitStack() as stack:
        workers = [
            Worker(each.with_library(measure.library), measure, backend, stack)
            for each in (BASELINE, NOISE, *others, OURS)
            if measure.library in each.modules
        ]
        seconds = interleaved({worker.name: worker.batch for worker in workers}, rounds)
    base = statistics.mean(seconds[each.name] for each in (BASELINE, NOISE))
    noise = abs(seconds[NOISE.name] - base)
    print(f"  {'untraced':16}{base * 1e6:10,.0f} µs, ± {noise * 1e6:,.0f} between baselines")
    for worker in workers[2:]:
        added = seconds[worker.name] - base
        print(f"  {worker.name:16}{added * 1e6:+10,.0f} µs {added / base:7.1%}   spans: {worker.spans}")
    lightest = min(
        (peer.name for peer in others if peer.name in seconds and peer is not FLOOR), key=seconds.get
    )
    ratio = (seconds[OURS.name] - base) / (seconds[lightest] - base)
    print(f"  {OURS.name} adds {ratio:.2f}x what {lightest} adds", flush=True)


def compare_start_up(backend: Sink, rounds: int, others: Sequence[Contender], library: str) -> None:
    """Logfire has no entry point, so `opentelemetry-instrument` does not load it."""

    def start(contender: Contender) -> float:
        command = [contender.bin / "opentelemetry-instrument", "python", "-c", "pass"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, env=contender.variables(Path(journal), backend.url), cwd=journal, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def starts(contenders: list[Contender], times: int) -> dict[str, float]:
        return interleaved({each.name: lambda each=each: start(each) for each in contenders}, times)

    with tempfile.TemporaryDirectory() as journal:
        peers = [peer for peer in others if peer in PEERS and library in peer.modules]
        slow = [peer for peer in peers if "logfire" not in peer.modules.values()]
        quick = [BASELINE, NOISE, *(each for each in others if each.commit), OURS]
        quick = [each.with_library(library) for each in quick]
        for contender in (*slow, *quick):
            contender.install()
        for seconds in (starts([quick[0], *slow], 3), starts(quick, rounds)):
            for name, taken in seconds.items():
                print(f"  {name:16}{taken * 1000:10,.0f} ms {taken / seconds[BASELINE.name]:6.2f}x")


def main() -> None:
    names = [*MEASURES, *START_UPS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measures", nargs="*", help=f"Default: all of {', '.join(names)}.")
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument(
        "--beside", metavar="COMMIT", help="Measure beside that commit, in place of the peers."
    )
    options = parser.parse_args()
    if unknown := set(options.measures) - set(names):
        parser.error(f"no such measure: {', '.join(unknown)}")
    others = (FLOOR, *PEERS, *PEERS_APART)
    if options.beside:
        others = (replace(OURS, name=options.beside, folder=OURS.name, commit=options.beside),)
    with sink() as backend:
        for name in options.measures or names:
            print(name, flush=True)
            if name in START_UPS:
                compare_start_up(backend, options.rounds, others, START_UPS[name])
            else:
                compare(MEASURES[name], backend, options.rounds, others)


if __name__ == "__main__":
    main()
