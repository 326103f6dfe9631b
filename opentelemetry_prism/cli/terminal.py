"""Text on its way to a terminal."""

import os
import shutil
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.table import Table

_PIPED_WIDTH = 240
_STATUS_COLOURS = {"succeeded": "green", "failed": "red", "lost": "red"}


def plain(text: object) -> str:
    """For a path, URL or message, which must stay as it is but for what a terminal would act on."""
    if (whole := str(text)).isprintable():
        return whole
    return "".join(character if character.isprintable() else "?" for character in whole)


def discard_stdout() -> None:
    """After a closed pipe. Python flushes stdout again at exit, and would report that with a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH


def status_colour(status: str) -> str:
    return _STATUS_COLOURS.get(status, "yellow")


def short_id(run_id: str) -> str:
    """Ids that a runtime chose often differ only at the end, so only random ones are cut."""
    return run_id[:8] if len(run_id) in (16, 32) and run_id.isalnum() else run_id


def bare_table() -> "Table":
    from rich.table import Table

    return Table(box=None, pad_edge=False, padding=(0, 1), header_style="dim")


def print_rich(*parts: object, fit: int | None = None) -> None:
    """A line for each of rich's renderables. A user's text must be a Text, which is never read as markup."""
    from rich.console import Console

    console = Console(highlight=False)
    if fit or not console.is_terminal:
        console.width = fit or _PIPED_WIDTH
    with console.capture() as capture:
        console.print(*parts, sep="\n")
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()), color=True)
