"""otel-prism status"""

import time
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent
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
    by_name: dict[str, list[dict[str, Any]]] = {}
    for destination in sorted(report["destinations"], key=lambda each: not each["configured"]):
        by_name.setdefault(destination.get("name", "A destination whose name is lost"), []).append(
            destination
        )
    for name, destinations in by_name.items():
        click.echo(f"\n{plain(name)}")
        for destination in destinations:
            lines = "\n".join(_describe(destination))
            if len(destinations) > 1:
                which = "as it is set now" if destination["configured"] else "with other headers or settings"
                lines = f"{which} ({plain(destination['id'])})\n{indent(lines, '  ')}"
            click.echo(indent(lines, "  "))


def _describe(destination: dict[str, Any]) -> Iterator[str]:
    age = f", the oldest from {_ago(destination['oldest'])}" if "oldest" in destination else ""
    yield f"pending       {destination['pending']:,} spans{age}"
    success = destination.get("last_success")
    yield f"last success  {_ago(success) if success else 'never'}"
    if error := destination.get("last_error"):
        yield f"last error    {_ago(error['time'])}: {plain(error['message'])}"
    if destination["stranded"]:
        yield "stranded: no process is writing to it, and it is not the destination that is set now. Run"
        yield "`otel-prism flush` with its endpoint and headers, or `otel-prism flush --redirect`."


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {clean_label(reason)}" for reason, number in counts.items()) or "none"


def _ago(milliseconds: int) -> str:
    return f"{format_duration(max(0, time.time_ns() - milliseconds * 1_000_000))} ago"
