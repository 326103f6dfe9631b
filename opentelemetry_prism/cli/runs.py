"""otel-prism runs"""

from pathlib import Path
from typing import Any

import click

from opentelemetry_prism.cli.filter_options import filter_options
from opentelemetry_prism.cli.options import dir_option, json_option, print_json
from opentelemetry_prism.cli.progress import journal_with_progress
from opentelemetry_prism.cli.terminal import plain
from opentelemetry_prism.store.listing import DEFAULT_LISTED, MAX_LISTED, SORTS
from opentelemetry_prism.timeline.wording import damage


@click.command()
@filter_options
@click.option("--sort", type=click.Choice(SORTS), default="started", help="The greatest comes first.")
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_LISTED),
    default=DEFAULT_LISTED,
    show_default=True,
    help="Runs to list.",
)
@click.option("--offset", type=click.IntRange(0), default=0, help="Runs to pass over first.")
@dir_option
@json_option
def runs(filters: dict[str, Any], sort: str, limit: int, offset: int, directory: Path, as_json: bool) -> None:
    """List root runs, newest first, with tokens and cost.

    A run must fit every filter. The count and the sum are of all that match, listed or not.
    """
    listing = journal_with_progress(directory).runs(sort=sort, limit=limit, offset=offset, **filters)
    if as_json:
        print_json(listing.to_dict())
        return
    if listing.total:
        from opentelemetry_prism.cli.runs_view import print_runs

        print_runs(listing, sort, offset, filtered=bool(filters.keys() - {"session"}))
        return
    if not filters:
        click.echo(f"No runs in {plain(directory)} yet. Record one with `otel-prism demo`.")
    else:
        which = f"of the session {filters['session']!r}" if filters.keys() == {"session"} else "match"
        click.echo(f"No runs {which} in {plain(directory)}. `otel-prism runs` lists all.")
    for line in damage(listing.damaged_records):
        click.echo(line)
