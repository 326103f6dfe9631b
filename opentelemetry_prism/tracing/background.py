"""A job on a thread of its own, started from any instruction."""

import _thread
from collections.abc import Callable


def start(job: Callable[[], object]) -> bool:
    """`threading.Thread.start` would take locks. False if no thread is to be had."""
    try:
        _thread.start_new_thread(job, ())
    except RuntimeError:
        return False
    return True
