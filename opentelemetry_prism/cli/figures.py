"""A summary's figures, in words."""

from collections.abc import Iterator, Sequence

from opentelemetry_prism import pricing
from opentelemetry_prism.model.costs import Cost
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.runs.summaries import Figures, RunSummary
from opentelemetry_prism.store.listing import Feedback, Sum
from opentelemetry_prism.timeline.wording import format_duration, plural

SAMPLED = "Sampled: a process kept only some of its traces, so totals may be too low."
_NO_PRICES = f"To estimate cost: {pricing.INSTALL_HINT}"


def lines(summary: Figures, in_flight: int = 0) -> Iterator[str]:
    turns, usage = summary.turns, summary.usage
    if turns.model or turns.deterministic:
        yield f"Turns: {turns.model:,} model, {turns.deterministic:,} deterministic"
    blocked = f" ({summary.blocked_tools:,} blocked)" if summary.blocked_tools else ""
    calls, tools = plural(summary.provider_attempts, "model call"), plural(summary.tool_calls, "tool call")
    yield f"{calls}, {tools}{blocked}, {plural(summary.errors, 'error')}"
    parts = {
        "in": usage.input_tokens,
        "out": usage.output_tokens,
        "of the input from cache": usage.cache_read_tokens or None,
    }
    if known := ", ".join(f"{number:,} {word}" for word, number in parts.items() if number is not None):
        missing = {"under way": in_flight, "that reported none": summary.calls_without_usage - in_flight}
        calls = " and ".join(f"{plural(number, 'call')} {why}" for why, number in missing.items() if number)
        lacking = f" (without {calls})" if calls else ""
        yield f"Tokens: {known}{lacking}"
    elif summary.provider_attempts:
        yield f"Tokens: not reported{' yet' * bool(in_flight)}"
    if costs := _costs(summary):
        lacking = f" (without {summary._lacking()} of unknown cost)" if costs[0].partial else ""
        yield f"Cost: {' + '.join(clean_label(str(cost)) for cost in costs)}, {costs[0].source}{lacking}"
    elif usage:
        yield _why_no_prices() or "Cost: no known price"
    if summary.sampled:
        yield SAMPLED


def cells(run: RunSummary) -> Iterator[str]:
    yield (
        ""
        if run.duration_ms is None
        else format_duration(round(run.duration_ms * 10**6)) + "+" * (run.status == "lost")
    )
    yield f"{run.turns.model + run.turns.deterministic:,}"
    yield f"{run.tool_calls:,}"
    for tokens in (run.usage.input_tokens, run.usage.output_tokens):
        yield "" if tokens is None else f"{tokens:,}{'+' * bool(run.calls_without_usage)}"
    yield money(run.cost) if run.cost else "mixed" if run.costs else ""


def money(cost: Cost, places: int = 6) -> str:
    """An amount that would round to nothing keeps all its places."""
    number = f"{cost.amount:,.{6 if 0 < cost.amount < 10**-places else places}f}"
    amount = f"${number}" if cost.currency == "USD" else f"{number} {clean_label(cost.currency or '')}"
    return f"{'~' * (cost.source == 'estimated')}{amount.rstrip()}{'+' * cost.partial}"


def sum_in_words(whole: Sum) -> str:
    """Empty if no model was called."""
    counts = {"in": whole.usage.input_tokens, "out": whole.usage.output_tokens}
    more = "+" * bool(whole.calls_without_usage)
    tokens = ", ".join(f"{number:,}{more} {word}" for word, number in counts.items() if number is not None)
    cost = " and ".join(map(money, _costs(whole)))
    unpriced = plural(whole.unpriced_calls, "unpriced call") if whole.unpriced_calls else ""
    return "; ".join(filter(None, (tokens and f"tokens {tokens}", cost and f"cost {cost}", unpriced)))


def feedback(given: Feedback) -> str:
    if given.kind == "feedback":
        return "no rating" if given.rating is None else f"rating {given.rating:g}"
    score = None if given.score is None else f"{given.score:g}"
    status = None if score and given.status == "scored" else given.status
    return clean_label(" ".join(filter(None, (given.name or given.kind, score, status))))


def legend(rows: Sequence[Figures | Sum]) -> Iterator[str]:
    costs = [cost for row in rows for cost in _costs(row)]
    if any(cost.source == "estimated" for cost in costs):
        yield f"~ estimated from {'your prices, or else ' * bool(pricing.current().own)}list prices"
    if any(row.usage and row.calls_without_usage for row in rows) or any(cost.partial for cost in costs):
        yield "+ lacks some calls or charges"
    if any(row.usage and not row.cost for row in rows) and (why := _why_no_prices()):
        yield why


def _costs(row: Figures | Sum) -> tuple[Cost, ...]:
    return row.costs or ((row.cost,) if row.cost else ())


def _why_no_prices() -> str | None:
    if pricing.current().problem:
        return "Cost: not estimated, since the file of your own prices is bad"
    return None if pricing.available() else _NO_PRICES
