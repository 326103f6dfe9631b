"""Keeping `fork` from copying something that our thread is in the middle of.

Python's import locks, OpenSSL's and the metrics SDK's would hang the child, and a descriptor that is not yet
listed would stay open in it. A fork waits for our thread to leave such code, but only briefly: a thread that
is still there is waiting for the network, and holds no lock.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import get_ident

_POLL_SECONDS = 0.002

# Until when each block of ours, and each fork under way, holds the other side back.
_blocks: dict[object, float] = {}
_forks: dict[int, float] = {}


@contextmanager
def fork_waits(seconds: float = 0.5) -> Iterator[None]:
    token = object()
    try:
        while True:
            _blocks[token] = time.monotonic() + seconds
            if not _forks or not _another_thread_forks():
                break
            del _blocks[token]
            time.sleep(_POLL_SECONDS)
        yield
    finally:
        _blocks.pop(token, None)


def _another_thread_forks() -> bool:
    now, thread = time.monotonic(), get_ident()
    return any(until > now for forking, until in _forks.copy().items() if forking != thread)


@contextmanager
def importing() -> Iterator[None]:
    """Around an import that is put off until its first use, which may be at exit."""
    with fork_waits(2.0):
        yield
    # Any `eval`, as in `namedtuple`, makes Python forget an unhandled Ctrl-C and exit with 1. An `exec` that
    # raises one reminds it. At a prompt, Ctrl-C has ended nothing.
    if type(getattr(sys, "last_value", None)) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


def _before_fork() -> None:
    _forks[get_ident()] = time.monotonic() + 3
    while max(list(_blocks.values()), default=0) > time.monotonic():
        time.sleep(_POLL_SECONDS)


def _in_parent() -> None:
    _forks.pop(get_ident(), None)


def _in_child() -> None:
    _blocks.clear()
    _forks.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
