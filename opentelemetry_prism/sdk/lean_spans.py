"""Our own spans, started with less work. They are SDK spans, and end as any other does.

The SDK gives each span two locked lists and cleans each attribute through several calls. Most of ours have no
event or link, and only plain values. Whatever is not plain goes to the SDK's own tracer.
"""

import time
from collections.abc import Mapping
from typing import Any

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Event, ReadableSpan, Span, Tracer, sampling
from opentelemetry.sdk.util import BoundedList
from opentelemetry.trace import (
    DEFAULT_TRACE_STATE,
    INVALID_SPAN_CONTEXT,
    Link,
    SpanContext,
    SpanKind,
    TraceFlags,
)

from opentelemetry_prism.sdk.compat import shortcuts
from opentelemetry_prism.sdk.ids import PrivateIdGenerator
from opentelemetry_prism.tracing.contexts import SPAN
from opentelemetry_prism.tracing.endings import NO_LOCK
from opentelemetry_prism.tracing.randomness import draw

_MAX_ATTRIBUTES = 128
_PLAIN = frozenset((str, int, float, bool, tuple))
_TEXT = frozenset((str,))
# Of a parent's flags, a child keeps only these.
_FLAGS = [TraceFlags(flags) for flags in range(4)]
_SAMPLED, _ROOT_FLAGS = TraceFlags.SAMPLED, TraceFlags.SAMPLED | 2  # The flag for a random id.


def _are_plain(attributes: Any) -> bool:
    """True only if the SDK's cleaning would change nothing."""
    if type(attributes) is not dict or "" in attributes or not _TEXT.issuperset(map(type, attributes)):
        return False
    kinds = set(map(type, attributes.values()))
    if tuple in kinds:
        for value in attributes.values():
            if type(value) is tuple and not _TEXT.issuperset(map(type, value)):
                return False
    return kinds <= _PLAIN


class _Attributes(BoundedAttributes):
    maxlen, max_value_len, dropped = _MAX_ATTRIBUTES, None, 0
    _immutable = _dropped_logged = False
    _lock = NO_LOCK

    def __init__(self, plain: dict[str, Any]) -> None:
        self._dict = plain

    def _set_items(self, attributes: Mapping[str, Any]) -> None:
        if _are_plain(attributes) and len(attributes) + len(self._dict) <= _MAX_ATTRIBUTES:
            self._dict.update(attributes)
        else:
            super()._set_items(attributes)


def _new_list(limit: int | None) -> BoundedList[Any]:
    made: BoundedList[Any] = BoundedList(limit)
    made._lock = NO_LOCK
    return made


_NONE = _new_list(0)


class _LeanSpan(Span):
    """A subclass for each tracer holds the fields that all its spans share."""

    def _add_event(self, event: Event) -> None:
        vars(self).setdefault("_events", _new_list(self._limits.max_events))
        super()._add_event(event)

    def _add_link(self, link: Link) -> None:
        vars(self).setdefault("_links", _new_list(self._limits.max_links))
        super()._add_link(link)

    def _readable_span(self) -> ReadableSpan:
        return self


def lean(tracer: object) -> object:
    """A `LeanTracer` if this one has the default sampler and limits, our ids, and no metrics of its own."""
    if (
        shortcuts.FIT
        and type(tracer) is Tracer
        and tracer.sampler is sampling.DEFAULT_ON
        and type(tracer.id_generator) is PrivateIdGenerator
        and type(tracer._tracer_metrics).__name__ == "NoOpTracerMetrics"
        and tracer._span_limits.max_span_attributes == _MAX_ATTRIBUTES
        and tracer._span_limits.max_span_attribute_length is None
    ):
        return LeanTracer(tracer)
    return tracer


class LeanTracer:
    def __init__(self, tracer: Tracer) -> None:
        self.span_processor = tracer.span_processor
        self._tracer = tracer
        model = object.__new__(_LeanSpan)
        Span.__init__(
            model,
            "",
            INVALID_SPAN_CONTEXT,
            sampler=tracer.sampler,
            resource=tracer.resource,
            span_processor=tracer.span_processor,
            instrumentation_info=tracer.instrumentation_info,
            limits=tracer._span_limits,
            instrumentation_scope=tracer._instrumentation_scope,
        )
        shared = vars(model) | {"_events": _NONE, "_links": _NONE, "_lock": NO_LOCK}
        self._class: Any = type("_Span", (_LeanSpan,), shared)

    def start_span(
        self,
        name: str,
        context: Context,
        kind: SpanKind = SpanKind.INTERNAL,
        attributes: Any = None,
        start_time: int | None = None,
    ) -> Any:
        """The span takes over `attributes`."""
        tracer, above = self._tracer, context.get(SPAN)
        parent = None if above is None else above.get_span_context()  # type: ignore[attr-defined]
        if parent is None:
            trace_id, flags, state = draw(128), _ROOT_FLAGS, DEFAULT_TRACE_STATE
        else:
            trace_id, _, _, flags, state, _ = parent if type(parent) is SpanContext else INVALID_SPAN_CONTEXT
        plain = trace_id and flags & _SAMPLED and tracer._tracer_config.is_enabled
        if not (plain and _are_plain(attributes) and len(attributes) <= _MAX_ATTRIBUTES):
            return tracer.start_span(name, context, kind, attributes, start_time=start_time)
        ids = (
            trace_id,
            draw(64),
            False,
            _FLAGS[flags & _ROOT_FLAGS],
            state,
            True,
        )
        span = object.__new__(self._class)
        span._name, span._kind, span._resource = name, kind, tracer.resource
        span._context, span._parent = tuple.__new__(SpanContext, ids), parent
        span._attributes = _Attributes(attributes)
        span._start_time, span._end_time = start_time or time.time_ns(), None
        self.span_processor.on_start(span, context)
        return span
