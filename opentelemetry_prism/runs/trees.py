"""Spans, arranged by parent. Nothing here recurses: a chain of parents may be of any length."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from opentelemetry_prism.model.dialects import Kind
from opentelemetry_prism.model.spans import Span

AGENT_KINDS = (Kind.AGENT, Kind.WORKFLOW)


@dataclass(slots=True, eq=False)
class Node:
    span: Span
    children: list["Node"] = field(default_factory=list, repr=False)


def build_trees(spans: Iterable[Span]) -> list[Node]:
    """Each span appears once, and siblings are in order of start. A span with no known parent is a root."""
    ordered = sorted(spans, key=attrgetter("start_ns", "span_id"))
    traces: defaultdict[str, dict[str, Node]] = defaultdict(dict)
    nodes: list[Node] = []
    for span in ordered:
        nodes.append(node := Node(span))
        traces[span.trace_id][span.span_id] = node
    if sum(map(len, traces.values())) < len(nodes):
        nodes = [node for node in nodes if traces[node.span.trace_id][node.span.span_id] is node]
    parents: dict[Node, Node] = {}
    for trace in traces.values():
        parents.update(_parents(trace))
    _cut_cycles(parents)
    roots: list[Node] = []
    for node in nodes:
        parent = parents.get(node)
        (parent.children if parent else roots).append(node)
    return roots


def walk(roots: Iterable[Node]) -> Iterator[tuple[Node, int]]:
    """Each node with its depth, parents first, in reading order."""
    stack = [iter(roots)]
    while stack:
        for node in stack[-1]:
            yield node, len(stack) - 1
            if node.children:
                stack.append(iter(node.children))
                break
        else:
            stack.pop()


def _parents(trace: dict[str, Node]) -> dict[Node, Node]:
    parents: dict[Node, Node] = {}
    agents: dict[str | None, Node] | None = None
    for node in trace.values():
        if node.span.parent_id is None:
            continue
        if (parent := trace.get(node.span.parent_id)) is None:
            # An ordinary span is unknown until it ends. Meanwhile its children hang from their run's agent.
            agents = _agents(trace) if agents is None else agents
            parent = agents.get(node.span.run_id)
        if parent is not None and parent is not node:
            parents[node] = parent
    return parents


def _agents(trace: dict[str, Node]) -> dict[str | None, Node]:
    """The first span of each run id."""
    runs = (node for node in reversed(trace.values()) if node.span.operation.kind in AGENT_KINDS)
    return {node.span.run_id: node for node in runs if node.span.run_id}


def _cut_cycles(parents: dict[Node, Node]) -> None:
    """The span of a cycle that started first becomes its root."""
    reached_from: dict[Node, Node] = {}
    for start in set(parents.values()):
        path, node = [], start
        while node in parents and node not in reached_from:
            reached_from[node] = start
            path.append(node)
            node = parents[node]
        if reached_from.get(node) is start and node in path:
            del parents[min(path[path.index(node) :], key=attrgetter("span.start_ns", "span.span_id"))]
