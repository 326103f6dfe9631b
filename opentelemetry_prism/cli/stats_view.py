"""Figures by key, drawn for a terminal."""

import math
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from rich.text import Text

from opentelemetry_prism.cli import figures
from opentelemetry_prism.cli.columns import LEAST_WIDTH, Row, lay_out
from opentelemetry_prism.cli.terminal import plain, print_rich
from opentelemetry_prism.store.stats import Stats, StatsRow
from opentelemetry_prism.timeline.wording import damage, format_milliseconds

_COUNTED = {"model_calls": "calls", "tool_calls": "calls", "agent_spans": "spans", "runs": "runs"}
_EIGHTHS = " ▏▎▍▌▋▊▉"
_SHORT_BAR, _LONG_BAR = 9, 30
_MEASURES: dict[str, Callable[[StatsRow], float]] = {
    "cost": lambda row: row.cost.amount if row.cost else 0,
    "tokens": lambda row: row.usage.size,
    "p95": lambda row: row.p95_ms or 0,
    "count": lambda row: row.count,
}


def print_stats(stats: Stats, directory: Path, *, filtered: bool) -> None:
    width = shutil.get_terminal_size().columns
    title = f"{stats.counts.replace('_', ' ').capitalize()} by {' and '.join(stats.by)}"
    if stats.rows:
        body = list(_table(stats, width))
    elif filtered:
        body = [Text(f"Nothing matches in {plain(directory)}.")]
    else:
        body = [Text(f"Nothing to count in {plain(directory)} yet. Record a run with `otel-prism demo`.")]
    notes = list(map(Text, _notes(stats)))
    heading = Text.assemble((title, "bold"), f", {_period(stats)}")
    print_rich(heading, "", *body, *[""] * bool(notes), *notes, fit=width)


def _period(stats: Stats) -> str:
    if stats.to_ms is None:
        return "in the whole journal"
    start = "up" if stats.from_ms is None else _time(stats.from_ms)
    return f"{start} to {_time(stats.to_ms)}"


def _time(milliseconds: float) -> str:
    return f"{datetime.fromtimestamp(milliseconds // 1000):%Y-%m-%d %H:%M}"


def _table(stats: Stats, width: int) -> Iterator[Text]:
    columns, measure = _columns(stats), _measure(stats)
    size = _MEASURES[measure]
    greatest = max(size(each) for row in stats.rows for each in (row, row.previous or row)) or 1
    lines = [([", ".join(stats.by), *columns], "dim", 0.0)]
    for row in (*stats.rows, stats.total):
        is_total = row is stats.total
        key, style = ("total", "bold") if is_total else (_key(stats, row), "")
        for name, each, shade in ((key, row, style), ("  before", row.previous, "dim")):
            if each:
                cells = [name, *(cell(each) for cell in columns.values())]
                lines.append((cells, shade, 0 if is_total else size(each) / greatest))
    room = _room_for_bars([cells for cells, *_ in lines], width)
    title = f"by {measure}" if len(measure) + 3 <= room else ""
    rows = [
        Row([*(Text(cell, shade) for cell in cells), Text(_bar(share, room), shade or "cyan")])
        for cells, shade, share in lines
    ]
    rows[0] = Row([*rows[0].cells[:-1], Text(title.ljust(room), "dim")])
    return lay_out(rows, width, left=1, narrowing=(0,))


def _room_for_bars(lines: list[list[str]], width: int) -> int:
    """Long keys give way to the bars, and the bars to the figures."""
    key, *rest = (max(map(len, column)) for column in zip(*lines, strict=True))
    spare = width - sum(rest) - key - 2 * (len(rest) + 1)
    most = width - sum(rest) - min(key, LEAST_WIDTH) - (len(rest) + 1)
    return max(min(max(spare, _SHORT_BAR), _LONG_BAR, most), 0)


def _key(stats: Stats, row: StatsRow) -> str:
    """Not cleaned as a label is, which could make two keys look alike, and one unfit to filter by."""
    parts = row.key if isinstance(row.key, tuple) else (row.key,) * len(stats.by)
    return ", ".join(plain(part or f"(no {key})") for key, part in zip(stats.by, parts, strict=True))


def _columns(stats: Stats) -> dict[str, Callable[[StatsRow], str]]:
    columns: dict[str, Callable[[StatsRow], str]] = {
        _COUNTED[stats.counts]: lambda row: f"{row.count:,}",
        "errors": lambda row: f"{row.errors:,}",
        "p50": lambda row: "" if row.p50_ms is None else format_milliseconds(row.p50_ms),
        "p95": lambda row: "" if row.p95_ms is None else format_milliseconds(row.p95_ms),
    }
    if stats.counts == "tool_calls":
        return columns
    total = stats.total
    places = 2 if (whole := _MEASURES["cost"](total)) >= 100 else 4 if whole >= 1 else 6
    columns |= {"tokens": _tokens, "cost": lambda row: _cost(row, places)}
    # Versions run for unlike times, so their sums do not say which is dearer.
    if stats.counts == "runs" and "version" in stats.by and not {"day", "hour"} & set(stats.by):
        columns["per run"] = _mean_cost
    if total.unpriced_calls or (total.previous and total.previous.unpriced_calls):
        columns["unpriced"] = lambda row: f"{row.unpriced_calls:,}"
    return columns


def _tokens(row: StatsRow) -> str:
    if row.usage.input_tokens is None and row.usage.output_tokens is None:
        return "?" * bool(row.calls_without_usage)
    count = row.usage.size
    short = f"{count:,}" if count < 10**6 else f"{count / 10**6:,.{1 if count < 10**9 else 0}f}M"
    return short + "+" * bool(row.calls_without_usage)


def _cost(row: StatsRow, places: int) -> str:
    if row.cost:
        return figures.money(row.cost, places)
    return "mixed" if row.costs else "?" * bool(row.unpriced_calls)


def _mean_cost(row: StatsRow) -> str:
    if not (row.cost and row.count):
        return ""
    return figures.money(replace(row.cost, amount=row.cost.amount / row.count), 4)


def _measure(stats: Stats) -> str:
    """Not cost if a row has none to compare, since a missing bar would say that it was free."""
    if stats.counts == "tool_calls":
        return "p95"
    rows = [each for row in stats.rows for each in (row, row.previous or row)]
    currencies = {row.cost.currency for row in rows if row.cost}
    if len(currencies) == 1 and all(row.cost or not (row.unpriced_calls or row.costs) for row in rows):
        return "cost"
    return "tokens" if any(row.usage.size for row in rows) else "count"


def _bar(share: float, width: int) -> str:
    whole, eighths = divmod(math.ceil(share * width * 8), 8)
    return ("█" * whole + _EIGHTHS[eighths]).ljust(width)[:width]


def _notes(stats: Stats) -> Iterator[str]:
    totals = [stats.total, *filter(None, [stats.total.previous])]
    if words := figures.sum_in_words(stats.total):
        yield f"In all: {words}"
    yield from figures.legend([*totals, *stats.rows])
    if any(total.unpriced_calls for total in totals):
        yield "Unpriced calls lack a price or a token count. OTEL_PRISM_PRICES adds prices."
    if stats.sampled:
        yield figures.SAMPLED
    if stats.complete_from is not None:
        minute = math.ceil(stats.complete_from / 60_000) * 60_000
        yield f"The journal holds less than this range. Figures are complete from {_time(minute)}."
    yield from damage(stats.damaged_records)
    if stats.hint:
        yield stats.hint
