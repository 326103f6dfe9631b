"""Ending an SDK span from any instruction, without waiting for a lock.

A finaliser or a signal handler can end a span while its own thread holds one of the SDK's locks, and on
Python 3.14 Ctrl-C can leave one held for good.
"""

import os
import sys
from collections import deque
from contextlib import suppress
from types import FrameType
from typing import Any
from weakref import WeakSet

from opentelemetry.trace import Span

from opentelemetry_prism.guard import Guard
from opentelemetry_prism.tracing import background


class _NoLock:
    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        # A span that ends in the middle of a change refuses it by raising. Any other late change is ignored.
        return kind is TypeError and (str(error) == "" or "immutable" in str(error))


NO_LOCK: Any = _NoLock()
# Each has `record_if_open(span)`.
journals: WeakSet[Any] = WeakSet()

_GUARD = Guard("Ending a span")
_under_way: dict[int, None] = {}
_put_off: deque[tuple[Span, int | None]] = deque()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_under_way.clear)
    os.register_at_fork(after_in_child=_put_off.clear)


def remove_locks(span: Any) -> None:
    """Each of a span's locks guards one step on a dict or a deque, and a scope ends its span only once.

    The SDK offers no public way. A span of another make is left as it is.
    """
    try:
        if span._lock is not NO_LOCK:
            span._lock = span._attributes._lock = span._events._lock = span._links._lock = NO_LOCK
    except AttributeError:
        pass


def end(span: Span, at: int | None, *, abrupt: bool = False) -> None:
    """Processors and exporters have locks of their own, so an ending that interrupts the SDK is put off.

    It can do so only inside another ending, or if it is `abrupt`, as a finaliser's is.
    """
    may_interrupt = (abrupt or _under_way) and not getattr(span, "ends_with_no_lock", False)
    if may_interrupt and interrupts("opentelemetry.sdk"):
        _put_off.append((span, at))
        if not _under_way:
            background.start(finish_put_off)
        return
    key = id(span)
    _under_way[key] = None
    try:
        span.end(at)
    finally:
        _under_way.pop(key, None)
        if _put_off:
            finish_put_off()


def finish_put_off() -> None:
    if _put_off and not interrupts("opentelemetry.sdk", "on_end"):
        with suppress(IndexError):
            while ending := _put_off.popleft():
                key = id(ending)
                _under_way[key] = None
                try:
                    with _GUARD:
                        if not _has_ended(ending[0]):
                            ending[0].end(ending[1])
                except BaseException:
                    finish_interrupted(ending[0])
                    raise
                finally:
                    _under_way.pop(key, None)


def finish_interrupted(span: Span) -> None:
    """An interrupt has cut this span's ending short, maybe after the SDK took it for ended."""
    with _GUARD:
        if not _has_ended(span):
            end(span, None, abrupt=True)
        elif span.get_span_context().trace_flags.sampled:
            for journal in list(journals):
                journal.record_if_open(span)


def span_begun_under(interrupt: BaseException) -> Span | None:
    """The span that a tracer had started, and not yet returned, when the interrupt came."""
    trace = interrupt.__traceback__
    while trace is not None:
        if trace.tb_frame.f_code.co_name == "start_span":
            span: Any = trace.tb_frame.f_locals.get("span")
            if isinstance(span, Span) and getattr(span, "start_time", None) is not None:
                return span
        trace = trace.tb_next
    return None


def _has_ended(span: Span) -> bool:
    return not span.is_recording() or getattr(span, "end_time", None) is not None


def interrupts(package: str, function: str | None = None) -> bool:
    """Whether this thread is inside that package, or inside that function of it."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if str(frame.f_globals.get("__name__")).startswith(package) and function in (
            None,
            frame.f_code.co_name,
        ):
            return True
        frame = frame.f_back
    return False
