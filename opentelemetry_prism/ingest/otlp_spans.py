"""The SDK's objects from OTLP's fields, whichever encoding they came in."""

from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags, TraceState

from opentelemetry_prism.ingest.otlp_values import InvalidError
from opentelemetry_prism.journal.attributes import INT64_END

# A span that was exported was sampled, though many exporters leave the flag out.
SAMPLED = TraceFlags.SAMPLED
_IS_REMOTE = 0x200
# A number from a later version of OTLP reads as the default.
_KINDS = {kind.value + 1: kind for kind in SpanKind}
_UNSET, _OK = Status(), Status(StatusCode.OK)


# The SDK works these counts out from its bounded containers. Here they are given.
class _Span(ReadableSpan):
    dropped_attributes = dropped_events = dropped_links = 0


class _Event(Event):
    dropped_attributes = 0


class _Link(Link):
    dropped_attributes = 0


def span(
    *,
    name: str,
    context: SpanContext,
    parent_id: int,
    kind: int,
    times: tuple[int, int],
    status: tuple[int, str],
    attributes: dict[str, Any],
    events: list[Event],
    links: list[Link],
    dropped: tuple[int, int, int],
    resource: Resource,
    scope: InstrumentationScope,
) -> ReadableSpan:
    """`dropped` counts attributes, events and links."""
    start, end = times
    required = {
        "traceId": context.trace_id,
        "spanId": context.span_id,
        "startTimeUnixNano": 0 < start < INT64_END,
        "endTimeUnixNano": 0 < end < INT64_END,
    }
    for key, value in required.items():
        if not value:
            raise InvalidError(f"has no {key}")
    made = _Span(
        name=name,
        context=context,
        parent=SpanContext(context.trace_id, parent_id, context.is_remote) if parent_id else None,
        resource=resource,
        attributes=attributes,
        events=events,
        links=links,
        kind=_KINDS.get(kind, SpanKind.INTERNAL),
        status=_status(*status),
        start_time=start,
        end_time=end,
        instrumentation_scope=scope,
    )
    made.dropped_attributes, made.dropped_events, made.dropped_links = dropped
    return made


def context(trace_id: int, span_id: int, flags: int, state: str) -> SpanContext:
    trace_state = TraceState.from_header([state]) if state else None
    return SpanContext(trace_id, span_id, bool(flags & _IS_REMOTE), TraceFlags(flags & 0xFF), trace_state)


def event(name: str, attributes: dict[str, Any], time: int, dropped_attributes: int) -> Event:
    made = _Event(name, attributes, time)
    made.dropped_attributes = dropped_attributes
    return made


def link(target: SpanContext, attributes: dict[str, Any], dropped_attributes: int) -> Link:
    made = _Link(target, attributes)
    made.dropped_attributes = dropped_attributes
    return made


def _status(code: int, message: str) -> Status:
    if code == StatusCode.ERROR.value:
        return Status(StatusCode.ERROR, message)
    return _OK if code == StatusCode.OK.value else _UNSET
