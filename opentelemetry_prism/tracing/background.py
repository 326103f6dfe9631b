"""A short job on a thread of its own, started from any instruction."""

import _thread
from collections.abc import Callable
from contextlib import suppress


def start(job: Callable[[], object]) -> None:
    """`threading.Thread.start` would take locks. With no thread to be had, the job's next caller does it."""
    with suppress(RuntimeError):
        _thread.start_new_thread(job, ())
