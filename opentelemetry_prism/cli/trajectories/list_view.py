"""A list of trajectories, drawn for a terminal."""

from collections.abc import Iterator

import click
from rich.table import Table
from rich.text import Text

from opentelemetry_prism.cli.terminal import bare_table, plain, print_rich, short_id, status_colour
from opentelemetry_prism.cli.trajectories.words import cost, ended, joined, where
from opentelemetry_prism.timeline.wording import plural
from opentelemetry_prism.trajectories import fields
from opentelemetry_prism.trajectories.format import Record

_PROMPT_WIDTH = 40


def print_listing(listing: Record, file: str) -> None:
    if listing["runs"]:
        print_rich(_table(listing["runs"]), "", *map(Text, _totals(listing["summary"], len(listing["runs"]))))
    elif listing["total"]:
        click.echo(f"No run matches the filters. The file has {plural(listing['total'], 'run')}.")
    else:
        click.echo(f"No trajectories in {plain(file)} yet.")
    if skipped := listing["skipped_lines"]:
        click.echo(f"Skipped {plural(skipped, 'line')}: torn, not JSON in UTF-8, or no trajectory.")


def _table(runs: list[Record]) -> Table:
    columns = {
        "run": [_short(run["run_id"]) for run in runs],
        "ended": [ended(run, "%m-%d %H:%M") for run in runs],
        "status": [run.get("status", "") for run in runs],
        "agent": [joined(*dict.fromkeys(map(run.get, ("agent_role", "backend", "stage")))) for run in runs],
        "where": [where(run) for run in runs],
        "tools": [f"{run['tool_calls']:,}{'+' * run['undercounted']}" for run in runs],
        "cost": [cost(run.get("run_usage", {})) for run in runs],
        "prompt": ["(fixture) " * run["fixture"] + _gist(run) for run in runs],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    table = bare_table()
    for title in columns:
        table.add_column(
            title,
            justify="right" if title in ("tools", "cost") else "left",
            overflow="fold",
            no_wrap=title in ("status", "tools", "cost"),
            max_width=_PROMPT_WIDTH,
        )
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(_cell, columns, cells))
    return table


def _cell(title: str, text: str) -> Text:
    style = status_colour(text) if title == "status" else ""
    return Text(
        plain(text), style, no_wrap=title == "prompt", overflow="ellipsis" if title == "prompt" else None
    )


def _totals(summary: Record, listed: int) -> Iterator[str]:
    counts = (plural(summary[f"{noun}s"], noun) for noun in ("run", "issue", "repo"))
    calls = "at least " * bool(summary["undercounted_runs"]) + plural(summary["tool_calls"], "tool call")
    yield f"{', '.join(counts)}, {calls}" + f", {summary['failed']:,} failed" * bool(summary["failed"])
    if "cost_usd" in summary:
        estimated, unpriced = summary["estimated_runs"], summary["unpriced_runs"]
        yield joined(
            f"Cost: {'~' * bool(estimated)}${summary['cost_usd']:,.4f}",
            estimated and f"estimated (~) for {plural(estimated, 'run')}",
            unpriced and f"without {plural(unpriced, 'run')} of unknown cost",
        )
    if listed < summary["runs"]:
        yield f"These are the newest {listed:,}. --limit lists more."


def _gist(run: Record) -> str:
    """Most streams do not repeat their prompt, so the error or the output stands in."""
    outcome = run.get("error") or run.get("output")
    return str(run.get("prompt", f"-> {outcome}" if outcome else ""))


def _short(run_id: str) -> str:
    if run_id.startswith(fields.MADE_UP_ID):
        return run_id[: len(fields.MADE_UP_ID) + 8]
    return short_id(run_id)
