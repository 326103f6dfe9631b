"""otel-prism doctor"""

import sys
from dataclasses import asdict, replace
from pathlib import Path

import click

from opentelemetry_prism import settings
from opentelemetry_prism.cli.options import json_option, print_json
from opentelemetry_prism.cli.terminal import plain
from opentelemetry_prism.sdk.diagnosis import Finding, Level, diagnose

_SECTIONS = ("settings", "journal", "rivals", "libraries", "export")
_COLOURS = {Level.NOTE: "yellow", Level.PROBLEM: "red"}


@click.command()
@click.option("--dir", "directory", type=click.Path(path_type=Path), help="The journal to check.")
@json_option
def doctor(directory: Path | None, as_json: bool) -> None:
    """Check the settings, the installed packages and the endpoint.

    Exits 1 if it finds a problem.
    """
    config = settings.load()
    if sys.stderr.isatty():
        click.echo("Importing each traced library, which can take a while...", err=True)
    findings = diagnose(replace(config, directory=directory.absolute()) if directory else config)
    problems = sum(finding.level is Level.PROBLEM for finding in findings)
    if as_json:
        print_json({"ok": not problems, "findings": [asdict(finding) for finding in findings]})
    else:
        for section in _SECTIONS:
            click.secho(section.capitalize(), bold=True)
            rows = [finding for finding in findings if finding.section == section]
            width = max((len(row.subject) for row in rows), default=0)
            for row in rows:
                mark = "" if row.level is Level.OK else f"{row.level}: "
                click.secho(plain(f"  {row.subject:{width}}  {mark}{row.detail}"), fg=_COLOURS.get(row.level))
            click.echo("" if rows else "  none found\n")
        click.echo(f"Problems: {problems}" if problems else _last_word(findings))
    if problems:
        raise SystemExit(1)


def _last_word(findings: list[Finding]) -> str:
    gaps = [row.subject for row in findings if row.section == "libraries" and row.level is not Level.OK]
    return (
        plain(f"The set-up works, but see the notes on {', '.join(gaps)}.") if gaps else "No problem found."
    )
