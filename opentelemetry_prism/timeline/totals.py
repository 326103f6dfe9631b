"""Tokens and cost over a tree of spans, in which nothing counts twice."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from opentelemetry_prism import pricing
from opentelemetry_prism.conventions import COST_INCLUSIVE, EMBEDDINGS
from opentelemetry_prism.timeline.costs import Bill, estimated_bill, reported_bill
from opentelemetry_prism.timeline.dialects import Kind, Operation, read_details
from opentelemetry_prism.timeline.spans import Span
from opentelemetry_prism.timeline.trees import Node, walk
from opentelemetry_prism.timeline.usage import NO_USAGE, Usage


@dataclass(frozen=True, slots=True)
class Totals:
    """`calls_without_usage` are the attempts that did not fail, yet whose tokens `usage` lacks."""

    usage: Usage = NO_USAGE
    calls_without_usage: int = 0
    bill: Bill = field(default_factory=Bill)

    def __add__(self, other: "Totals") -> "Totals":
        if self is _NOTHING or other is _NOTHING:
            return other if self is _NOTHING else self
        return Totals(
            self.usage + other.usage,
            self.calls_without_usage + other.calls_without_usage,
            self.bill + other.bill,
        )


_NOTHING = Totals()


def subtotals(roots: Iterable[Node]) -> dict[Node, Totals]:
    """For each node, the totals of it and all beneath it."""
    # What a node adds to the run that it is in, and what runs nested at or beneath it add.
    parts: dict[Node, tuple[Totals, Totals]] = {}
    prices = pricing.current()
    for node, _ in reversed(list(walk(roots))):
        span, operation = node.span, node.span.operation
        direct = nested = apart = _NOTHING
        for child in node.children:
            nested += parts[child][1]
            if operation.kind is Kind.MODEL and is_other_work(child.span.operation, operation):
                apart += parts[child][0]
            else:
                direct += parts[child][0]
        direct = _with_postscripts(node, direct)
        if operation.kind is Kind.MODEL:
            parts[node] = (_call(span, direct, prices) + apart, nested)
        elif operation.kind in (Kind.AGENT, Kind.WORKFLOW):
            parts[node] = (_NOTHING, _run(span, direct, nested))
        elif operation.usage and not (direct.usage or nested.usage):
            parts[node] = (Totals(operation.usage, bill=reported_bill(span) or Bill(gaps=1)), nested)
        else:
            parts[node] = (direct, nested)
    return {node: direct + nested for node, (direct, nested) in parts.items()}


def is_other_work(inner: Operation, call: Operation) -> bool:
    """Otherwise a span inside a model call is an attempt of it, or a second instrumentor's view."""
    if inner.kind is Kind.MODEL:
        return (inner.verb == EMBEDDINGS) != (call.verb == EMBEDDINGS)
    return inner.kind is not Kind.OTHER


def _with_postscripts(node: Node, direct: Totals) -> Totals:
    """A postscript fills the gap that its sibling, the stream's first span, left."""
    operations = (child.span.operation for child in node.children)
    filled = min(sum(op.postscript and bool(op.usage) for op in operations), direct.calls_without_usage)
    if not filled:
        return direct
    bill = replace(direct.bill, gaps=max(direct.bill.gaps - filled, 0))
    return Totals(direct.usage, direct.calls_without_usage - filled, bill)


def _call(span: Span, inner: Totals, prices: pricing.Prices) -> Totals:
    operation = span.operation
    usage = inner.usage.at_least(operation.usage)
    expected = not (operation.postscript or operation.wrapper or span.status == "failed")
    unreported = 0 if operation.usage else max(inner.calls_without_usage, int(expected and not usage))
    bill = reported_bill(span)
    if bill is None and inner.bill.amounts and (usage == inner.usage or not inner.bill.estimated):
        bill = inner.bill
    if bill is None and operation.usage:
        bill = estimated_bill(span, usage, read_details(span.attributes), prices)
    return Totals(usage, unreported, bill or Bill(gaps=max(unreported, int(bool(usage)))))


def _run(span: Span, direct: Totals, nested: Totals) -> Totals:
    operation, reported = span.operation, reported_bill(span)
    if operation.kind is Kind.WORKFLOW:  # Its agents are its work, so its own figures cover them.
        direct, nested = direct + nested, _NOTHING
    if reported and span.attributes.get(COST_INCLUSIVE) is True:
        nested = replace(nested, bill=Bill())
    own, bill = operation.usage, direct.bill
    if not own:
        return replace(direct, bill=reported or bill) + nested
    usage = own.or_else(direct.usage) + nested.usage
    if nested.usage and not operation.own_total_is_exclusive:
        usage = _with_sub_agents_once(own, direct.usage, nested.usage)
    if usage.size > direct.usage.size + nested.usage.size:  # Some tokens belong to no call that is here.
        bill = replace(bill, gaps=bill.gaps + 1)
    return Totals(usage, nested.calls_without_usage, (reported or bill) + nested.bill)


def _with_sub_agents_once(own: Usage, calls: Usage, nested: Usage) -> Usage:
    """Another library's total may or may not cover sub-agents, and its span does not say which."""
    if own.size <= calls.size or (not calls and own.size < nested.size):
        return own.or_else(calls) + nested
    return own.at_least(calls + nested)
