"""Stored OTLP bytes to `Span`."""

import functools
from collections.abc import Iterable
from types import MappingProxyType
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from opentelemetry_prism import conventions as names
from opentelemetry_prism.journal.reader import State, StoredSpan
from opentelemetry_prism.model.dialects import text
from opentelemetry_prism.model.senders import restate
from opentelemetry_prism.model.spans import Event, Span

_ERROR = trace_pb2.Status.STATUS_CODE_ERROR
_MAX_CACHED_BYTES = 256


def _bare_span_class() -> Any:
    """OTLP's Span with its attributes left as bytes. They repeat, so each is decoded once."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="prism/bare.proto", package="prism", syntax="proto3")
    file.message_type.add(name="Status").field.add(name="code", number=3, type=field.TYPE_INT32)
    fields = file.message_type.add(name="Span").field
    for name, number in (("trace_id", 1), ("span_id", 2), ("parent_span_id", 4)):
        fields.add(name=name, number=number, type=field.TYPE_BYTES)
    fields.add(name="name", number=5, type=field.TYPE_STRING)
    for name, number in (("start", 7), ("end", 8)):
        fields.add(name=name, number=number, type=field.TYPE_FIXED64)
    for name, number in (("attributes", 9), ("events", 11)):
        fields.add(name=name, number=number, type=field.TYPE_BYTES, label=field.LABEL_REPEATED)
    fields.add(name="status", number=15, type=field.TYPE_MESSAGE, type_name=".prism.Status")
    return message_factory.GetMessages([file])["prism.Span"]


_parse = _bare_span_class().FromString


def decode_span(stored: StoredSpan) -> Span:
    """Local names are put back in place of their stand-ins, and some senders' keys get ours beside them."""
    message, source = _parse(stored.payload), stored.source
    attributes = dict([_known(x) if len(x) <= _MAX_CACHED_BYTES else _pair(x) for x in message.attributes])
    for key in names.LOCAL_NAME_ATTRIBUTES:
        if key in attributes and (stand_in := text(attributes, key)):
            attributes[key] = stored.names.get(stand_in, stand_in)
    failed, part_of = message.status.code == _ERROR, None
    if restated := restate(name := message.name, attributes):
        attributes |= restated.attributes
        failed, part_of = failed or restated.failed, restated.part_of
    service, version, host = _origin(source.resource)
    return Span(
        message.trace_id.hex(),
        message.span_id.hex(),
        message.parent_span_id.hex() or None,
        name,
        message.start,
        None if stored.state is State.RUNNING else message.end,
        MappingProxyType(attributes),
        tuple(map(_event, events)) if (events := message.events) else (),
        failed,
        service,
        source.sampled,
        version,
        host or source.host,
        part_of,
    )


def _event(encoded: bytes) -> Event:
    event = trace_pb2.Span.Event.FromString(encoded)
    return Event(event.name, event.time_unix_nano, MappingProxyType(read_attributes(event.attributes)))


@functools.lru_cache(maxsize=256)
def _origin(resource: bytes) -> tuple[str | None, ...]:
    attributes = read_attributes(trace_pb2.ResourceSpans.FromString(resource).resource.attributes)
    return tuple(text(attributes, key) for key in ("service.name", "service.version", "host.name"))


def _pair(encoded: bytes) -> tuple[str, object]:
    pair = KeyValue.FromString(encoded)
    return pair.key, read_value(pair.value)


_known = functools.lru_cache(maxsize=8192)(_pair)


def read_attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: read_value(pair.value) for pair in pairs}


def read_value(value: AnyValue) -> object:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return tuple(map(read_value, value.array_value.values))
        case "kvlist_value":
            return MappingProxyType(read_attributes(value.kvlist_value.values))
        case scalar:
            return getattr(value, scalar)
