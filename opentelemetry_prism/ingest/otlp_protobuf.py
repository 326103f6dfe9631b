"""OTLP protobuf trace requests as the SDK's spans, which is what the filter reads."""

from collections.abc import Callable, Iterator

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext

from opentelemetry_prism.ingest import otlp_spans
from opentelemetry_prism.ingest.otlp_values import InvalidError
from opentelemetry_prism.model.decoding import read_attributes


def read_request(request: ExportTraceServiceRequest, reject: Callable[[str], None]) -> Iterator[ReadableSpan]:
    """`reject` is told why, for each span that is not valid."""
    for group in request.resource_spans:
        resource = Resource(read_attributes(group.resource.attributes), group.schema_url)
        for item in group.scope_spans:
            given = item.scope
            scope = InstrumentationScope(
                given.name, given.version, item.schema_url, read_attributes(given.attributes)
            )
            for span in item.spans:
                try:
                    yield _span(span, resource, scope)
                except InvalidError as error:
                    reject(str(error))


def _span(span: trace_pb2.Span, resource: Resource, scope: InstrumentationScope) -> ReadableSpan:
    status, events, links = span.status, span.events, span.links
    return otlp_spans.span(
        name=span.name,
        context=_context(span, otlp_spans.SAMPLED),
        parent_id=_identifier(span.parent_span_id, "parentSpanId", 8),
        kind=span.kind,
        times=(span.start_time_unix_nano, span.end_time_unix_nano),
        status=(status.code, status.message),
        attributes=read_attributes(span.attributes),
        events=list(map(_event, events)) if events else [],
        links=list(map(_link, links)) if links else [],
        dropped=(span.dropped_attributes_count, span.dropped_events_count, span.dropped_links_count),
        resource=resource,
        scope=scope,
    )


def _context(given: trace_pb2.Span | trace_pb2.Span.Link, more_flags: int = 0) -> SpanContext:
    trace_id, span_id = _identifier(given.trace_id, "traceId", 16), _identifier(given.span_id, "spanId", 8)
    return otlp_spans.context(trace_id, span_id, given.flags | more_flags, given.trace_state)


def _event(event: trace_pb2.Span.Event) -> Event:
    attributes = read_attributes(event.attributes)
    return otlp_spans.event(event.name, attributes, event.time_unix_nano, event.dropped_attributes_count)


def _link(link: trace_pb2.Span.Link) -> Link:
    return otlp_spans.link(_context(link), read_attributes(link.attributes), link.dropped_attributes_count)


def _identifier(data: bytes, key: str, size: int) -> int:
    if len(data) not in (0, size):
        raise InvalidError(f"has a {key} that is not {size} bytes")
    return int.from_bytes(data, "big")
