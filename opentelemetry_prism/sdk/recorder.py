"""From an SDK span to a journal record: filtered once and encoded once."""

import socket
from dataclasses import replace

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan

from opentelemetry_prism.conventions import LOCAL_NAME_ATTRIBUTES
from opentelemetry_prism.export.delivery import Delivery
from opentelemetry_prism.guard import guarded, report
from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.attributes import AttributeEncoder
from opentelemetry_prism.journal.drop_counts import Drop
from opentelemetry_prism.journal.encoding import (
    MAX_SPAN_BYTES,
    MAX_VALUE_BYTES,
    TIGHT_VALUE_BYTES,
    SpanEncoder,
    span_id,
)
from opentelemetry_prism.journal.format import Kind, Source
from opentelemetry_prism.privacy.filter import GenAIAttributeFilter
from opentelemetry_prism.sdk.cached_encoder import CachedEncoder
from opentelemetry_prism.tracing import endings
from opentelemetry_prism.tracing.names import local_name

_SAMPLED = trace.TraceFlags.SAMPLED
_MAX_SOURCES = 256
_KEEPS_EVERYTHING = ("AlwaysOnSampler", "TraceIdRatioBased{1.0}")


class Recorder:
    def __init__(self, delivery: Delivery, attribute_filter: GenAIAttributeFilter) -> None:
        self.delivery = delivery
        self.filter = attribute_filter
        # A start record is kept small, and its repairs are counted when the span ends.
        options = {Kind.SPAN: (self._repair, MAX_VALUE_BYTES), Kind.START: (_ignore, TIGHT_VALUE_BYTES)}
        self._encoders = {kind: SpanEncoder(*each) for kind, each in options.items()}
        self._cached = {
            kind: CachedEncoder(attribute_filter, AttributeEncoder(*each)) for kind, each in options.items()
        }
        # Keyed by identity, since hashing a Resource is slow. The value keeps those objects alive.
        self._sources: dict[tuple[int, int], tuple[Source, object, object]] = {}
        self._dropped_keys, self._keys_noted = attribute_filter.dropped_keys, 0
        endings.journals.add(self)

    def record(self, kind: Kind, span: ReadableSpan) -> None:
        """Never raises."""
        try:
            payload, names = self._cached[kind].encode(span), None
            if payload is None or len(payload) > MAX_SPAN_BYTES:
                if not span.context.trace_flags & _SAMPLED:
                    return
                payload, names = self._encode(kind, span)
            if payload is not None:
                known = self._sources.get((id(span.resource), id(span.instrumentation_scope)))
                source = known[0] if known else self.source_of(span)
                self.delivery.append(tuple.__new__(Entry, (kind, source, payload, names)))
            if len(self._dropped_keys) != self._keys_noted:
                keys = self._dropped_keys.copy()
                self._keys_noted = len(keys)
                self.delivery.process().drop_counts.note_filtered(keys)
        except Exception as error:  # noqa: BLE001 - the guard, written out on the hottest path
            self.note_failure(kind, error)

    def note_failure(self, kind: Kind, error: Exception) -> None:
        report("Recording a span", error)
        if kind is Kind.SPAN:
            self.delivery.process().drop_counts.drop(Drop.INTERNAL_ERROR)

    @guarded("Recording a span")
    def record_if_open(self, span: ReadableSpan) -> None:
        if self.delivery.process().writer.is_open(span_id(span.context)):
            self.record(Kind.SPAN, span)

    def _encode(self, kind: Kind, span: ReadableSpan) -> tuple[bytes | None, dict[str, str] | None]:
        if kind is Kind.SPAN:
            endings.remove_locks(span)  # Of another library's span too, now that nothing changes it.
        filtered = self.filter.filter_span(span)
        if (payload := self._encoders[kind].span_within_limit(span, filtered)) is None:
            self.delivery.process().drop_counts.drop(Drop.TOO_LARGE, kind is Kind.SPAN)
            return None, None
        stand_ins = (str(filtered.attributes.get(key)) for key in LOCAL_NAME_ATTRIBUTES)
        return payload, {stand_in: name for stand_in in stand_ins if (name := local_name(stand_in))} or None

    def _repair(self, reason: str) -> None:
        self.delivery.process().drop_counts.repair(reason)

    def source_of(self, span: ReadableSpan) -> Source:
        if len(self._sources) >= _MAX_SOURCES:
            self._sources.clear()
        source = self._encoders[Kind.SPAN].source(span, self.filter.mask_attributes, sampled=_is_sampling())
        source = replace(source, host=_host_name())
        resource, scope = span.resource, span.instrumentation_scope
        self._sources[id(resource), id(scope)] = (source, resource, scope)
        return source


def _ignore(reason: str) -> None:
    return None


def _is_sampling() -> bool:
    sampler = getattr(trace.get_tracer_provider(), "sampler", None)
    if sampler is None:
        return False
    return not sampler.get_description().removeprefix("ParentBased{root:").startswith(_KEEPS_EVERYTHING)


def _host_name() -> str:
    return socket.gethostname().encode(errors="replace").decode()
