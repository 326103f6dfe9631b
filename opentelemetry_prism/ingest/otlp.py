"""OTLP/JSON trace requests as the SDK's spans, which is what the filter reads."""

from collections.abc import Iterable, Iterator

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags, TraceState

from opentelemetry_prism.agent_clis.json_values import Located, Skip
from opentelemetry_prism.ingest.otlp_values import (
    InvalidError,
    Node,
    as_node,
    attributes,
    enum,
    field,
    identifier,
    integer,
    nodes,
)

_OTHER_SIGNALS = {"resourceLogs": "logs", "resourceMetrics": "metrics", "resourceProfiles": "profiles"}
_KINDS = ("SPAN_KIND_UNSPECIFIED", *(f"SPAN_KIND_{kind.name}" for kind in SpanKind))
_CODES = tuple(f"STATUS_CODE_{code.name}" for code in StatusCode)
_IS_REMOTE = 0x200
_UINT32_END = 1 << 32


# The SDK works these counts out from its bounded containers. Here they are given.
class _Span(ReadableSpan):
    dropped_attributes = dropped_events = dropped_links = 0


class _Event(Event):
    dropped_attributes = 0


class _Link(Link):
    dropped_attributes = 0


def recognises(value: Node) -> bool:
    return "resourceSpans" in value or not _OTHER_SIGNALS.keys().isdisjoint(value)


def read(records: Iterable[Located], skip: Skip) -> Iterator[ReadableSpan]:
    for place, value in records:
        try:
            groups = _resource_spans(as_node(value))
        except InvalidError as error:
            skip(place, str(error))
        else:
            yield from _request(groups, place, skip)


def _resource_spans(request: Node) -> list[Node]:
    # An empty request is `{}`, since protobuf leaves out an empty list.
    if request and "resourceSpans" not in request:
        for key, signal in _OTHER_SIGNALS.items():
            if key in request:
                raise InvalidError(f"holds OTLP {signal}, and only traces can be imported")
        raise InvalidError("has no resourceSpans")
    return nodes(request, "resourceSpans")


def _request(groups: list[Node], place: str, skip: Skip) -> Iterator[ReadableSpan]:
    number = 0
    for group_number, group in enumerate(groups, 1):
        try:
            resource = Resource(attributes(field(group, "resource", dict)), field(group, "schemaUrl", str))
            scopes = [(_scope(item), field(item, "spans", list)) for item in nodes(group, "scopeSpans")]
            if not scopes and "instrumentationLibrarySpans" in group:
                raise InvalidError("has instrumentationLibrarySpans, which OTLP replaced with scopeSpans")
        except InvalidError as error:
            skip(f"{place}, resource {group_number}", str(error))
            continue
        for scope, spans in scopes:
            for span in spans:
                number += 1
                try:
                    yield _span(as_node(span), resource, scope)
                except InvalidError as error:
                    skip(f"{place}, span {number}", str(error))


def _scope(group: Node) -> InstrumentationScope:
    scope = field(group, "scope", dict)
    name, version = field(scope, "name", str), field(scope, "version", str)
    return InstrumentationScope(name, version, field(group, "schemaUrl", str), attributes(scope))


def _span(node: Node, resource: Resource, scope: InstrumentationScope) -> ReadableSpan:
    # A span that was exported was sampled, though many exporters leave the flag out.
    context = _context(node, TraceFlags.SAMPLED)
    start, end = integer(node, "startTimeUnixNano"), integer(node, "endTimeUnixNano")
    required = {
        "traceId": context.trace_id,
        "spanId": context.span_id,
        "startTimeUnixNano": start,
        "endTimeUnixNano": end,
    }
    for key, value in required.items():
        if not value:
            raise InvalidError(f"has no {key}")
    parent_id, status = identifier(node, "parentSpanId", 8), field(node, "status", dict)
    code = StatusCode(enum(status, "code", _CODES))
    span = _Span(
        name=field(node, "name", str),
        context=context,
        parent=SpanContext(context.trace_id, parent_id, context.is_remote) if parent_id else None,
        resource=resource,
        attributes=attributes(node),
        events=[_event(item) for item in nodes(node, "events")],
        links=[_link(item) for item in nodes(node, "links")],
        kind=SpanKind(max(enum(node, "kind", _KINDS) - 1, 0)),
        status=Status(code, field(status, "message", str) if code is StatusCode.ERROR else None),
        start_time=start,
        end_time=end,
        instrumentation_scope=scope,
    )
    span.dropped_attributes = _count(node, "droppedAttributesCount")
    span.dropped_events = _count(node, "droppedEventsCount")
    span.dropped_links = _count(node, "droppedLinksCount")
    return span


def _context(node: Node, more_flags: int = 0) -> SpanContext:
    flags, state = _count(node, "flags"), field(node, "traceState", str)
    return SpanContext(
        identifier(node, "traceId", 16),
        identifier(node, "spanId", 8),
        bool(flags & _IS_REMOTE),
        TraceFlags(flags & 0xFF | more_flags),
        TraceState.from_header([state]) if state else None,
    )


def _event(node: Node) -> Event:
    event = _Event(field(node, "name", str), attributes(node), integer(node, "timeUnixNano"))
    event.dropped_attributes = _count(node, "droppedAttributesCount")
    return event


def _link(node: Node) -> Link:
    link = _Link(_context(node), attributes(node))
    link.dropped_attributes = _count(node, "droppedAttributesCount")
    return link


def _count(node: Node, key: str) -> int:
    return integer(node, key, end=_UINT32_END)
