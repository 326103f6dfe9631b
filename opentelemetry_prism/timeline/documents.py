"""A run as JSON. Times are Unix milliseconds, and the key of an unknown value is absent."""

from dataclasses import asdict

from opentelemetry_prism import conventions as names
from opentelemetry_prism.model.dialects import count, text
from opentelemetry_prism.model.records import VERSION, known, milliseconds, plain_attributes
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.runs.summaries import summarize
from opentelemetry_prism.runs.totals import Totals, subtotals
from opentelemetry_prism.runs.trees import walk
from opentelemetry_prism.store.search import Found

_ABOUT_RUN = ("service_version", "host", "label", "user", "tenant", "models", "rating", "feedback")


def run_document(found: Found) -> dict[str, object]:
    """The tree is a flat list in reading order, since JSON parsers refuse deep nesting."""
    run, totals = found.run, subtotals(found.run.roots)
    listed = found.listed.to_dict()
    return summarize(run, totals).to_dict() | known(
        **{key: listed.get(key) for key in _ABOUT_RUN},
        version=VERSION,
        service=run.first.service,
        spans=[_span_in_tree(node.span, depth, totals[node]) for node, depth in walk(run.roots)],
        other_runs=[other.id for other in found.others],
        damaged_records=found.damaged_records,
    )


def _span_in_tree(span: Span, depth: int, totals: Totals) -> dict[str, object]:
    costs = totals.bill.costs()
    return span_document(span) | known(
        depth=depth, cost=known(**asdict(costs[0])) if len(costs) == 1 else None
    )


def span_document(span: Span) -> dict[str, object]:
    return known(
        span_id=span.span_id,
        parent_span_id=span.parent_id,
        name=span.name,
        kind=span.operation.kind.value,
        label=text(span.attributes, names.AGENT_LABEL),
        status=span.status,
        start_ms=milliseconds(span.start_ns),
        duration_ms=None if span.duration_ns is None else milliseconds(span.duration_ns),
        model=span.operation.model,
        provider=span.operation.provider,
        attempt=span.operation.attempt,
        http_status=count(span.attributes, names.HTTP_STATUS),
        error_type=span.error_type,
        usage=span.operation.usage.known() or None,
        attributes=plain_attributes(span.attributes),
        events=[
            {
                "name": event.name,
                "time_ms": milliseconds(event.time_ns),
                "attributes": plain_attributes(event.attributes),
            }
            for event in span.events
        ],
    )
