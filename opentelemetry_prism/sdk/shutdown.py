"""One deadline at exit for spans, metrics and logs together."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence

from opentelemetry_prism.guard import Guard
from opentelemetry_prism.sdk.compat import late_gevent
from opentelemetry_prism.sdk.span_processor import ConfiguredSpanProcessor

_POLL_SECONDS = 0.002


class _Job:
    """A shutdown that may hang, on a thread that exit does not wait for."""

    def __init__(self, shut_down: Callable[[], object]) -> None:
        self.done = False
        self._shut_down = shut_down
        self._parked: tuple[int, threading.Event] | None = None
        # Python 3.12 alone starts no thread while it exits, so there one has to be waiting.
        if sys.version_info[:2] == (3, 12):
            self._park()
            if hasattr(os, "register_at_fork"):
                os.register_at_fork(after_in_child=self._park)

    def begin(self) -> None:
        if self._parked is None or self._parked[0] != os.getpid():
            self._park()
        assert self._parked
        self._parked[1].set()

    def _park(self) -> None:
        self._parked = os.getpid(), threading.Event()
        threading.Thread(target=self._run, args=self._parked[1:], name="prism-exit", daemon=True).start()

    def _run(self, go: threading.Event) -> None:
        go.wait()
        with Guard("Shutting down"):
            self._shut_down()
        self.done = True


def shut_down_at_exit(
    spans: ConfiguredSpanProcessor, others: Sequence[Callable[[], object]], timeout: float
) -> None:
    jobs = [_Job(other) for other in others]

    @atexit.register
    def shut_down() -> None:
        deadline = time.monotonic() + timeout
        late_gevent.prepare_exit()
        spans.begin_exit()
        with Guard("Shutting down"):
            for job in jobs:
                job.begin()
        spans.shutdown()
        while not all(job.done for job in jobs) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
