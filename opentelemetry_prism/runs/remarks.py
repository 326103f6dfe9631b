"""What a list of spans says about one of them, beside its name and status."""

from typing import Any

from opentelemetry_prism import conventions as names
from opentelemetry_prism.model.dialects import Kind, count, text
from opentelemetry_prism.model.records import known
from opentelemetry_prism.model.spans import Span


def remarks(span: Span) -> dict[str, Any]:
    """A first attempt and a first pass are not remarked on."""
    attributes, operation = span.attributes, span.operation
    found: dict[str, Any] = {"attempt": operation.attempt} if (operation.attempt or 1) > 1 else {}
    if operation.kind is Kind.GUARDRAIL:
        stage, verdict = text(attributes, names.GUARDRAIL_STAGE), text(attributes, names.GUARDRAIL_ACTION)
        found |= known(stage=stage, verdict=verdict)
    elif operation.kind is Kind.NODE:
        index, iterations = count(attributes, names.ITERATION_INDEX), count(attributes, names.NODE_ITERATIONS)
        found |= known(iteration=index or None, iterations=iterations, failed_attempts=failed_attempts(span))
    return found


def failed_attempts(span: Span) -> str | None:
    """Those of a node that were to be tried again, in words. A span keeps only its latest events."""
    events = [event.attributes for event in span.events if event.name == names.RETRY_EVENT]
    if not (number := events and count(events[-1], names.ATTEMPT)):
        return None
    kinds = dict.fromkeys((text(each, names.ERROR_TYPE) or "?").rpartition(".")[2] for each in events)
    return f"after {number:,} failed attempt{'s' * (number != 1)}: {', '.join(kinds)}"
