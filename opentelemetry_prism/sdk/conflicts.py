"""Warning, once, when spans can leave the process without passing our filter."""

import logging

from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from opentelemetry_prism.guard import notice
from opentelemetry_prism.sdk.compat.processors import exporter_of
from opentelemetry_prism.sdk.context_processor import ContextSpanProcessor
from opentelemetry_prism.sdk.exporter import CursorOTLPSpanExporter
from opentelemetry_prism.sdk.filter_processor import GenAIFilterProcessor
from opentelemetry_prism.sdk.span_processor import PrismSpanProcessor

UNFILTERED = "unfiltered"


class WatchedTracerProvider(TracerProvider):
    def add_span_processor(self, span_processor: SpanProcessor) -> None:
        check_processor(span_processor)
        super().add_span_processor(span_processor)


def check_processor(processor: object) -> None:
    ours = isinstance(processor, PrismSpanProcessor | GenAIFilterProcessor | ContextSpanProcessor)
    if not ours and not isinstance(exporter_of(processor), CursorOTLPSpanExporter):
        notice(
            f"The application's {type(processor).__name__} sees spans unfiltered, so it can export prompts. "
            "Add it as prism.GenAIFilterProcessor(processor), or remove it if it sends to the configured "
            "endpoint, which would get each span twice.",
            key=UNFILTERED,
        )


def check_processors_of(provider: TracerProvider) -> None:
    # The SDK has no public way to list a provider's processors.
    for processor in getattr(provider._active_span_processor, "_span_processors", ()):
        check_processor(processor)


def watch_for_a_second_provider() -> None:
    """The API refuses a second global provider, and its log is the only place where that shows."""
    logging.getLogger("opentelemetry.trace").addFilter(_explain_refusal)


def warn_of_foreign_provider(provider: object) -> None:
    notice(
        f"The global tracer provider is a {type(provider).__name__}, which takes no processors, so spans are "
        "neither filtered nor journalled. Call prism.configure() before it is set.",
        key=UNFILTERED,
    )


def _explain_refusal(record: logging.LogRecord) -> bool:
    if not str(record.msg).startswith("Overriding of current TracerProvider"):
        return True
    notice(
        "The application set a tracer provider of its own after ours, and OpenTelemetry keeps the first. "
        "Spans made directly from the application's provider are neither filtered nor journalled. Remove "
        "that set-up, or add prism.PrismSpanProcessor() to it and run without opentelemetry-instrument.",
        key=UNFILTERED,
    )
    return False
