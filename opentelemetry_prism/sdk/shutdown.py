"""One deadline at exit for spans, metrics and logs together."""

import _thread
import atexit
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from opentelemetry_prism import forks
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.sdk import last_signal
from opentelemetry_prism.sdk.compat import late_gevent
from opentelemetry_prism.sdk.span_processor import ConfiguredSpanProcessor
from opentelemetry_prism.tracing import background

_POLL_SECONDS = 0.002
# An exit that follows a signal's flush this closely shares its deadline.
_SAME_EXIT_SECONDS = 1.0


class Part(Protocol):
    """A provider or a processor."""

    def force_flush(self) -> object: ...

    def shutdown(self) -> object: ...


class _Job:
    """A call that may hang, on a thread that exit does not wait for."""

    def __init__(self, call: Callable[[], object]) -> None:
        self.done = False
        self._call = call
        self._parked: dict[int, _thread.LockType] = {}

    def park(self) -> None:
        """Starts the thread ahead of time."""
        go = _thread.allocate_lock()
        go.acquire()

        def run_when_released() -> None:
            go.acquire()
            self._run()

        if background.start(run_when_released):
            self._parked = {os.getpid(): go}

    def begin(self) -> None:
        if go := self._parked.pop(os.getpid(), None):
            go.release()
        elif not background.start(self._run):
            self.done = True

    def _run(self) -> None:
        with Guard("Shutting down"):
            self._call()
        self.done = True


class _Exit:
    def __init__(self, spans: ConfiguredSpanProcessor, others: Sequence[Part], timeout: float) -> None:
        self._spans, self._others, self._timeout = spans, others, timeout
        self._shutdowns = [_Job(other.shutdown) for other in others]
        self._flush_began = self._flush_ended = -math.inf
        # Python 3.12 alone starts no thread while it exits, so there one has to be waiting.
        if sys.version_info[:2] == (3, 12):
            for job in self._shutdowns:
                job.park()
                forks.at_first_use(job.park)

    def shut_down(self) -> None:
        began = self._began()
        late_gevent.prepare_exit()
        self._spans.begin_exit(began)
        # All that an unused child holds is its parent's.
        jobs, self._shutdowns = [] if forks.is_unused_child() else self._shutdowns, []
        _run_beside(jobs, self._spans.shutdown, began + self._timeout)

    def flush(self) -> None:
        """Leaves half of the time to an exit that may follow."""
        self._flush_began = self._began()
        deadline = self._flush_began + self._timeout / 2
        jobs = [] if forks.is_unused_child() else [_Job(other.force_flush) for other in self._others]
        _run_beside(jobs, lambda: self._spans.send_until(deadline), deadline)
        self._flush_ended = time.monotonic()

    def _began(self) -> float:
        now = time.monotonic()
        if (since := now - self._flush_ended) < _SAME_EXIT_SECONDS:
            return self._flush_began + since
        return now


def _run_beside(jobs: Sequence[_Job], send_spans: Callable[[], object], deadline: float) -> None:
    for job in jobs:
        job.begin()
    send_spans()
    while not all(job.done for job in jobs) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def shut_down_at_exit(spans: ConfiguredSpanProcessor, others: Sequence[Part], timeout: float) -> None:
    step = _Exit(spans, others, timeout)
    atexit.register(step.shut_down)
    last_signal.watch(shut_down=step.shut_down, flush=step.flush)
