"""Stored OTLP bytes to `Span`."""

import functools
from collections.abc import Iterable
from types import MappingProxyType

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from opentelemetry_prism import conventions as names
from opentelemetry_prism.journal.reader import State, StoredSpan
from opentelemetry_prism.model.dialects import text
from opentelemetry_prism.model.spans import Event, Span


def decode_span(stored: StoredSpan) -> Span:
    """Local names are put back in place of their stand-ins."""
    message = trace_pb2.Span.FromString(stored.payload)
    attributes = _attributes(message.attributes)
    for key in names.LOCAL_NAME_ATTRIBUTES:
        if stand_in := text(attributes, key):
            attributes[key] = stored.names.get(stand_in, stand_in)
    return Span(
        trace_id=message.trace_id.hex(),
        span_id=message.span_id.hex(),
        parent_id=message.parent_span_id.hex() or None,
        name=message.name,
        start_ns=message.start_time_unix_nano,
        end_ns=None if stored.state is State.RUNNING else message.end_time_unix_nano,
        attributes=MappingProxyType(attributes),
        events=tuple(
            Event(event.name, event.time_unix_nano, MappingProxyType(_attributes(event.attributes)))
            for event in message.events
        ),
        failed=message.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
        service=_service(stored.source.resource),
        sampled=stored.source.sampled,
    )


@functools.lru_cache(maxsize=256)
def _service(resource: bytes) -> str | None:
    return text(_attributes(trace_pb2.ResourceSpans.FromString(resource).resource.attributes), "service.name")


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, object]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> object:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return tuple(map(_value, value.array_value.values))
        case "kvlist_value":
            return MappingProxyType(_attributes(value.kvlist_value.values))
        case scalar:
            return getattr(value, scalar)
