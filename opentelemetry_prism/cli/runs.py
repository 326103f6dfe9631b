"""otel-prism runs"""

from pathlib import Path

import click

from opentelemetry_prism.cli.options import dir_option, json_option, print_json
from opentelemetry_prism.cli.terminal import plain
from opentelemetry_prism.store.listing import DEFAULT_LISTED, MAX_LISTED
from opentelemetry_prism.timeline import open_journal


@click.command()
@click.option("--session", metavar="ID", help="Only this session's runs, and their sum.")
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_LISTED),
    default=DEFAULT_LISTED,
    show_default=True,
    help="Runs to list.",
)
@dir_option
@json_option
def runs(session: str | None, limit: int, directory: Path, as_json: bool) -> None:
    """List root runs, newest first, with tokens and cost."""
    if session is not None and not session.strip():
        raise click.UsageError("--session is empty. Give an id, or leave it out to see all runs.")
    listing = open_journal(directory).runs(limit=limit, session=session)
    if as_json:
        print_json(listing.to_dict())
    elif listing.runs:
        from opentelemetry_prism.cli.runs_view import print_runs

        print_runs(list(listing), listing.session, cut=listing.truncated)
    elif session is None:
        click.echo(f"No runs in {plain(directory)} yet. Record one with `otel-prism demo`.")
    else:
        click.echo(f"No runs of the session {session!r} in {plain(directory)}. `otel-prism runs` lists all.")
