"""otel-prism status"""

import time
from pathlib import Path
from typing import Any

import click
from rich.filesize import decimal

from opentelemetry_prism.cli.options import dir_option, json_option, print_json
from opentelemetry_prism.cli.terminal import plain
from opentelemetry_prism.export.status import describe_filtered, journal_status
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.timeline.wording import format_duration


@click.command()
@dir_option
@json_option
def status(directory: Path, as_json: bool) -> None:
    """Show what waits to be sent, and what was dropped."""
    report = journal_status(directory)
    if as_json:
        print_json(report)
        return
    click.echo(f"Journal   {plain(directory)} ({decimal(report['bytes'])})")
    click.echo(f"Pending   {report['pending']:,} spans")
    if report["local"]:
        click.echo(f"Local     {report['local']:,} spans recorded with no endpoint")
        click.echo("          `otel-prism flush --redirect` sends them to the endpoint that is set.")
    click.echo(f"Dropped   {_counts(report['dropped'])}")
    if report["repaired"]:
        click.echo(f"Repaired  {_counts(report['repaired'])}")
    if report["filtered_keys"]:
        click.echo(f"Filtered  {describe_filtered(report['filtered_keys'])}")
    for destination in report["destinations"]:
        click.echo()
        _print_destination(destination)


def _print_destination(destination: dict[str, Any]) -> None:
    click.echo(plain(destination.get("name", "A destination whose name is lost")))
    age = f", the oldest from {_ago(destination['oldest'])}" if "oldest" in destination else ""
    click.echo(f"  pending       {destination['pending']:,} spans{age}")
    success = destination.get("last_success")
    click.echo(f"  last success  {_ago(success) if success else 'never'}")
    if error := destination.get("last_error"):
        click.echo(f"  last error    {_ago(error['time'])}: {plain(error['message'])}")
    if destination["stranded"]:
        click.echo(
            "  stranded: no process is writing to it, and it is not the destination that is set now. Run\n"
            "  `otel-prism flush` with its endpoint and headers, or `otel-prism flush --redirect`."
        )


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {clean_label(reason)}" for reason, number in counts.items()) or "none"


def _ago(milliseconds: int) -> str:
    return f"{format_duration(max(0, time.time_ns() - milliseconds * 1_000_000))} ago"
