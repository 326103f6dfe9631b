"""The spans of one trace, as rows."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from opentelemetry_prism import conventions as c
from opentelemetry_prism.model.costs import UNITS
from opentelemetry_prism.model.dialects import Kind, count, finite, text
from opentelemetry_prism.model.records import known
from opentelemetry_prism.model.spans import OPEN, Span
from opentelemetry_prism.runs.claude_tools import with_tool_outcomes
from opentelemetry_prism.runs.remarks import remarks
from opentelemetry_prism.runs.roots import Run, arrange, runs_among, shared_id
from opentelemetry_prism.runs.shares import shares
from opentelemetry_prism.runs.summaries import Counts, count_steps, exhaustion
from opentelemetry_prism.runs.totals import NOTHING, Totals
from opentelemetry_prism.runs.trees import AGENT_KINDS, Node, walk
from opentelemetry_prism.store import lanes

_MAX_COST = 10**30
_NO_AMOUNTS = (None, None, None, None, None, 0, None, None, 0, 0, 0)
_NO_COUNTS = Counts(None, 0, 0, 0)
_KIND_WORDS = {kind: kind.value for kind in Kind}


class Row(NamedTuple):
    span_id: str
    parent_id: str | None
    start: int
    # For a window: when it ended or was answered, the agent that it is or is under (or else the outermost
    # workflow), the keys of the figure and the request that it counts as, and the nearest delegation above.
    finish: int
    lane: str | None
    figure: str | None
    request: str | None
    delegation: str | None
    # Its own share.
    input: float | None
    output: float | None
    cache_read: float | None
    cache_write: float | None
    reasoning: float | None
    no_usage: int
    currency: str | None
    cost: float | None
    estimated: int
    gaps: int
    lacks_charges: int
    # Whether it is a root of its run, and whether it counts as an attempt, a tool call or an agent span.
    root: int
    counted: int
    turns: int
    deterministic: int
    errors: int
    sampled: int
    kind: str
    name: str
    subject: str | None
    agent: str | None
    # The model that its share is for.
    model: str | None
    provider: str | None
    status: str
    error: str | None
    duration: int | None
    # The id that finds it as a run, and the run id that stands in for a parent that is not here.
    own_id: str | None
    orphan_of: str | None
    label: str | None
    details: str | None


class _Above(NamedTuple):
    lane: str | None = None
    agent: str | None = None
    delegation: str | None = None
    owner: Node | None = None
    # A span above it is missing, which may be an agent's.
    cut_off: bool = False


def rows_of(spans: list[Span]) -> Iterator[tuple[Span, str | None, Row]]:
    """Each span, the key of its root run, and its row."""
    spans = with_tool_outcomes(spans)
    by_id = {span.span_id: span for span in spans}
    forest = arrange(spans)
    aboves = _aboves(forest)
    models: defaultdict[Node | None, list[Span]] = defaultdict(list)
    for node, above in aboves.items():
        if node.span.operation.kind is Kind.MODEL:
            models[above.owner].append(node.span)
    for run in runs_among(forest):
        first, own = run.first, shares(run.roots)
        key = f"run {run_id}" if (run_id := shared_id(first)) else first.trace_id + first.span_id
        for node, counts in count_steps(run):
            of_run = _about_run(Run((node,))) if node in run.roots else None
            row = _row(node, by_id, aboves.pop(node), own[node], counts, models.get(node, []), of_run)
            yield by_id[row.span_id], key, row
    for node, above in aboves.items():
        yield node.span, None, _row(node, by_id, above, NOTHING, _NO_COUNTS, [], None)


def feedback_rows(span: Span, row: Row) -> Iterator[tuple[Any, ...]]:
    given = [
        (event.name, event.time_ns, event.attributes, row.own_id or span.run_id) for event in span.events
    ]
    for name, time, attributes, target in (*given, (span.name, span.start_ns, span.attributes, span.run_id)):
        if name in (c.FEEDBACK_EVENT, c.EVALUATION_EVENT) and span.end_ns is not None:
            yield (
                target or span.parent_id,
                "feedback" if name == c.FEEDBACK_EVENT else "evaluation",
                min(time, OPEN),
                text(attributes, c.EVALUATION_NAME),
                _number(attributes, c.FEEDBACK_RATING),
                _number(attributes, c.EVALUATION_SCORE),
                text(attributes, c.EVALUATION_STATUS),
            )


def _number(attributes: Mapping[str, object], key: str) -> float | None:
    return None if (value := finite(attributes.get(key))) is None else float(value)


def _aboves(forest: list[Node]) -> dict[Node, _Above]:
    found: dict[Node, _Above] = {}
    passed = [_Above()]
    for node, depth in walk(forest):
        is_cut_off = depth == 0 and node.span.parent_id is not None
        above = _Above(cut_off=True) if is_cut_off else passed[depth]
        if node.span.part_of and not above.lane:
            agent = Run((node,)).name
            above = _Above(lanes.agent_lane(agent, node.span), agent)
        found[node] = above
        if node.children:
            span, kind = node.span, node.span.operation.kind
            if kind is Kind.AGENT:
                name = lanes.name_of(span)
                above = _Above(lanes.agent_lane(name, span), name or None, above.delegation, node)
            elif kind is Kind.WORKFLOW and not above.lane:
                above = _Above(lanes.workflow_lane(span), None, above.delegation, node, above.cut_off)
            elif kind is Kind.DELEGATION:
                above = above._replace(delegation=span.span_id)
            passed[depth + 1 :] = [above]
    return found


def _about_run(part: Run) -> dict[str, Any]:
    span = part.first
    return known(
        run_id=part.id,
        name=part.name,
        session=part.session,
        user=part.user,
        tenant=part.stated(c.IDENTITY_TENANT),
        service=span.service,
        service_version=span.service_version,
        host=span.host,
        exhaustion=exhaustion(span),
        part_of=span.part_of,
    )


def _row(
    node: Node,
    by_id: Mapping[str, Span],
    above: _Above,
    share: Totals,
    counts: Counts,
    calls: list[Span],
    details: dict[str, Any] | None,
) -> Row:
    """`calls` are an agent's or a workflow's own model calls, and `details` what a root says of its run."""
    span = by_id[node.span.span_id]
    operation, status, duration = span.operation, span.status, span.duration_ns
    kind, subject, model = operation.kind, operation.name, operation.model
    lane, agent, delegation = above[:3]
    start = min(span.start_ns, OPEN - 1)
    finish = OPEN if span.end_ns is None else min(start + (duration or 0), OPEN - 1)
    step = kind.value if counts is _NO_COUNTS else counts.kind  # Only a run has steps.
    counted = step in ("attempt", "tool") or kind is Kind.AGENT
    figure = request = label = None
    in_agent = lane is not None and not lanes.is_workflow(lane)
    own_id = Run((node,)).id if details is not None or kind in AGENT_KINDS else None
    if span.part_of and details is not None:
        # A window draws it as a part of its run. A model call needs `figure` for itself.
        request, details = (
            f"{lanes.RUNS}\t{lane}\t{status}",
            details | known(id=own_id, model=lanes.clean(model or "") or None),
        )
    if kind is Kind.MODEL:
        if counted:  # Outside agents, a call counts once however often it is tried.
            is_call = not above.cut_off and c.FIRST_ATTEMPT not in span.attributes
            figure = f"{lanes.CALLS}\t{lane or ''}\t{'call' if is_call else ''}"
    elif kind is Kind.TOOL:
        subject = subject or span.name or c.OTHER
        if lane and counted:
            figure = f"{lanes.TOOLS}\t{lane}\t{status}\t{lanes.clean(lanes.name_of(span)) or c.OTHER}"
    elif kind is Kind.AGENT:
        agent = lanes.name_of(span) or None
        lane, label = lanes.agent_lane(agent, span), lanes.local_name(span, c.AGENT_LABEL)
        figure = f"{lanes.RUNS}\t{lane}\t{status}"
        request = None if in_agent else lanes.request_key(lanes.YOU, lane, "run", status)
        if not model and len(called := {call.operation.model for call in calls}) == 1:
            model = called.pop()
        drawn = known(id=span.run_id, group=lanes.group_lane(span), model=_last_model(calls))
        drawn |= known(service=span.service, host=span.host)
        details = (details or {}) | drawn | known(imported=span.attributes.get(c.IMPORTED))
    elif kind is Kind.WORKFLOW and not lane:
        lane = lanes.workflow_lane(span)
        figure, request = f"{lanes.RUNS}\t{lane}\t{status}", lanes.request_key(lanes.YOU, lane, "run", status)
        details = (details or {}) | known(id=span.run_id, model=_last_model(calls))
    elif kind is Kind.DELEGATION and lane and in_agent:
        request = lanes.request_key(lane, lanes.agent_lane(lanes.name_of(span), span), "delegation", status)
    elif span.name == c.MESSAGE_REQUEST_SPAN and span.end_ns is not None:
        sender, recipient = (lanes.party(span, key) for key in (c.MESSAGE_SENDER, c.MESSAGE_RECIPIENT))
        request = lanes.request_key(sender, recipient, "message")
        finish, details = _answer(node, start)
    details = remarks(span) or None if details is None else details
    return tuple.__new__(
        Row,
        (
            *(span.span_id, span.parent_id, start, finish, lane, figure, request, delegation),
            *(_NO_AMOUNTS if share is NOTHING else _amounts(share)),
            int(own_id is not None and details is not None and "run_id" in details),
            *(int(counted), counts.turns, min(counts.deterministic, 2**31), counts.errors, int(span.sampled)),
            *(_KIND_WORDS[kind], span.name, subject, agent, model, operation.provider, status),
            span.error_type,
            duration and min(duration, OPEN),
            own_id,
            span.run_id if span.parent_id and span.parent_id not in by_id else None,
            label,
            None if details is None else json.dumps(details),
        ),
    )


def _last_model(calls: list[Span]) -> str | None:
    chats = (call for call in calls if call.operation.verb != c.EMBEDDINGS and not call.operation.nested)
    last = max(chats, key=lambda call: (call.end_ns or OPEN, call.start_ns, call.span_id), default=None)
    return lanes.clean(lanes.name_of(last)) or None if last else None


def _answer(request: Node, start: int) -> tuple[int, dict[str, Any]]:
    replies = [child.span for child in request.children if child.span.name == c.MESSAGE_REPLY_SPAN]
    reply = min((span for span in replies if span.end_ns), key=lambda span: span.end_ns or 0, default=None)
    lengths = known(
        length=count(request.span.attributes, c.MESSAGE_LENGTH),
        reply_length=count(reply.attributes, c.MESSAGE_LENGTH) if reply else None,
    )
    return min(max(reply.end_ns or 0, start), OPEN - 1) if reply else OPEN, lengths


def _amounts(share: Totals) -> tuple[Any, ...]:
    bill, currency, cost = share.bill, None, None
    for currency, amount in bill.amounts.items():  # noqa: B007 - a share has one currency at most
        cost = float(min(round(amount * UNITS), _MAX_COST))
    tokens = [None if n is None else float(n) for n in share.usage.counts()]
    flags = int(bill.estimated), bill.gaps, int(bill.lacks_charges)
    return *tokens, share.calls_without_usage, currency, cost, *flags
