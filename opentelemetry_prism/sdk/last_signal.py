"""Sending before uvicorn ends its process with a signal, which skips the exit handlers.

From 0.29, uvicorn shuts down on a signal, puts the earlier handlers back, and raises the signal again. We
step in at that last call: the others may be under way already, since it imports the app while it serves.
"""

import functools
import os
import signal
from collections.abc import Callable
from typing import Any
from weakref import WeakMethod

import wrapt

from opentelemetry_prism.guard import Guard, guarded

_Step = Callable[[], object]

_GUARD = Guard("Sending before a signal")
_steps: list[tuple[WeakMethod[_Step], WeakMethod[_Step]]] = []


def watch(*, shut_down: _Step, flush: _Step) -> None:
    """Two methods: for a signal that will end the process, and for a SIGTERM whose handler may end it."""
    _steps[:] = [pair for pair in _steps if pair[0]()] + [(WeakMethod(shut_down), WeakMethod(flush))]
    _watch_uvicorn()


@functools.cache
def _watch_uvicorn() -> None:
    wrapt.register_post_import_hook(_step_in, "uvicorn.server")


@guarded("Watching uvicorn")
def _step_in(server: Any) -> None:
    if getattr(server, "signal", None) is signal:
        server.signal = _SignalModule()


class _SignalModule:
    """`signal`, as uvicorn's server alone sees it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(signal, name)

    def raise_signal(self, number: int, /) -> None:
        try:
            with _GUARD:
                _send_before(number)
        finally:
            signal.raise_signal(number)


def _send_before(number: int) -> None:
    handler = signal.getsignal(number)
    if handler is signal.SIG_DFL and os.getpid() != 1:  # The kernel spares process 1.
        # A worker can be told twice: with its process group, and then by its parent.
        signal.signal(number, lambda *_: None)
        try:
            _run([shut_down() for shut_down, _ in _steps])
        finally:
            signal.signal(number, handler)
    elif callable(handler) and number == signal.SIGTERM:
        _run([flush() for _, flush in _steps])


def _run(steps: list[_Step | None]) -> None:
    for step in filter(None, steps):
        with _GUARD:
            step()
