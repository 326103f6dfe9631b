"""Keeping `fork` from copying something that our thread is in the middle of, and keeping a child idle.

Python's import locks, OpenSSL's and the metrics SDK's would hang the child, and a descriptor that is not yet
listed would stay open in it. A fork waits for our thread to leave such code, but only briefly: a thread that
is still there is waiting for the network, and holds no lock.

No fork hook of ours starts a thread or lets another greenlet run. gevent's `subprocess` forks in Python, and
the child would repeat the work of each greenlet that is ready. So threads wait for a child's first use.
"""

import os
import sys
import time
from _queue import Empty, SimpleQueue
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import get_native_id

_POLL_SECONDS = 0.002

# Until when each block of ours, and each fork under way, holds the other side back. Threads go by the
# system's ids, which greenlets share.
_blocks: dict[tuple[int, object], float] = {}
_forks: dict[int, float] = {}
_turn: dict[str, object] = {}
_starts: list[Callable[[], object]] = []
_starts_due: list[Callable[[], object]] = []
_unused = False


def at_first_use(start: Callable[[], object]) -> None:
    """`start` is called once in each forked child, maybe from a signal handler. It takes no lock."""
    _starts.append(start)


def note_use() -> None:
    """This process has made a span, a measurement or a log record."""
    global _unused
    _unused = False
    with suppress(IndexError):
        while _starts_due:
            _starts_due.pop()()


def is_unused_child() -> bool:
    return _unused


def let_end(thread: object) -> None:
    """Under gevent a parent's thread lives on in the child, unlisted, and prints a KeyError as it ends."""
    vars(thread)["_delete"] = lambda: None


@contextmanager
def fork_waits(seconds: float = 0.5) -> Iterator[None]:
    token = get_native_id(), object()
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
    now, thread = time.monotonic(), get_native_id()
    return any(until > now for forking, until in _forks.copy().items() if forking != thread)


@contextmanager
def importing() -> Iterator[None]:
    """Around an import that is put off until its first use, which may be at exit."""
    # One at a time: once gevent has patched, a real thread that waits for an import lock is never woken.
    token, deadline = object(), time.monotonic() + 2
    try:
        while _turn.setdefault("import", token) is not token and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        with fork_waits(2.0):
            yield
    finally:
        _turn.clear()
    # Any `eval`, as in `namedtuple`, makes Python forget an unhandled Ctrl-C and exit with 1. An `exec` that
    # raises one reminds it. At a prompt, Ctrl-C has ended nothing.
    if type(getattr(sys, "last_value", None)) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


def _before_fork() -> None:
    thread = get_native_id()
    _forks[thread] = time.monotonic() + 3
    while any(until > time.monotonic() for (inside, _), until in _blocks.copy().items() if inside != thread):
        with suppress(Empty):  # A sleep that gevent does not patch.
            SimpleQueue().get(timeout=_POLL_SECONDS)


def _in_parent() -> None:
    _forks.pop(get_native_id(), None)


def _in_child() -> None:
    global _unused
    _unused, _starts_due[:] = True, _starts
    _blocks.clear()
    _turn.clear()
    _forks.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
