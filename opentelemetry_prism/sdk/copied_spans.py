"""SDK spans that no tracer has made, such as a copy of another with some of its parts replaced."""

from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, Span


class SdkSpan(Span):
    """The SDK refuses to make its own class outside a tracer."""


class _CopiedSpan(ReadableSpan):
    """Carries the counts of what the SDK's limits dropped from the original."""

    dropped_attributes: int = 0
    dropped_events: int = 0
    dropped_links: int = 0


_PARTS = (
    *("name", "context", "parent", "resource", "attributes", "events", "links", "kind", "status"),
    *("start_time", "end_time", "instrumentation_scope"),
)


def copy_of(span: ReadableSpan, **replaced: Any) -> ReadableSpan:
    made = _CopiedSpan(**{part: getattr(span, part) for part in _PARTS if part not in replaced}, **replaced)
    made.dropped_attributes = span.dropped_attributes
    made.dropped_events = span.dropped_events
    made.dropped_links = span.dropped_links
    return made
