"""The public pure functions. Each takes the journal's spans or the SDK's, in any order."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from opentelemetry_prism.model.dialects import Kind
from opentelemetry_prism.model.spans import Event, Span
from opentelemetry_prism.runs.roots import Run, find_runs
from opentelemetry_prism.runs.steps import Projection, project
from opentelemetry_prism.runs.summaries import RunSummary, SessionSummary, add_up, summarize
from opentelemetry_prism.runs.trees import Node

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan


def project_run(spans: "Iterable[Span | ReadableSpan]", run_id: str | None = None) -> Projection:
    """The steps of the run with this id, by default the root run that started last. LookupError if none."""
    return project(_choose(_runs(spans), run_id))


def summarize_run(spans: "Iterable[Span | ReadableSpan]", run_id: str | None = None) -> RunSummary:
    """The figures of the run with this id, by default the root run that started last. LookupError if none."""
    return summarize(_choose(_runs(spans), run_id))


def summarize_session(
    spans: "Iterable[Span | ReadableSpan]", session_id: str | None = None
) -> SessionSummary:
    """The sum of this session's root runs, by default of all root runs among the spans."""
    runs = [run for run in _runs(spans) if session_id in (None, run.session)]
    sessions = {run.session for run in runs}
    return add_up(map(summarize, runs), sessions.pop() if len(sessions) == 1 else session_id)


def _runs(spans: "Iterable[Span | ReadableSpan]") -> list[Run]:
    return find_runs(span if isinstance(span, Span) else _from_sdk(span) for span in spans)


def _choose(runs: list[Run], run_id: str | None) -> Run:
    for run in reversed(runs):
        if run_id in (None, run.id):
            return run
    nested: list[Node] = []
    stack = [root for run in runs for root in run.roots]
    while stack:
        node = stack.pop()
        if node.span.operation.kind in (Kind.AGENT, Kind.WORKFLOW) and Run((node,)).id == run_id:
            nested.append(node)
        else:
            stack.extend(node.children)
    if nested:
        return Run(tuple(sorted(nested, key=lambda node: node.span.start_ns)))
    wanted = "an agent, workflow or model call" if run_id is None else f"the run {run_id!r}"
    raise LookupError(f"These spans do not hold {wanted}. An exporter gets a run's span only when it ends.")


def _from_sdk(span: "ReadableSpan") -> Span:
    attributes = dict(span.attributes or {})
    service = span.resource.attributes.get("service.name")
    return Span(
        trace_id=f"{span.context.trace_id:032x}",
        span_id=f"{span.context.span_id:016x}",
        parent_id=f"{span.parent.span_id:016x}" if span.parent else None,
        name=span.name,
        start_ns=span.start_time or 0,
        end_ns=span.end_time,
        attributes=attributes,
        events=tuple(Event(event.name, event.timestamp, event.attributes or {}) for event in span.events),
        failed=not span.status.is_ok,
        service=service if isinstance(service, str) else None,
    )
