"""Work whose end waits on an object that the app may keep for ever. It is cancelled at a normal exit."""

import atexit
import functools
import os
import weakref
from typing import Protocol

from opentelemetry import trace

from opentelemetry_prism.guard import guarded


class _Work(Protocol):
    def cancel(self) -> None: ...


_first: dict[int, weakref.ref[_Work]] = {}
_rest: dict[int, weakref.ref[_Work]] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_first.clear)
    os.register_at_fork(after_in_child=_rest.clear)


@guarded("Noting unfinished work")
def cancel_at_exit(work: _Work, *, first: bool = False) -> None:
    """The newest is cancelled first. `first` is for work that knows when the work inside it last ran."""
    _register(id(trace.get_tracer_provider()))
    key, known = id(work), _first if first else _rest
    known[key] = weakref.ref(work, lambda _: known.pop(key, None))


@functools.cache
def _register(provider: int) -> None:
    # Once the provider exists: exit handlers run newest first, so ours precedes its shutdown.
    atexit.register(_cancel_all)


def _cancel_all() -> None:
    for known in (_first, _rest):
        for reference in reversed(known.copy().values()):
            if (work := reference()) is not None:
                work.cancel()
