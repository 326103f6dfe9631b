"""A filtered span as OTLP protobuf bytes.

Written directly, because attribute pairs repeat from span to span and their bytes can be reused, and
because an odd value must be repaired where protobuf would refuse the span. Field numbers are those of
opentelemetry/proto/trace/v1/trace.proto.
"""

import struct
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from opentelemetry.trace import SpanContext, StatusCode
from opentelemetry.util.types import AnyValue

from opentelemetry_prism import conventions
from opentelemetry_prism.journal.attributes import INT64_END, AttributeEncoder
from opentelemetry_prism.journal.format import Source
from opentelemetry_prism.journal.wire import count, nested
from opentelemetry_prism.privacy.filtered import FilteredEvent, FilteredLink, FilteredSpan

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

MAX_VALUE_BYTES = 1 << 20
# Leaves room for the resource within gRPC's default limit of 4 MiB for a message.
MAX_SPAN_BYTES = 3 << 20
TIGHT_VALUE_BYTES = 4096
SPAN_ATTRIBUTE = b"\x4a"

_IDS = struct.Struct(">2s16s2sQ")
_IDS_AND_PARENT = struct.Struct(">2s16s2sQ2sQ")
_KIND_FLAGS_START = struct.Struct("<BB2sIBQ")
_FIXED64 = struct.Struct("<BQ")
_FIXED32 = struct.Struct("<BI")
_UNSET = StatusCode.UNSET
_HAS_IS_REMOTE, _IS_REMOTE = 0x100, 0x200


class SpanEncoder:
    """`on_repair` is told the reason each time that a value had to be changed to fit OTLP."""

    def __init__(self, on_repair: Callable[[str], object], max_value_bytes: int = MAX_VALUE_BYTES) -> None:
        encoder = AttributeEncoder(on_repair, max_value_bytes)
        self._attributes, self._text, self._repair = encoder.fields, encoder.text, encoder.repair

    def span(self, span: "ReadableSpan", filtered: FilteredSpan) -> bytes:
        """A span that has not ended gets no end time."""
        context, end = span.context, span.end_time
        start = self._time(span.start_time, end)
        name, attributes = (
            nested(5, self._text(filtered.name)),
            self._attributes(SPAN_ATTRIBUTE, filtered.attributes),
        )
        ended = b"" if end is None else end_field(self._time(end, start))
        parent = span.parent and (span.parent.span_id, span.parent.is_remote)
        head = span_head(
            context.trace_id, context.span_id, context.trace_flags, parent, name, span.kind.value, start
        )
        parts = [head, ended, attributes]
        if context.trace_state:
            parts.append(nested(3, self._text(context.trace_state.to_header())))
        if end is not None:
            parts += map(
                count, (10, 12, 14), (span.dropped_attributes, span.dropped_events, span.dropped_links)
            )
        for event in filtered.events:
            parts.append(nested(11, self._event(event, start)))
        for link in filtered.links:
            parts.append(nested(13, self._link(link)))
        code = span.status.status_code
        if code is not _UNSET:
            text = nested(2, self._text(filtered.status_text)) if filtered.status_text else b""
            parts.append(nested(15, text + count(3, code.value)))
        return b"".join(parts)

    def span_within_limit(self, span: "ReadableSpan", filtered: FilteredSpan) -> bytes | None:
        """With its values cut short if it is too large, and None if it still is."""
        payload = self.span(span, filtered)
        if len(payload) > MAX_SPAN_BYTES:
            payload = SpanEncoder(self._repair, TIGHT_VALUE_BYTES).span(span, filtered)
        return payload if len(payload) <= MAX_SPAN_BYTES else None

    def source(
        self,
        span: "ReadableSpan",
        mask: Callable[[Mapping[str, AnyValue]], Mapping[str, AnyValue]],
        *,
        sampled: bool,
    ) -> Source:
        resource = nested(1, self._attributes(b"\x0a", mask(span.resource.attributes)))
        resource += self._optional_text(3, span.resource.schema_url)
        scope = span.instrumentation_scope
        if scope is None:
            return Source(resource, b"", sampled)
        fields = self._optional_text(1, scope.name) + self._optional_text(2, scope.version)
        fields += self._attributes(b"\x1a", mask(scope.attributes or {}))
        return Source(resource, nested(1, fields) + self._optional_text(3, scope.schema_url), sampled)

    def _event(self, event: FilteredEvent, span_start: int) -> bytes:
        return (
            _FIXED64.pack(0x09, self._time(event.timestamp, span_start))
            + nested(2, self._text(event.name))
            + self._attributes(b"\x1a", event.attributes)
            + count(4, event.dropped_attributes)
        )

    def _link(self, link: FilteredLink) -> bytes:
        context: SpanContext = link.context
        flags = context.trace_flags | _HAS_IS_REMOTE | (_IS_REMOTE if context.is_remote else 0)
        return (
            span_id(context)
            + self._optional_text(3, context.trace_state.to_header() if context.trace_state else None)
            + self._attributes(b"\x22", link.attributes)
            + count(5, link.dropped_attributes)
            + _FIXED32.pack(0x35, flags)
        )

    def _optional_text(self, field: int, text: str | None) -> bytes:
        return nested(field, self._text(text)) if text else b""

    def _time(self, nanoseconds: object, nearest: object) -> int:
        if isinstance(nanoseconds, int | float) and 0 <= nanoseconds < INT64_END:
            return int(nanoseconds)
        self._repair("invalid_time")
        return int(nearest) if isinstance(nearest, int) and 0 <= nearest < INT64_END else time.time_ns()


def span_id(context: SpanContext) -> bytes:
    """The first bytes of a span's payload, by which the journal knows it."""
    return _IDS.pack(b"\x0a\x10", context.trace_id.to_bytes(16, "big"), b"\x12\x08", context.span_id)


def span_head(
    trace_id: int, span_id: int, flags: int, parent: Sequence[int] | None, name: bytes, kind: int, start: int
) -> bytes:
    """The fields before the end time. `parent` is its span id and whether it is remote.

    `kind` is the API's number, which is one less than OTLP's.
    """
    trace = trace_id.to_bytes(16, "big")
    if parent is None:
        ids = _IDS.pack(b"\x0a\x10", trace, b"\x12\x08", span_id)
    else:
        ids = _IDS_AND_PARENT.pack(b"\x0a\x10", trace, b"\x12\x08", span_id, b"\x22\x08", parent[0])
        flags |= _IS_REMOTE if parent[1] else 0
    return (
        ids + name + _KIND_FLAGS_START.pack(0x30, kind + 1, b"\x85\x01", flags | _HAS_IS_REMOTE, 0x39, start)
    )


end_field = partial(_FIXED64.pack, 0x41)


def close_as_lost(start_payload: bytes, end_time: int) -> bytes:
    """Turns a start record into a failed span. Protobuf fields may simply be appended."""
    error_type = nested(1, conventions.ERROR_TYPE.encode()) + nested(2, nested(1, conventions.LOST.encode()))
    status = count(3, StatusCode.ERROR.value)
    return start_payload + end_field(end_time) + nested(9, error_type) + nested(15, status)
