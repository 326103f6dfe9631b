"""Root runs: an agent or workflow with none above it, or a model call that belongs to none."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from opentelemetry_prism.conventions import AGENT_NAME, CONVERSATION_ID, FIRST_ATTEMPT, IDENTITY_PRINCIPAL
from opentelemetry_prism.model.dialects import Kind, text
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.runs.claude_tools import with_tool_outcomes
from opentelemetry_prism.runs.totals import Totals, total
from opentelemetry_prism.runs.trees import Node, build_trees, walk

RUN_KINDS = (Kind.AGENT, Kind.WORKFLOW, Kind.MODEL)
_SESSION_KEYS = (CONVERSATION_ID, "ai.telemetry.metadata.sessionId", "ai.settings.context.sessionId")


@dataclass(frozen=True, slots=True)
class Run:
    """A run in parts has a root for each part. A lone model call has one for each attempt."""

    roots: tuple[Node, ...]

    @property
    def first(self) -> Span:
        return self.roots[0].span

    @property
    def id(self) -> str:
        return shared_id(self.first) or self.first.span_id

    @property
    def name(self) -> str:
        agent = self.first.part_of and text(self.first.attributes, AGENT_NAME)
        return agent or self.first.operation.name or self.first.name

    @property
    def status(self) -> str:
        return self.roots[-1].span.status

    @property
    def session(self) -> str | None:
        return self.stated(*_SESSION_KEYS)

    @property
    def user(self) -> str | None:
        return self.stated(IDENTITY_PRINCIPAL, "user.id")

    def stated(self, *keys: str) -> str | None:
        """What the first span to have one of the keys says."""
        return next(filter(None, (text(node.span.attributes, *keys) for node, _ in walk(self.roots))), None)

    @property
    def duration_ns(self) -> int | None:
        """The wait before a retry counts. The time that a run spent suspended does not."""
        end = self.roots[-1].span.end_ns
        if end is None or any(root.span.duration_ns is None for root in self.roots):
            return None
        if self.first.operation.kind is Kind.MODEL and not self.first.part_of:
            return max(end - self.first.start_ns, 0)
        return sum(root.span.duration_ns or 0 for root in self.roots)

    def totals(self) -> Totals:
        return total(self.roots)


def shared_id(root: Span) -> str | None:
    """The id that joins a run's parts, in whichever traces they are."""
    return root.part_of or (None if root.operation.kind is Kind.MODEL else root.run_id)


def find_runs(spans: Iterable[Span]) -> list[Run]:
    """The root runs among these spans, oldest first."""
    return runs_among(arrange(with_tool_outcomes(spans)))


def arrange(spans: Iterable[Span]) -> list[Node]:
    return build_trees(map(_beside_first_attempt, spans))


def runs_among(trees: list[Node]) -> list[Run]:
    tops, stack = [], trees.copy()
    while stack:
        node = stack.pop()
        if node.span.operation.kind in RUN_KINDS or node.span.part_of:
            tops.append(node)
        else:
            stack.extend(node.children)
    tops.sort(key=lambda node: (node.span.start_ns, node.span.span_id))
    return [Run(tuple(roots)) for roots in _join_parts(_under_their_calls(tops))]


def _beside_first_attempt(span: Span) -> Span:
    """A retry is the child of its first attempt only so that they share a trace."""
    is_child = FIRST_ATTEMPT in span.attributes and span.attributes[FIRST_ATTEMPT] == span.parent_id
    return replace(span, parent_id=None) if is_child else span


def _under_their_calls(tops: list[Node]) -> list[Node]:
    """A model that was billed in a sibling's reply, and so starts at that one's end, is no run of its own."""
    nested = [node for node in tops if node.span.operation.nested]
    if not nested:
        return tops
    runs = [node for node in tops if not node.span.operation.nested]
    calls = {(node.span.trace_id, node.span.parent_id, node.span.end_ns): node for node in runs}
    for node in nested:
        call = calls.get((node.span.trace_id, node.span.parent_id, node.span.start_ns))
        (call.children if call else runs).append(node)
    return runs


def _join_parts(tops: list[Node]) -> list[list[Node]]:
    """Spans of one run id join, and so do a call's attempts.

    A retry that does not name its first attempt joins if only one sibling can be the attempt before it.
    """
    firsts = {text(node.span.attributes, FIRST_ATTEMPT) for node in tops}
    by_first: dict[tuple[str, str], list[Node]] = {}
    by_run_id: dict[str, list[Node]] = {}
    groups: list[list[Node]] = []
    awaiting_retry: dict[tuple[object, ...], list[list[Node]]] = {}
    for node in tops:
        span, attempt = node.span, node.span.operation.attempt
        if run_id := shared_id(span):
            if run_id not in by_run_id:
                groups.append(by_run_id.setdefault(run_id, []))
            by_run_id[run_id].append(node)
            continue
        if (first := text(span.attributes, FIRST_ATTEMPT) or span.span_id) in firsts:
            if (span.trace_id, first) not in by_first:
                groups.append(by_first.setdefault((span.trace_id, first), []))
            by_first[span.trace_id, first].append(node)
            continue
        if span.operation.kind is not Kind.MODEL or attempt is None:
            groups.append([node])
            continue
        call = (span.trace_id, span.parent_id, span.operation.model)
        earlier = awaiting_retry.get((*call, attempt), [])
        if len(earlier) == 1 and (earlier[0][-1].span.end_ns or 0) <= span.start_ns:
            group = earlier.pop()
        else:
            groups.append(group := [])
        group.append(node)
        if span.status == "failed":
            awaiting_retry.setdefault((*call, attempt + 1), []).append(group)
    return groups
