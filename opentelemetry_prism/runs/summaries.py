"""A run, or a session of runs, folded into the figures of one card."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

from opentelemetry_prism import conventions as names
from opentelemetry_prism.model.costs import Bill, Cost
from opentelemetry_prism.model.dialects import count, finite, text
from opentelemetry_prism.model.records import Record, milliseconds
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.model.usage import Usage
from opentelemetry_prism.runs.roots import Run
from opentelemetry_prism.runs.steps import classify
from opentelemetry_prism.runs.totals import Totals, total
from opentelemetry_prism.runs.trees import Node

_MAX_TOOL_NAMES = 64


@dataclass(frozen=True, slots=True)
class Turns:
    model: int
    deterministic: int


@dataclass(frozen=True, slots=True)
class Figures(Record):
    """`cost` is None for amounts in several currencies, which `costs` then lists."""

    duration_ms: float | None
    turns: Turns
    provider_attempts: int
    tool_calls: int
    tool_counts: Mapping[str, int]
    blocked_tools: int
    errors: int
    usage: Usage
    calls_without_usage: int
    cost: Cost | None
    costs: tuple[Cost, ...] | None
    sampled: bool
    # Unrounded and unfolded, for sums.
    _bill: Bill = field(repr=False)
    _tools: Mapping[str, int] = field(repr=False)

    def _lacking(self) -> str:
        """What a partial cost lacks, in words."""
        parts = {"calls": self._bill.gaps, "charges": self._bill.lacks_charges}
        return " and ".join(word for word, lacks in parts.items() if lacks)


@dataclass(frozen=True, slots=True)
class RunSummary(Figures):
    run_id: str
    trace_id: str
    name: str
    status: str
    session: str | None
    start_ms: float
    exhaustion: str | None


@dataclass(frozen=True, slots=True)
class SessionSummary(Figures):
    """`duration_ms` is the sum over the runs that have ended."""

    session: str | None
    run_count: int
    statuses: Mapping[str, int]


class Counts(NamedTuple):
    """What one span adds to its run's counts. `kind` is its kind of step, if it is one."""

    kind: str | None
    turns: int
    deterministic: int
    errors: int


def count_steps(run: Run) -> Iterator[tuple[Node, Counts]]:
    turns: set[Hashable] = set()
    for node, owner, kind, turn in classify(run):
        span, before = node.span, len(turns)
        if turn is not None:
            turns.add((owner, turn))
        fixed = (
            _deterministic_turns(span) if span.events or names.DETERMINISTIC_TURNS in span.attributes else 0
        )
        yield (
            node,
            tuple.__new__(
                Counts, (kind, len(turns) - before, fixed, int(span.failed and _began_error(node)))
            ),
        )


def summarize(run: Run, totals: Mapping[Node, Totals] | None = None) -> RunSummary:
    """`totals` are the run's subtotals, if the caller has them already."""
    whole = total(run.roots) if totals is None else sum(map(totals.__getitem__, run.roots), Totals())
    tools: Counter[str] = Counter()
    turns = attempts = blocked = deterministic = errors = 0
    sampled = False
    for node, counts in count_steps(run):
        span = node.span
        if counts.kind == "tool":
            tools[span.operation.name or span.name or names.OTHER] += 1
            blocked += span.status == names.BLOCKED
        attempts += counts.kind == "attempt"
        turns += counts.turns
        deterministic += counts.deterministic
        errors += counts.errors
        sampled |= span.sampled
    return RunSummary(
        run_id=run.id,
        trace_id=run.first.trace_id,
        name=run.name,
        status=run.status,
        session=run.session,
        start_ms=milliseconds(run.first.start_ns),
        exhaustion=exhaustion(run.roots[-1].span),
        duration_ms=None if run.duration_ns is None else milliseconds(run.duration_ns),
        turns=Turns(turns, deterministic),
        provider_attempts=attempts,
        blocked_tools=blocked,
        errors=errors,
        sampled=sampled,
        **amounts(whole, tools),
    )


def add_up(summaries: Iterable[RunSummary], session: str | None) -> SessionSummary:
    """Reads them once and keeps none."""
    totals, sampled = Totals(), False
    duration: float | None = None
    tools: Counter[str] = Counter()
    statuses: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for run in summaries:
        totals += Totals(run.usage, run.calls_without_usage, run._bill)
        tools.update(run._tools)
        statuses[run.status] += 1
        counts.update(model=run.turns.model, deterministic=run.turns.deterministic, errors=run.errors)
        counts.update(attempts=run.provider_attempts, blocked=run.blocked_tools)
        sampled |= run.sampled
        if run.duration_ms is not None:
            duration = round((duration or 0) + run.duration_ms, 3)
    return SessionSummary(
        session=session,
        run_count=statuses.total(),
        statuses=MappingProxyType(dict(sorted(statuses.items()))),
        duration_ms=duration,
        turns=Turns(counts["model"], counts["deterministic"]),
        provider_attempts=counts["attempts"],
        blocked_tools=counts["blocked"],
        errors=counts["errors"],
        sampled=sampled,
        **amounts(totals, tools),
    )


def costs_of(totals: Totals) -> dict[str, Any]:
    costs = totals.bill.costs()
    return {
        "usage": totals.usage,
        "calls_without_usage": totals.calls_without_usage,
        "cost": costs[0] if len(costs) == 1 else None,
        "costs": costs if len(costs) > 1 else None,
    }


def amounts(totals: Totals, tools: Counter[str]) -> dict[str, Any]:
    ranked = sorted(tools.items(), key=lambda pair: (-pair[1], pair[0]))
    shown = dict(ranked)
    if len(shown) > _MAX_TOOL_NAMES:
        shown = dict([pair for pair in ranked if pair[0] != names.OTHER][: _MAX_TOOL_NAMES - 1])
        shown[names.OTHER] = tools.total() - sum(shown.values())
    return {
        **costs_of(totals),
        "tool_calls": tools.total(),
        "tool_counts": MappingProxyType(shown),
        "_bill": totals.bill,
        "_tools": tools,
    }


def _deterministic_turns(span: Span) -> int:
    """A run keeps only so many events, so it also states the true number."""
    events = sum(event.name == names.DETERMINISTIC_TURN_EVENT for event in span.events)
    return max(count(span.attributes, names.DETERMINISTIC_TURNS) or 0, events)


def _began_error(node: Node) -> bool:
    """An exception marks each span that it passes through, and is counted where it began."""
    children = (child.span for child in node.children if child.span.status != names.CANCELLED)
    last = max(children, key=lambda span: span.end_ns or 0, default=None)
    return node.span.status == names.FAILED and (last is None or last.status != names.FAILED)


def exhaustion(span: Span) -> str | None:
    if span.status != names.EXHAUSTED:
        return None
    attributes = span.attributes
    line = f"{text(attributes, names.LIMIT_NAME) or 'limit'} exhausted"
    used, most = _number(attributes.get(names.LIMIT_USED)), _number(attributes.get(names.LIMIT_MAX))
    if used and most:
        line += f" ({used}/{most})"
    others, ratios = attributes.get(names.LIMIT_CLOSEST_NAMES), attributes.get(names.LIMIT_CLOSEST_RATIOS)
    if isinstance(others, tuple | list) and isinstance(ratios, tuple | list):
        pairs = zip(others, map(_number, ratios), strict=False)
        if closest := ", ".join(f"{name} {ratio}" for name, ratio in pairs if ratio):
            line += f"; closest: {closest}"
    return line


def _number(value: object) -> str | None:
    return None if (number := finite(value)) is None else f"{number:.6f}".rstrip("0").rstrip(".")
