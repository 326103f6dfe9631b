"""OTLP/JSON trace requests as the SDK's spans, which is what the filter reads."""

from collections.abc import Callable, Iterable, Iterator

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, StatusCode

from opentelemetry_prism.agent_clis.json_values import Located, Skip
from opentelemetry_prism.ingest import otlp_spans
from opentelemetry_prism.ingest.otlp_values import (
    InvalidError,
    Node,
    TooDeepError,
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
_UINT32_END = 1 << 32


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


def read_request(request: object, reject: Callable[[str], None]) -> Iterator[ReadableSpan]:
    """`reject` is told why, for each span that is not valid. Any other fault raises InvalidError."""
    for group in _resource_spans(as_node(request)):
        for span, resource, scope in _spans_in(group):
            try:
                yield _span(as_node(span), resource, scope)
            except TooDeepError:
                raise
            except InvalidError as error:
                reject(str(error))


def _request(groups: list[Node], place: str, skip: Skip) -> Iterator[ReadableSpan]:
    number = 0
    for group_number, group in enumerate(groups, 1):
        try:
            spans = _spans_in(group)
        except InvalidError as error:
            skip(f"{place}, resource {group_number}", str(error))
            continue
        for span, resource, scope in spans:
            number += 1
            try:
                yield _span(as_node(span), resource, scope)
            except InvalidError as error:
                skip(f"{place}, span {number}", str(error))


def _spans_in(group: Node) -> Iterator[tuple[object, Resource, InstrumentationScope]]:
    resource = Resource(attributes(field(group, "resource", dict)), field(group, "schemaUrl", str))
    scopes = [(_scope(item), field(item, "spans", list)) for item in nodes(group, "scopeSpans")]
    if not scopes and "instrumentationLibrarySpans" in group:
        raise InvalidError("has instrumentationLibrarySpans, which OTLP replaced with scopeSpans")
    return ((span, resource, scope) for scope, spans in scopes for span in spans)


def _scope(group: Node) -> InstrumentationScope:
    scope = field(group, "scope", dict)
    name, version = field(scope, "name", str), field(scope, "version", str)
    return InstrumentationScope(name, version, field(group, "schemaUrl", str), attributes(scope))


def _span(node: Node, resource: Resource, scope: InstrumentationScope) -> ReadableSpan:
    status = field(node, "status", dict)
    code = enum(status, "code", _CODES)
    return otlp_spans.span(
        context=_context(node, otlp_spans.SAMPLED),
        times=(integer(node, "startTimeUnixNano"), integer(node, "endTimeUnixNano")),
        parent_id=identifier(node, "parentSpanId", 8),
        name=field(node, "name", str),
        kind=enum(node, "kind", _KINDS),
        status=(code, field(status, "message", str) if code == StatusCode.ERROR.value else ""),
        attributes=attributes(node),
        events=list(map(_event, nodes(node, "events"))) if "events" in node else [],
        links=list(map(_link, nodes(node, "links"))) if "links" in node else [],
        dropped=(_dropped(node), _count(node, "droppedEventsCount"), _count(node, "droppedLinksCount")),
        resource=resource,
        scope=scope,
    )


def _context(node: Node, more_flags: int = 0) -> SpanContext:
    flags, state = _count(node, "flags") | more_flags, field(node, "traceState", str)
    return otlp_spans.context(identifier(node, "traceId", 16), identifier(node, "spanId", 8), flags, state)


def _event(node: Node) -> Event:
    name, time = field(node, "name", str), integer(node, "timeUnixNano")
    return otlp_spans.event(name, attributes(node), time, _dropped(node))


def _link(node: Node) -> Link:
    return otlp_spans.link(_context(node), attributes(node), _dropped(node))


def _dropped(node: Node) -> int:
    return _count(node, "droppedAttributesCount")


def _count(node: Node, key: str) -> int:
    return 0 if node.get(key) is None else integer(node, key, 0, _UINT32_END)
