"""One run of a measure: fresh processes that take turns."""

import json
import random
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.journals import ROOT
from benchmarks.peers.contenders import Contender, UnfitError
from benchmarks.sink import Recorded, sink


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
    """A contender's process, with a receiver of its own. `recorded` is what one run of the work sends."""

    def __init__(self, contender: Contender, measure: Measure, stack: ExitStack) -> None:
        self.name, self._measure, self._backend = contender.name, measure, stack.enter_context(sink())
        journal = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        module = contender.modules[measure.library]
        command = [contender.bin / "python", "-m", "benchmarks.peers.worker", measure.library, module]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        variables = contender.variables(journal, self._backend.url)
        self._process = stack.enter_context(subprocess.Popen(command, env=variables, cwd=ROOT, **pipes))
        with self._backend.in_detail():
            self._run(1)  # Building an agent can leave a span too.
            before = self._backend.recorded
            self._run(1)
        self.recorded = Recorded(
            *(now - then for now, then in zip(self._backend.recorded, before, strict=True))
        )
        if bool(self.recorded.spans) != bool(module):
            raise UnfitError(f"it sent {self.recorded.spans} spans")
        self.batch()

    def batch(self) -> float:
        before, due = self._backend.spans, self.recorded.spans * self._measure.batch
        seconds = self._run(self._measure.batch)
        if (arrived := self._backend.spans - before) != due:
            raise SystemExit(f"{self.name}: {arrived} of {due} spans arrived")
        return seconds

    def _run(self, times: int) -> float:
        request = json.dumps([self._measure.workload, self._measure.delay, times])
        print(request, file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise UnfitError("its process failed, with the error above")
        cpu, wall = json.loads(answer)
        return wall if self._measure.delay else cpu


def interleaved(jobs: dict, rounds: int) -> dict[str, float]:
    seen, order = {name: [] for name in jobs}, random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(jobs), len(jobs)):
            seen[name].append(jobs[name]())
    return {name: statistics.mean(sorted(times)[: max(1, rounds // 4)]) for name, times in seen.items()}


def start_ups(contenders: Sequence[Contender], rounds: int) -> dict[str, float]:
    def start(contender: Contender) -> float:
        command = [contender.bin / "opentelemetry-instrument", "python", "-c", "pass"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, env=contender.variables(Path(journal), backend.url), cwd=journal, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    with sink() as backend, tempfile.TemporaryDirectory() as journal:
        return interleaved({each.name: lambda each=each: start(each) for each in contenders}, rounds)
