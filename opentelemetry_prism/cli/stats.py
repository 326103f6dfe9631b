"""otel-prism stats"""

from pathlib import Path
from typing import Any

import click

from opentelemetry_prism.cli.filter_options import filter_options
from opentelemetry_prism.cli.options import dir_option, json_option, print_json
from opentelemetry_prism.cli.progress import journal_with_progress
from opentelemetry_prism.store.stats import KEYS


@click.command()
@click.option("--by", required=True, metavar="KEY[,KEY]", help=f"One or two of: {', '.join(KEYS)}.")
@click.option("--compare", is_flag=True, help="Show the period before as well. Needs --last.")
@filter_options
@dir_option
@json_option
def stats(by: str, compare: bool, filters: dict[str, Any], directory: Path, as_json: bool) -> None:
    """Sum counts, errors, times, tokens and cost by a key.

    A row counts model calls for model, tool calls for tool, agent spans for agent, and otherwise root runs.
    The filters choose whole runs, with every call in them.
    """
    if compare and "last" not in filters:
        raise click.UsageError("--compare needs --last, which says how long the two periods are.")
    found = journal_with_progress(directory).stats(by, compare=compare, **filters)
    if as_json:
        print_json(found.to_dict())
        return
    from opentelemetry_prism.cli.stats_view import print_stats

    print_stats(found, directory, filtered=bool(filters))
