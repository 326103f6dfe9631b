"""From a run's id to its trace, for the newest runs of this process."""

import weakref
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from opentelemetry.trace import SpanContext, format_trace_id

from opentelemetry_prism.guard import Guard, guarded, notice
from opentelemetry_prism.tracing import contexts, values

if TYPE_CHECKING:
    from opentelemetry_prism.tracing.agents import Run

Listener = Callable[[str, str], object]

MAX_REFERENCES = 10_000
_LISTENING = Guard("on_trace_reference")


class Reference(NamedTuple):
    span_context: SpanContext
    stamp: contexts.Stamp


_limit = 1024
_newest: OrderedDict[str, Reference] = OrderedDict()
# A long run is still found after its sub-agents have pushed it out of the newest.
_open: dict[str, "weakref.ref[Run]"] = {}
_listeners: list[Listener] = []


@guarded("Looking up a run")
def trace_id(run_id: str) -> str | None:
    """The trace of one of the newest runs, as 32 hexadecimal digits. None for any other id."""
    reference = find(values.text(run_id) or "")
    return format_trace_id(reference.span_context.trace_id) if reference else None


def find(run_id: str) -> Reference | None:
    return _newest.get(run_id)


def open_run(run_id: str) -> "Run | None":
    held = _open.get(run_id)
    return None if held is None else held()


def remember(run: "Run", stamp: contexts.Stamp) -> None:
    span_context = run.span.get_span_context()
    if not span_context.is_valid:
        return
    _open[run.id] = weakref.ref(run, partial(_forget, run.id))
    _newest.pop(run.id, None)  # A run that resumes under its id is the newest again.
    _newest[run.id] = Reference(span_context, stamp)
    _trim()
    for listener in tuple(_listeners):
        with _LISTENING:
            listener(run.id, format_trace_id(span_context.trace_id))


def note_ending(run: "Run") -> None:
    if (held := _open.get(run.id)) is not None and held() is run:
        _open.pop(run.id, None)


def listen(listener: Listener) -> None:
    if listener not in _listeners:
        _listeners.append(listener)


def keep(limit: object) -> None:
    """Sets how many runs are remembered."""
    global _limit
    wanted = values.count(limit)
    if wanted is not None:
        _limit = min(wanted, MAX_REFERENCES)
        _trim()
    if wanted != _limit:
        notice(f"max_trace_references must be a whole number from 0 to {MAX_REFERENCES}. Using {_limit}.")


def _forget(run_id: str, dropped: "weakref.ref[Run]") -> None:
    if _open.get(run_id) is dropped:
        _open.pop(run_id, None)


def _trim() -> None:
    try:
        while len(_newest) > _limit:
            _newest.popitem(last=False)
    except KeyError:
        pass  # Another thread took the last one.
