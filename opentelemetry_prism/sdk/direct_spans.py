"""Our own spans, encoded for the journal as they are given, with none of the SDK's containers between.

Most of them are started, given attributes once, and ended. One of which anything more is asked becomes an
SDK span in place, through the SDK's constructor, so nothing here depends on the SDK's private fields.
"""

from collections.abc import Mapping
from time import time_ns
from typing import TYPE_CHECKING, Any

from opentelemetry.sdk.trace import Span, SpanProcessor
from opentelemetry.trace import SpanContext

from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.attributes import INT64_END
from opentelemetry_prism.journal.encoding import end_field
from opentelemetry_prism.journal.format import Kind
from opentelemetry_prism.sdk.copied_spans import SdkSpan
from opentelemetry_prism.tracing.endings import NO_LOCK, remove_locks

if TYPE_CHECKING:
    from opentelemetry_prism.sdk.direct_tracer import DirectTracer

_SPAN = Kind.SPAN


class _Started:
    """The processors of a span whose start they have had."""

    def __init__(self, processors: SpanProcessor) -> None:
        self._processors = processors

    def on_start(self, span: Span, parent_context: object = None) -> None:
        return None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._processors, name)


class _Held(SdkSpan):
    """What a direct span holds. It keeps this as an SDK span, since an earlier call may be under way."""

    direct_context: SpanContext
    direct_tracer: "DirectTracer"
    # The trace id and flags, and the span as a parent for `span_head`.
    direct_ids: tuple[int, Any, tuple[int, bool]]
    # The name, parent, kind, start time, attributes, resource and source.
    direct_start: tuple[Any, ...]
    # The bytes before the end time and those after it, and the secrets with which they were masked.
    direct_bytes: tuple[bytes, bytes, object]
    # The attributes that were set since, each with their bytes.
    direct_later: list[tuple[dict[str, Any], bytes]]
    direct_end: int | None = None
    direct_changing = False


class DirectSpan(_Held):
    """Any thread, finaliser or signal handler may use it at any time: each step is one assignment."""

    _lock = NO_LOCK

    @property
    def ends_with_no_lock(self) -> bool:
        return bool(self.direct_tracer.span_processor.are_ours)

    def get_span_context(self) -> SpanContext:
        return self.direct_context

    def is_recording(self) -> bool:
        return self.direct_end is None

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        later, first, tracer = self.direct_later, self.direct_start[4], self.direct_tracer
        if type(attributes) is dict and not later and self.direct_end is None:
            given = attributes.copy()
            if len(given) + len(first) <= tracer.max_attributes and first.keys().isdisjoint(given):
                try:
                    later.append((given, tracer.fields.encode(given)))
                    if len(later) == 1 and not self.direct_changing:
                        return
                except TypeError:
                    pass
        _become_sdk_span(self).set_attributes(attributes)

    def end(self, end_time: int | None = None) -> None:
        at, tracer, later = time_ns() if end_time is None else end_time, self.direct_tracer, self.direct_later
        head, fields, secrets = self.direct_bytes
        if (
            self.direct_changing
            or self.direct_end is not None
            or type(at) is not int
            or not 0 <= at < INT64_END
            or not tracer.span_processor.are_ours
            or secrets is not tracer.fields.refresh()
        ):
            _become_sdk_span(self).end(at)
            return
        payload = head + end_field(at) + fields + (later[0][1] if later else b"")
        self.direct_end = at
        try:
            tracer.append(tuple.__new__(Entry, (_SPAN, self.direct_start[6], payload, None)))
        except Exception as error:  # noqa: BLE001 - the guard, written out on the hottest path
            tracer.recorder.note_failure(_SPAN, error)

    def __getattr__(self, name: str) -> Any:
        """Each of the SDK's other methods and properties comes here, for the first field that it reads."""
        if name.startswith(("__", "direct_")):
            raise AttributeError(name)
        return getattr(_become_sdk_span(self), name)


def _become_sdk_span(span: DirectSpan) -> Span:
    """Callers may overlap. The first to finish its SDK span gives the fields."""
    span.direct_changing = True
    name, parent, kind, start, first, resource, _ = span.direct_start
    tracer, ended_at = span.direct_tracer, span.direct_end
    processors: Any = SpanProcessor() if ended_at is not None else _Started(tracer.span_processor)
    made = SdkSpan(
        name=name,
        context=span.direct_context,
        parent=parent,
        sampler=tracer.general.sampler,
        resource=resource,
        attributes=first,
        kind=kind,
        span_processor=processors,
        instrumentation_info=tracer.general.instrumentation_info,
        limits=tracer.limits,
        instrumentation_scope=tracer.scope,
    )
    made.start(start)
    for attributes, _ in list(span.direct_later):
        made.set_attributes(attributes)
    if ended_at is not None:
        made.end(ended_at)
    remove_locks(made)
    fields = vars(span)
    for key, value in fields.setdefault("direct_fields", vars(made)).items():
        fields.setdefault(key, value)
    span.__class__ = _Held  # type: ignore[assignment]
    return span
