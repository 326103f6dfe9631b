"""Each span's own share of a tree's totals, so that a sum over any spans counts nothing twice.

A span's share is what its totals add to those beneath it. Where its own figure stands in place of theirs and
is lower, or is a cost for exactly their tokens, it is divided among them in proportion.
"""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import accumulate, pairwise

from opentelemetry_prism.conventions import COST_INCLUSIVE
from opentelemetry_prism.model.costs import UNITS, Bill, reported_bill
from opentelemetry_prism.model.dialects import Kind
from opentelemetry_prism.model.usage import Usage
from opentelemetry_prism.runs.totals import NOTHING, Totals, is_other_work, subtotals, sum_totals
from opentelemetry_prism.runs.trees import AGENT_KINDS, Node, walk

Shares = dict[Node, Totals]


def shares(roots: Sequence[Node]) -> Shares:
    whole = subtotals(roots)
    found = whole.copy()
    for node, totals in whole.items():  # Children come first.
        if node.children:
            found[node] = NOTHING
            if _has_figures(node) and totals != (below := sum_totals(map(whole.__getitem__, node.children))):
                _divide(node, totals, below, found)
    return found


def _has_figures(node: Node) -> bool:
    operation = node.span.operation
    own = operation.kind is Kind.MODEL or operation.usage or reported_bill(node.span)
    return bool(own) or any(child.span.operation.postscript for child in node.children)


def _divide(node: Node, totals: Totals, below: Totals, found: Shares) -> None:
    operation = node.span.operation
    covered = billed = _covered(node, runs_too=operation.kind is Kind.WORKFLOW)
    if operation.kind is Kind.AGENT and node.span.attributes.get(COST_INCLUSIVE) is True:
        billed = _covered(node, runs_too=True)
    holder = node
    if operation.kind is Kind.MODEL:  # What only the outer view of a call knows belongs to its last attempt.
        views = (each for each in reversed(covered) if each.span.operation.kind is Kind.MODEL)
        holder = next((each for each in views if not each.span.operation.postscript), node)

    before = below.usage.known()
    for name, count in totals.usage.known().items():
        if name not in before or count > before[name]:
            found[holder] += Totals(Usage(**{name: count - before.get(name, 0)}))
        elif count < before[name]:
            have = {each: n for each in covered if (n := getattr(found[each].usage, name))}
            for each, part in _split(sum(have.values()) + count - before[name], have):
                found[each] = replace(found[each], usage=replace(found[each].usage, **{name: part}))

    change = totals.calls_without_usage - below.calls_without_usage
    for each, missing in _shift(change, holder, {each: found[each].calls_without_usage for each in covered}):
        found[each] = replace(found[each], calls_without_usage=missing)
    gaps = {each: found[each].bill.gaps for each in billed}
    if replace(totals.bill, gaps=0) != replace(below.bill, gaps=0):
        whole = not any(gaps.values()) and totals.usage.size <= below.usage.size
        _divide_cost(node, holder, totals.bill, below.bill, billed, found, whole=whole)
    for each, left in _shift(totals.bill.gaps - below.bill.gaps, holder, gaps):
        found[each] = replace(found[each], bill=replace(found[each].bill, gaps=left))


def _divide_cost(
    node: Node, holder: Node, bill: Bill, below: Bill, billed: list[Node], found: Shares, *, whole: bool
) -> None:
    """`whole` says that the priced spans beneath are all that the node's own amount is for."""
    theirs = {each: found[each].bill for each in billed if found[each].bill.amounts}
    replaced = Bill.total(theirs.values()).amounts
    amounts = {
        currency: amount - below.amounts.get(currency, 0) + replaced.get(currency, 0)
        for currency, amount in bill.amounts.items()
    }
    # The amounts of sub-agents cancel out, and leave the node's own.
    own = reported_bill(node.span) or replace(
        bill, amounts={k: v for k, v in amounts.items() if v} or amounts
    )
    parts: dict[Node, Bill] = dict.fromkeys(theirs, Bill())
    for currency, amount in list(own.amounts.items())[:1]:
        weights = {each: round(old.amounts.get(currency, 0) * UNITS) for each, old in theirs.items()}
        units, estimate = round(amount * UNITS), sum(weights.values())
        split = dict(_split(units if whole else min(units, estimate), weights) if estimate else ())
        if (rest := units - sum(split.values())) or not split:
            split[holder] = split.get(holder, 0) + rest
        parts |= {each: replace(own, amounts={currency: Decimal(n) / UNITS}) for each, n in split.items()}
    for each, part in parts.items():
        found[each] = replace(found[each], bill=replace(part, gaps=found[each].bill.gaps))


def _covered(node: Node, *, runs_too: bool) -> list[Node]:
    """The spans that the node's own figures stand in place of, in reading order."""
    operation, inner = node.span.operation, node.children
    if operation.kind is Kind.MODEL:
        inner = [child for child in inner if not is_other_work(child.span.operation, operation)]
    found, hidden_below = [], None
    for each, depth in walk(inner):
        if hidden_below is None or depth <= hidden_below:
            hidden_below = depth if not runs_too and each.span.operation.kind in AGENT_KINDS else None
            if hidden_below is None:
                found.append(each)
    return found


def _split(total: int, weights: dict[Node, int]) -> list[tuple[Node, int]]:
    """In proportion, and adding up exactly."""
    sums = list(accumulate(weights.values(), initial=0))
    marks = (total * each // sums[-1] for each in sums)
    return [(node, high - low) for node, (low, high) in zip(weights, pairwise(marks), strict=True)]


def _shift(change: int, holder: Node, counts: dict[Node, int]) -> list[tuple[Node, int]]:
    """The counts that differ once `change` is added to the holder's, or taken from the others'."""
    if change > 0:
        return [(holder, counts.get(holder, 0) + change)]
    have = {node: count for node, count in counts.items() if count}
    return _split(sum(have.values()) + change, have) if change else []
