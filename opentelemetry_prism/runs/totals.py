"""Tokens and cost over a tree of spans, in which nothing counts twice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from operator import is_not

from opentelemetry_prism import pricing
from opentelemetry_prism.conventions import COST_INCLUSIVE, EMBEDDINGS
from opentelemetry_prism.model.costs import Bill, estimated_bill, reported_bill
from opentelemetry_prism.model.dialects import Kind, Operation, read_details
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.model.usage import NO_USAGE, Usage
from opentelemetry_prism.runs.trees import AGENT_KINDS, Node, walk


# Not frozen, since that makes it three times slower to build, and there is one for each span.
@dataclass(slots=True)
class Totals:
    """`calls_without_usage` are the attempts that did not fail, yet whose tokens `usage` lacks."""

    usage: Usage = NO_USAGE
    calls_without_usage: int = 0
    bill: Bill = field(default_factory=Bill)

    def __add__(self, other: "Totals") -> "Totals":
        return sum_totals((self, other))


NOTHING = Totals()
_BATCH = 64
_is_something = partial(is_not, NOTHING)


def subtotals(roots: Iterable[Node]) -> dict[Node, Totals]:
    """For each node, the totals of it and all beneath it. Children come before their parent."""
    fold = _Fold(roots, keep_all=True)
    return {node: fold.whole(node) for node in fold.own}


def total(roots: Sequence[Node]) -> Totals:
    """The sum of the roots' subtotals, with no memory held for each call."""
    return sum_totals(map(_Fold(roots, keep_all=False).whole, roots))


class _Fold:
    """`own` is what a node adds to the run that it is in. `of_runs` is what runs at or beneath it add."""

    def __init__(self, roots: Iterable[Node], *, keep_all: bool) -> None:
        self.own: dict[Node, Totals] = {}
        self.of_runs: dict[Node, Totals] = {}
        self._prices = pricing.current()
        for node in reversed([node for node, _ in walk(roots) if keep_all or node.children]):
            self.own[node] = self._own(node)

    def whole(self, node: Node) -> Totals:
        own = self._own(node)
        return own + self.of_runs[node] if node in self.of_runs else own

    def _own(self, node: Node) -> Totals:
        if node in self.own:
            return self.own[node]
        span, operation = node.span, node.span.operation
        if not node.children and operation.kind is Kind.TOOL and operation.usage is NO_USAGE:
            return NOTHING
        direct = nested = apart = NOTHING
        if same := node.children:
            if operation.kind is Kind.MODEL:
                others = [child for child in same if is_other_work(child.span.operation, operation)]
                same = [child for child in same if not is_other_work(child.span.operation, operation)]
                apart = sum_totals(map(self._own, others))
            direct = _with_postscripts(node, sum_totals(map(self._own, same)))
            nested = sum_totals(filter(None, map(self.of_runs.get, node.children)))
        if operation.kind is Kind.MODEL:
            direct = _call(node, direct, self._prices)
        elif operation.kind in AGENT_KINDS:
            direct, nested = NOTHING, _run(span, direct, nested)
        elif operation.usage and not (direct.usage or nested.usage):
            direct = Totals(operation.usage, bill=reported_bill(span) or Bill(gaps=1))
        if nested is not NOTHING:
            self.of_runs[node] = nested
        return direct if apart is NOTHING else direct + apart


def sum_totals(parts: Iterable[Totals]) -> Totals:
    """In batches: quicker than by pairs, and few objects live long enough to trouble the collector."""
    pending = filter(_is_something, parts)
    batch = list(islice(pending, _BATCH))
    while len(batch) > 1:
        so_far = Totals(
            Usage.total([part.usage for part in batch]),
            sum([part.calls_without_usage for part in batch]),
            Bill.total([part.bill for part in batch]),
        )
        batch = [so_far, *islice(pending, _BATCH)]
    return batch[0] if batch else NOTHING


def is_other_work(inner: Operation, call: Operation) -> bool:
    """Otherwise a span inside a model call is an attempt of it, or a second instrumentor's view."""
    if inner.kind is Kind.MODEL:
        return inner.nested or (inner.verb == EMBEDDINGS) != (call.verb == EMBEDDINGS)
    return inner.kind is not Kind.OTHER


def _with_postscripts(node: Node, direct: Totals) -> Totals:
    """A postscript fills the gap that its sibling, the stream's first span, left."""
    if not direct.calls_without_usage:
        return direct
    operations = (child.span.operation for child in node.children)
    filled = min(sum(op.postscript and bool(op.usage) for op in operations), direct.calls_without_usage)
    if not filled:
        return direct
    bill = replace(direct.bill, gaps=max(direct.bill.gaps - filled, 0))
    return Totals(direct.usage, direct.calls_without_usage - filled, bill)


def _call(node: Node, inner: Totals, prices: pricing.Prices) -> Totals:
    span, operation = node.span, node.span.operation
    usage, has_own = inner.usage.at_least(operation.usage), bool(operation.usage)
    unreported = 0
    if not has_own:
        expected = not (operation.postscript or operation.wrapper or span.status == "failed")
        unreported = max(inner.calls_without_usage, int(expected and not usage))
    bill = reported_bill(span)
    if bill is None and inner.bill.amounts and (usage == inner.usage or not inner.bill.estimated):
        bill = inner.bill
    if bill is None and has_own:
        bill = estimated_bill(span, usage, _details(node), prices)
    return Totals(usage, unreported, bill or Bill(gaps=max(unreported, int(bool(usage)))))


def _details(node: Node) -> dict[str, object]:
    """A second instrumentor's view of the call may be the one that has its tier or its audio tokens."""
    details = read_details(node.span.attributes)
    stack = list(node.children)
    while stack:
        inner = stack.pop()
        if not is_other_work(inner.span.operation, node.span.operation):
            details = read_details(inner.span.attributes) | details
            stack += inner.children
    return details


def _run(span: Span, direct: Totals, nested: Totals) -> Totals:
    operation, reported = span.operation, reported_bill(span)
    if operation.kind is Kind.WORKFLOW:  # Its agents are its work, so its own figures cover them.
        direct, nested = direct + nested, NOTHING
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
