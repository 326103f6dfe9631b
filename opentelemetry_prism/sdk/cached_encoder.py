"""The quick way to filter and encode a plain SDK span: no failure, event, link or local name.

It reads the span's private fields, because its properties cost as much as all the rest. Before its first span
it checks itself against the general way, and steps aside if the two differ.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from operator import attrgetter, getitem
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanLimits
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import DEFAULT_TRACE_STATE, SpanContext, SpanKind, StatusCode, TraceFlags, TraceState

from opentelemetry_prism.conventions import OPERATION, SCOPE_NAME
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.journal.attributes import INT64_END, AttributeEncoder
from opentelemetry_prism.journal.encoding import MAX_VALUE_BYTES, SpanEncoder, end_field, span_head
from opentelemetry_prism.privacy import failed_errors, failed_traces, unknown
from opentelemetry_prism.privacy.filter import GenAIAttributeFilter
from opentelemetry_prism.sdk.cached_fields import CachedFields
from opentelemetry_prism.sdk.copied_spans import SdkSpan

_UNSET = StatusCode.UNSET
_is_short_name = functools.lru_cache(1024)(unknown.is_short_name)
_FIELDS = attrgetter(
    "_name",
    "_context",
    "_parent",
    "_kind._value_",
    "_start_time",
    "_end_time",
    "_instrumentation_scope._name",
    "_attributes._dict",
    "_status._status_code",
    "_status._description",
    "_events._dq",
    "_events.dropped",
    "_links._dq",
    "_links.dropped",
    "_attributes.dropped",
)


class CachedEncoder(CachedFields):
    def encode(self, span: ReadableSpan) -> bytes | None:
        """None if the span is not plain, or not sampled."""
        try:
            name, context, parent, kind, start, end, scope, attributes, code, *unusual = _FIELDS(span)
            trace_id, span_id, _, flags, state, _ = context
            if (
                any(unusual)
                or code is not _UNSET
                or not flags & 1
                or (state is not DEFAULT_TRACE_STATE and state)
            ):
                return None
            if type(start) is not int or not 0 <= start < INT64_END:
                return None
            if end is not None and (type(end) is not int or not 0 <= end < INT64_END):
                return None
            self.refresh()
            values = attributes.values()
            key = (*attributes, *map(type, values), scope)
            shape = self._shapes.get(key) or self._new_shape(key, span)
            if shape is None:
                return None
            columns, is_genai, is_foreign, error_keys = shape
            if is_foreign and not _is_short_name(name):
                return None
            if not is_genai:
                if self._filter.is_genai_scope(scope):  # It has shown a marker since.
                    self._shapes.pop(key, None)
                    return None
                if failed_traces.contains(trace_id):
                    return None
                if error_keys and any(failed_errors.is_quoted_in(attributes.get(x)) for x in error_keys):
                    return None
            fields = b"".join(map(getitem, columns, values))
            name_field = self.names.get(name) or self.new_name(name)
            head = span_head(trace_id, span_id, flags, parent and parent[1:3], name_field, kind, start)
            return head + fields if end is None else head + end_field(end) + fields
        # Another class of span, a value that cannot be a key, or a change by another thread.
        except (AttributeError, TypeError, ValueError, RuntimeError):
            return None

    def _takes(self, keys: tuple[Any, ...], types: tuple[type, ...]) -> bool:
        return bool(agrees_with_the_general_way())


class _Unchecked(CachedEncoder):
    def _takes(self, keys: tuple[Any, ...], types: tuple[type, ...]) -> bool:
        return True


@functools.cache
@guarded("Checking the quick encoder")
def agrees_with_the_general_way() -> bool:
    """It must take the first sample, and give the general way's bytes for each one that it takes."""
    attribute_filter, general = GenAIAttributeFilter(), SpanEncoder(str)
    quick = _Unchecked(attribute_filter, AttributeEncoder(str, MAX_VALUE_BYTES))
    pairs = [(quick.encode(x), general.span(x, attribute_filter.filter_span(x))) for x in _samples()]
    return pairs[0][0] is not None and all(ours in (None, theirs) for ours, theirs in pairs)


def _samples() -> Iterator[ReadableSpan]:
    """Plain spans, and one with each thing that the quick way must notice."""
    parent = SpanContext(1, 2, True, TraceFlags(1))
    plain, with_state = (SpanContext(1, 3, False, TraceFlags(1), x) for x in (None, TraceState([("a", "b")])))
    scope, resource = InstrumentationScope(SCOPE_NAME), Resource.get_empty()
    changes: list[Callable[[Span], object]] = [
        lambda span: None,
        lambda span: span.set_attribute(OPERATION, "chat"),
        lambda span: span.add_event("event"),
        lambda span: span.add_link(parent),
        lambda span: span.set_status(StatusCode.ERROR),
    ]
    limits = [SpanLimits(max_span_attributes=most, max_events=most, max_links=most) for most in (1, 0)]
    for context, limit, change in [
        *itertools.product([plain], limits, changes),
        (with_state, limits[0], changes[0]),
    ]:
        span = SdkSpan(
            "a",
            context,
            parent,
            resource=resource,
            kind=SpanKind.CLIENT,
            limits=limit,
            instrumentation_scope=scope,
        )
        span.start(4)
        change(span)
        span.end(5)
        yield span
