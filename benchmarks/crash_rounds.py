"""Kills writers and adopters at random, against a backend that fails at random. Exits 1 if a span is lost.

The seed fixes who is killed when, and the order of the backend's faults. Scheduling still varies.
"""

import argparse
import multiprocessing
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path

from benchmarks import crash_actors
from benchmarks.journals import environment
from tests.support.receiver import Receiver, Reply, Request, wait_until

FAULTS = {
    "503": Reply(503),
    "500": Reply(500),
    "429": Reply(429, headers={"Retry-After": "0"}),
    "dropped connection": Reply(None),
    "lost answer": Reply(None, keep=True),
}
FAULT_RATE = 0.3
BATCH_SPANS = 16
LONGEST_LIFE = 0.08

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [crash_actors.__name__, "tests.support.receiver", "opentelemetry_prism.export.transports.http"]
)


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)


class Round:
    def __init__(self, seed: int, folder: Path, backend: Receiver, tally: Tally) -> None:
        self.seed, self.folder, self.backend, self.tally = seed, folder, backend, tally
        self.chance, self.backend_chance = random.Random(seed), random.Random(f"backend {seed}")
        self.possible_resends = 0
        self.processes: list[BaseProcess] = []
        self.ended = folder / "ended"
        self.variables = environment(
            folder / "journal",
            backend.url,
            OTEL_BSP_SCHEDULE_DELAY="5",
            OTEL_BSP_MAX_EXPORT_BATCH_SIZE=str(BATCH_SPANS),
        )

    def play(self) -> None:
        self.ended.touch()
        self.backend.answer = self._answer
        adopters = (crash_actors.next_start, crash_actors.flush_command)
        try:
            writers = [self._start(crash_actors.writer) for _ in range(self.chance.randint(1, 2))]
            wait_until(lambda: self.ended.stat().st_size)
            self._kill(writers)
            self._kill([self._start(self.chance.choice((*adopters, crash_actors.writer))) for _ in range(2)])
            self.backend.answer = lambda request: Reply()
            self._start(crash_actors.flush_command).join(60)
            self._check(self.processes[-1].exitcode)
        finally:
            for process in self.processes:
                process.kill()
                process.join()

    def _answer(self, request: Request) -> Reply:
        if self.backend_chance.random() >= FAULT_RATE:
            return Reply()
        name = self.backend_chance.choice(list(FAULTS))
        self.tally.counts[f"backend: {name}"] += 1
        self.possible_resends += name == "lost answer"
        return FAULTS[name]

    def _start(self, role: Callable[[Path, int], None]) -> BaseProcess:
        arguments = (role, self.folder, self.chance.getrandbits(32), self.variables)
        process = _FORKS.Process(target=crash_actors.act, args=arguments, name=role.__name__)
        process.start()
        self.processes.append(process)
        return process

    def _kill(self, processes: list[BaseProcess]) -> None:
        for process in processes:
            time.sleep(self.chance.uniform(0, LONGEST_LIFE))
            process.kill()
            process.join()
            if process.exitcode == -signal.SIGKILL:
                self.tally.counts[f"killed: {process.name}"] += 1
                self.possible_resends += 1

    def _check(self, flush_status: int | None) -> None:
        record, log = self.ended.read_bytes(), (self.folder / "log").read_text()
        ended = {record[start : start + 8] for start in range(0, len(record), 8)}
        requests = [[span.span_id for span in request.spans] for request in list(self.backend.kept)]
        arrived = Counter(span_id for request in requests for span_id in request)
        lost, duplicated = len(ended - arrived.keys()), arrived.total() - len(arrived)
        self.tally.counts.update({"spans ended": len(ended), "spans lost": lost, "spans resent": duplicated})
        checks = {
            f"lost {lost} of {len(ended)} spans": lost,
            f"resent {duplicated} spans, over a request for each kill and lost answer": (
                duplicated > self.possible_resends * BATCH_SPANS
            ),
            "a request held a span twice": any(len(set(request)) < len(request) for request in requests),
            f"the last flush exited with {flush_status}": flush_status != 0,
            "a process printed a traceback": "Traceback" in log,
        }
        self.tally.failures += [
            f"seed {self.seed}: {text}\n{log}" for text, broken in checks.items() if broken
        ]


def play(seeds: range) -> Tally:
    tally = Tally()
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder, Receiver() as backend:
            Round(seed, Path(folder), backend, tally).play()
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the first round; each next round adds 1")
    options, began = parser.parse_args(), time.monotonic()
    tally = play(range(options.seed, options.seed + options.rounds))
    print(f"{options.rounds} rounds from seed {options.seed}, in {time.monotonic() - began:.0f} s")
    for name, count in sorted(tally.counts.items()):
        print(f"{name:30}{count:10,}")
    if tally.failures:
        raise SystemExit("\n".join(tally.failures))


if __name__ == "__main__":
    main()
