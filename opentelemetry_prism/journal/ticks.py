"""Calling a function every few seconds, on a system thread even where threads are greenlets.

A greenlet would stop while the program is blocked, and `gevent.wait()` would wait for it.
"""

import _thread
import sys
from _queue import Empty, SimpleQueue
from collections.abc import Callable
from contextlib import suppress
from types import BuiltinFunctionType

SECONDS = 3.0

_start_thread = _thread.start_new_thread


def start(tick: Callable[[], bool]) -> None:
    """Until `tick` returns False. It takes no lock, and does nothing if no such thread is to be had."""
    monkey = sys.modules.get("gevent.monkey")
    get_original = getattr(monkey, "get_original", None)
    start_thread = get_original("_thread", "start_new_thread") if get_original else _start_thread
    if isinstance(start_thread, BuiltinFunctionType):
        with suppress(RuntimeError):
            start_thread(_run, (tick,))


def _run(tick: Callable[[], bool]) -> None:
    never: SimpleQueue[None] = SimpleQueue()
    while True:
        with suppress(Empty):  # A sleep that nothing patches.
            never.get(timeout=SECONDS)
        if not tick():
            return
