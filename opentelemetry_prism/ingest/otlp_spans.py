"""The SDK's objects from OTLP's fields, whichever encoding they came in."""

import re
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
_REQUIRED = ("traceId", "spanId", "startTimeUnixNano", "endTimeUnixNano")
# A number from a later version of OTLP reads as the default.
_KINDS = {kind.value + 1: kind for kind in SpanKind}
# W3C Trace Context's list-member.
_STATE_MEMBER = re.compile(
    r"([a-z][a-z0-9_*/-]{0,255}|[a-z0-9][a-z0-9_*/-]{0,240}@[a-z][a-z0-9_*/-]{0,13})=([ -+\--<>-~]{1,256})"
)
_MAX_STATE_MEMBERS = 32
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
    given = (context.trace_id, context.span_id, 0 < start < INT64_END, 0 < end < INT64_END)
    if not all(given):
        raise InvalidError(f"has no {_REQUIRED[given.index(0)]}")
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
    trace_state = _trace_state(state) if state else None
    return SpanContext(trace_id, span_id, bool(flags & _IS_REMOTE), TraceFlags(flags & 0xFF), trace_state)


def event(name: str, attributes: dict[str, Any], time: int, dropped_attributes: int) -> Event:
    made = _Event(name, attributes, time)
    made.dropped_attributes = dropped_attributes
    return made


def link(target: SpanContext, attributes: dict[str, Any], dropped_attributes: int) -> Link:
    made = _Link(target, attributes)
    made.dropped_attributes = dropped_attributes
    return made


def _trace_state(header: str) -> TraceState | None:
    """None if it is not valid. The API's own reader would log the text of each such one."""
    members = [member.strip(" \t") for member in header.split(",", _MAX_STATE_MEMBERS)]
    matches = [_STATE_MEMBER.fullmatch(member) for member in members if member]
    pairs = {match[1]: match[2] for match in matches if match}
    return TraceState(list(pairs.items())) if len(pairs) == len(matches) <= _MAX_STATE_MEMBERS else None


def _status(code: int, message: str) -> Status:
    if code == StatusCode.ERROR.value:
        return Status(StatusCode.ERROR, message)
    return _OK if code == StatusCode.OK.value else _UNSET
