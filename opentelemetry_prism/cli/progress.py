"""How far a long read of the journal has come, told on stderr."""

import sys
from pathlib import Path

import click

from opentelemetry_prism.timeline.journal import Journal

# A log gets a line for each step, where a terminal's line is redrawn.
_LOGGED_STEP = 10


class Progress:
    """Says nothing of a read that is done in one batch."""

    def __init__(self) -> None:
        self._shown: int | None = None

    def __call__(self, doing: str, done: int, total: int) -> None:
        percent, finished, shown = done * 100 // total, done >= total, self._shown
        if finished and shown is None:
            return
        line = f"{doing}: {percent:>2}%"
        if sys.stderr.isatty():
            click.echo(f"\r{line}", nl=finished, err=True)
        elif shown is None or percent // _LOGGED_STEP != shown // _LOGGED_STEP:
            click.echo(line, err=True)
        self._shown = None if finished else percent


def journal_with_progress(directory: Path) -> Journal:
    return Journal(directory.absolute(), Progress())
