"""A run as an ordered list of steps."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from operator import attrgetter

from opentelemetry_prism import conventions as names
from opentelemetry_prism.model.dialects import Kind, count, text
from opentelemetry_prism.model.records import Record, milliseconds
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.model.usage import NO_USAGE, Usage
from opentelemetry_prism.runs.roots import Run
from opentelemetry_prism.runs.totals import is_other_work
from opentelemetry_prism.runs.trees import Node, walk


@dataclass(frozen=True, slots=True)
class Step(Record):
    """`owner_span_id` is the agent or workflow that took the step. Only an attempt has `usage`."""

    kind: str
    name: str | None
    status: str
    start_ms: float
    duration_ms: float | None = None
    span_id: str | None = None
    owner_span_id: str | None = None
    turn: int | None = None
    deterministic: bool | None = None
    attempt: int | None = None
    action: str | None = None
    error_type: str | None = None
    usage: Usage = NO_USAGE


@dataclass(frozen=True, slots=True)
class Projection(Record):
    run_id: str
    trace_id: str
    name: str
    status: str
    steps: tuple[Step, ...]


def project(run: Run) -> Projection:
    return Projection(run.id, run.first.trace_id, run.name, run.status, tuple(steps_of(run)))


def steps_of(run: Run) -> list[Step]:
    """In order of start. A turn comes just before its first attempt."""
    steps: list[Step] = []
    turns: dict[Hashable, list[Step]] = {}
    for node, owner, kind, turn in classify(run):
        span = node.span
        if kind is not None:
            steps.append(step := _step(kind, span, owner))
            if turn is not None:
                turns.setdefault((owner, turn), []).append(step)
        steps.extend(_deterministic_turns(span))
    opened = {id(attempts[0]): _turn(attempts) for attempts in turns.values()}
    ordered = (part for step in steps for part in (opened.get(id(step)), step) if part is not None)
    return sorted(ordered, key=lambda step: step.start_ms)


def classify(run: Run) -> Iterator[tuple[Node, str | None, str | None, Hashable]]:
    """Each node in order of start, with its owner's id, its kind of step, and which of the owner's turns."""
    latest: dict[str | None, Hashable] = {}
    owners, roots = _owners(run), set(run.roots)
    for node in sorted(owners, key=attrgetter("span.start_ns")):
        span, operation, owner = node.span, node.span.operation, owners[node]
        kind = turn = None
        if _is_attempt(node):
            kind = "attempt"
            if operation.verb != names.EMBEDDINGS:
                key: Hashable = count(span.attributes, names.TURN)
                if key is None:
                    retry = (operation.attempt or 1) > 1
                    key = latest.get(owner, span.span_id) if retry else span.span_id
                latest[owner] = turn = key
        elif operation.kind not in (Kind.MODEL, Kind.OTHER) and node not in roots and not _is_echo(node):
            kind = operation.kind.value
        yield node, owner, kind, turn


def _owners(run: Run) -> dict[Node, str | None]:
    found: dict[Node, str | None] = {}
    owners: list[str | None] = [None]
    for node, depth in walk(run.roots):
        found[node] = owners[depth]
        if node.children:
            is_run = node.span.operation.kind in (Kind.AGENT, Kind.WORKFLOW)
            owners[depth + 1 :] = [node.span.span_id if is_run else owners[depth]]
    return found


def _is_attempt(node: Node) -> bool:
    """Of model spans inside each other, the innermost are the attempts."""
    call = node.span.operation
    if call.kind is not Kind.MODEL or call.postscript or call.wrapper or call.nested:
        return False
    stack = list(node.children)
    while stack:
        inner = stack.pop()
        if not is_other_work(inner.span.operation, call):
            if inner.span.operation.kind is Kind.MODEL and not inner.span.operation.postscript:
                return False
            stack.extend(inner.children)
    return True


def _is_echo(node: Node) -> bool:
    """As when an MCP client and its server both record one tool call."""
    operation = node.span.operation
    inner = [(child.span.operation.kind, child.span.operation.name) for child in node.children]
    return operation.kind is Kind.TOOL and inner == [(Kind.TOOL, operation.name)]


def _step(kind: str, span: Span, owner: str | None) -> Step:
    is_attempt = kind == "attempt"
    return Step(
        kind,
        span.operation.name or span.name,
        span.status,
        milliseconds(span.start_ns),
        None if span.duration_ns is None else milliseconds(span.duration_ns),
        span.span_id,
        owner,
        turn=count(span.attributes, names.TURN),
        action=text(span.attributes, names.GUARDRAIL_ACTION),
        error_type=span.error_type,
        attempt=span.operation.attempt if is_attempt else None,
        usage=span.operation.usage if is_attempt else NO_USAGE,
    )


def _turn(attempts: list[Step]) -> Step:
    first, last = attempts[0], attempts[-1]
    length = None if last.duration_ms is None else round(last.start_ms - first.start_ms + last.duration_ms, 3)
    return Step(
        "turn", last.name, last.status, first.start_ms, length, None, first.owner_span_id, first.turn, False
    )


def _deterministic_turns(span: Span) -> Iterator[Step]:
    for event in span.events:
        if event.name == names.DETERMINISTIC_TURN_EVENT:
            start, turn = milliseconds(event.time_ns), count(event.attributes, names.TURN)
            yield Step("turn", None, names.SUCCEEDED, start, None, None, span.span_id, turn, True)
