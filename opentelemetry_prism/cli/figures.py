"""A summary's figures, in words."""

from collections.abc import Iterator

from opentelemetry_prism import pricing
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.runs.summaries import Figures, RunSummary
from opentelemetry_prism.timeline.wording import format_duration, plural

_SAMPLED = "Sampled: a process kept only some of its traces, so totals may be too low."
_NO_PRICES = f"To estimate cost: {pricing.INSTALL_HINT}"


def lines(summary: Figures) -> Iterator[str]:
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
        missing = summary.calls_without_usage
        lacking = f" (without {plural(missing, 'call')} that reported none)" if missing else ""
        yield f"Tokens: {known}{lacking}"
    elif summary.provider_attempts:
        yield "Tokens: not reported"
    if costs := summary.costs or ((summary.cost,) if summary.cost else ()):
        lacking = f" (without {summary._lacking()} of unknown cost)" if costs[0].partial else ""
        yield f"Cost: {' + '.join(clean_label(str(cost)) for cost in costs)}, {costs[0].source}{lacking}"
    elif usage:
        yield _why_no_prices() or "Cost: no known price"
    if summary.sampled:
        yield _SAMPLED


def cells(run: RunSummary) -> Iterator[str]:
    yield "" if run.duration_ms is None else format_duration(round(run.duration_ms * 10**6))
    yield f"{run.turns.model + run.turns.deterministic:,}"
    yield f"{run.tool_calls:,}"
    for tokens in (run.usage.input_tokens, run.usage.output_tokens):
        yield "" if tokens is None else f"{tokens:,}{'+' * bool(run.calls_without_usage)}"
    if cost := run.cost:
        amount = f"${cost.amount:,.6f}" if cost.currency == "USD" else clean_label(str(cost))
        yield f"{'~' * (cost.source == 'estimated')}{amount}{'+' * cost.partial}"
    else:
        yield "mixed" if run.costs else ""


def legend(runs: list[RunSummary]) -> Iterator[str]:
    if any(run.cost and run.cost.source == "estimated" for run in runs):
        yield f"~ estimated from {'your prices, or else ' * bool(pricing.current().own)}list prices"
    if any((run.usage and run.calls_without_usage) or (run.cost and run.cost.partial) for run in runs):
        yield "+ lacks some calls or charges"
    if any(run.usage and not run.cost for run in runs) and (why := _why_no_prices()):
        yield why
    if any(run.sampled for run in runs):
        yield _SAMPLED


def _why_no_prices() -> str | None:
    if pricing.current().problem:
        return "Cost: not estimated, since the file of your own prices is bad"
    return None if pricing.available() else _NO_PRICES
