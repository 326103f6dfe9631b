"""Turns an OTLP/JSON document back into real SDK spans and log records."""

from opentelemetry.context import Context
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, set_span_in_context

from tests.support.logs import emit
from tests.support.otlp import attributes, from_json, value


def replay_spans(document, provider):
    """Starts parents first and ends spans in their recorded order, under new ids. Returns the spans."""
    request = from_json(document, ExportTraceServiceRequest())
    recorded = {
        span.span_id: (scope.scope, span)
        for resource in request.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    }
    live = {}

    def start(span_id):
        if span_id not in live:
            scope, span = recorded[span_id]
            has_parent = span.parent_span_id in recorded
            tracer = provider.get_tracer(scope.name, scope.version, attributes=attributes(scope))
            live[span_id] = tracer.start_span(
                span.name,
                set_span_in_context(start(span.parent_span_id)) if has_parent else Context(),
                SpanKind(max(span.kind - 1, 0)),
                attributes(span),
                [_link(link) for link in span.links],
                span.start_time_unix_nano,
            )
        return live[span_id]

    for span_id in recorded:
        start(span_id)
    for _, span in sorted(recorded.values(), key=lambda pair: pair[1].end_time_unix_nano):
        made = live[span.span_id]
        for event in span.events:
            made.add_event(event.name, attributes(event), event.time_unix_nano)
        made.set_status(Status(StatusCode(span.status.code), span.status.message or None))
        made.end(span.end_time_unix_nano)
    return list(live.values())


def replay_logs(document, provider):
    """Returns the number of records."""
    count = 0
    for resource in document["resourceLogs"]:
        for scope in resource["scopeLogs"]:
            logger = provider.get_logger(scope["scope"]["name"], scope["scope"].get("version"))
            for node in scope["logRecords"]:
                # SDK 1.34's message has no field for the event's name.
                record, name = from_json(node, LogRecord()), node.get("eventName")
                emit(logger, body=value(record.body), attributes=attributes(record), event_name=name)
                count += 1
    return count


def _link(link):
    context = SpanContext(
        int.from_bytes(link.trace_id, "big"), int.from_bytes(link.span_id, "big"), is_remote=True
    )
    return Link(context, attributes(link))
