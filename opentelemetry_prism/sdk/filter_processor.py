"""The filter in front of any span processor or log record processor."""

from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, Span, SpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, Status, get_current_span

from opentelemetry_prism import settings
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.privacy.filter import GenAIAttributeFilter
from opentelemetry_prism.sdk.compat import log_records
from opentelemetry_prism.sdk.compat.log_records import LogParts, counted
from opentelemetry_prism.sdk.copied_spans import copy_of
from opentelemetry_prism.sdk.framework_spans import FrameworkSpans

_GUARD = Guard("The processor behind GenAIFilterProcessor")


class GenAIFilterProcessor(SpanProcessor):
    """Hands `other` a filtered copy of each ended span or log record. Other processors get the original.

    It serves as a log record processor by its methods alone, so that the logs SDK is not imported.
    """

    def __init__(self, other: Any, filter: GenAIAttributeFilter | None = None) -> None:
        self._other = other
        self._filter = filter or GenAIAttributeFilter.from_settings(settings.load())
        self._frameworks = FrameworkSpans()

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        """The live span goes through as it is, since a processor may set attributes on it."""
        self._filter.note_start(span, parent_context)
        self._frameworks.start(span)
        with _GUARD:
            self._other.on_start(span, parent_context=parent_context)

    def _on_ending(self, span: Span) -> None:
        with _GUARD:
            if ending := getattr(self._other, "_on_ending", None):
                ending(span)

    def on_end(self, span: ReadableSpan) -> None:
        with _GUARD:
            if self._frameworks.open:
                span = self._frameworks.end(span)
            self._other.on_end(filtered_copy(span, self._filter))

    def enabled(self, **question: Any) -> bool:
        with _GUARD:
            return not hasattr(self._other, "enabled") or bool(self._other.enabled(**question))
        return True

    def on_emit(self, log_record: Any) -> None:
        with _GUARD:
            self._other.on_emit(_filtered_log(log_record, self._filter))

    def emit(self, log_data: Any) -> None:
        """SDK 1.34's name for `on_emit`."""
        with _GUARD:
            self._other.emit(_filtered_log(log_data, self._filter))

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        with _GUARD:
            return self._other.force_flush(timeout_millis) is not False
        return False

    def shutdown(self, *args: Any, **kwargs: Any) -> None:
        with _GUARD:
            self._other.shutdown(*args, **kwargs)


def filtered_copy(span: ReadableSpan, filter: GenAIAttributeFilter) -> ReadableSpan:
    """An SDK span that any exporter can take, with only what passes the filter."""
    kept = filter.filter_span(span)
    return copy_of(
        span,
        name=kept.name,
        resource=_masked_resource(span.resource, filter),
        attributes=kept.attributes,
        events=[
            Event(event.name, counted(event.attributes, event.dropped_attributes), event.timestamp)
            for event in kept.events
        ],
        links=[Link(link.context, counted(link.attributes, link.dropped_attributes)) for link in kept.links],
        status=Status(span.status.status_code, kept.status_text),
        instrumentation_scope=_masked_scope(span.instrumentation_scope, filter),
    )


def _filtered_log(original: Any, filter: GenAIAttributeFilter) -> Any:
    event_name, body, attributes, resource, scope = log_records.parts_of(original)
    span = get_current_span(log_records.context_of(original))
    # A span that has recorded its failure may still be open when the application logs the error.
    if isinstance(span, ReadableSpan) and ("exception.type" in (attributes or ()) or not span.status.is_ok):
        filter.note_failure(span)
    trace_id = original.log_record.trace_id or span.get_span_context().trace_id
    kept = filter.filter_log(scope.name if scope else "", event_name, trace_id, body, attributes)
    resource, scope = resource and _masked_resource(resource, filter), _masked_scope(scope, filter)
    return log_records.with_parts(
        original, LogParts(kept.event_name, kept.body, kept.attributes, resource, scope)
    )


def _masked_resource(resource: Resource, filter: GenAIAttributeFilter) -> Resource:
    attributes = dict(resource.attributes or {})
    masked = filter.mask_attributes(attributes)
    return resource if masked == attributes else Resource(masked, resource.schema_url)


def _masked_scope(
    scope: InstrumentationScope | None, filter: GenAIAttributeFilter
) -> InstrumentationScope | None:
    if scope is None or not scope.attributes:
        return scope
    masked = filter.mask_attributes(scope.attributes)
    return InstrumentationScope(scope.name, scope.version, scope.schema_url, masked)
