"""otel-prism sql"""

import os
import shutil
import signal
import sqlite3
import sys
import textwrap
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

import click

from opentelemetry_prism.cli.options import dir_option, json_option
from opentelemetry_prism.cli.progress import journal_with_progress
from opentelemetry_prism.cli.sql_formats import WRITERS, Result
from opentelemetry_prism.cli.terminal import discard_stdout, plain
from opentelemetry_prism.store.segments import damaged_records
from opentelemetry_prism.store.views import VIEWS
from opentelemetry_prism.timeline.wording import damage

_REFUSALS = ("not authorized", "authorization denied", "readonly", "cannot modify", "may not be")
_FAULTS = ("disk", "locked", "not a database", "unable to open")
_ONLY_READS = "A query can only read, as SELECT does: it cannot write, attach or load anything."


@click.command()
@click.argument("query", required=False)
@click.option(
    "--format",
    "chosen",
    type=click.Choice(list(WRITERS)),
    help="Default: what the --output file's name ends in, or else table.",
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, readable=False, writable=True, path_type=Path),
    help="A file to write. It is replaced only if the query succeeds.",
)
@dir_option
@json_option
def sql(query: str | None, chosen: str | None, output: Path | None, directory: Path, as_json: bool) -> None:
    """Query runs, calls and spans with read-only SQL.

    QUERY is one SELECT in SQLite's dialect. Without it, the views and their columns are listed.
    """
    form = _format(chosen, output, as_json)
    with (
        _destination(output) as out,
        closing(journal_with_progress(directory).connect()) as db,
        _explained(directory),
    ):
        db.text_factory = lambda data: data.decode(errors="replace")
        if query is not None:
            for line in damage(damaged_records(db, None)):
                click.echo(line, err=True)
            WRITERS[form](_result(db, query), out)
        elif form == "table":
            out.write("\n".join(_describe(db, view) for view in VIEWS).encode())
        else:
            rows = [(view, column) for view in VIEWS for column in _columns(db, view)]
            WRITERS[form](Result.of(["view", "column"], rows), out)


def _format(chosen: str | None, output: Path | None, as_json: bool) -> str:
    if as_json and chosen not in (None, "json"):
        raise click.UsageError(f"--json and --format {chosen} ask for different things. Give one.")
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    form = "json" if as_json else chosen or (suffix if suffix in WRITERS else "table")
    if form == "parquet" and not find_spec("pyarrow"):
        raise click.ClickException(
            "Parquet needs the parquet extra: pip install 'opentelemetry-prism[parquet]'"
        )
    if form == "parquet" and not output:
        raise click.UsageError("Parquet is not text. Name a file with --output.")
    return form


def _result(db: sqlite3.Connection, query: str) -> Result:
    cursor = db.execute(query.encode(errors="replace").decode())
    if cursor.description is None:
        raise click.UsageError("QUERY selects nothing. Give a SELECT, or leave it out to see the views.")
    return Result.of([column[0] for column in cursor.description], cursor)


def _columns(db: sqlite3.Connection, view: str) -> list[str]:
    return [column[0] for column in db.execute(f"SELECT * FROM {view} LIMIT 0").description]


def _describe(db: sqlite3.Connection, view: str) -> str:
    return f"{view}\n{textwrap.indent(textwrap.fill(', '.join(_columns(db, view)), 76), '  ')}\n"


@contextmanager
def _explained(directory: Path) -> Iterator[None]:
    """Ctrl-C is noted here, since SQLite turns an exception in a callback into an error of its own."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except MemoryError as error:
        raise click.ClickException("The query ran out of memory.") from error
    except (sqlite3.Error, sqlite3.Warning) as error:
        if interrupted:
            raise click.Abort from error
        raise _failure(plain(error).rstrip("."), directory) from error
    finally:
        signal.signal(signal.SIGINT, before)


def _failure(cause: str, directory: Path) -> click.ClickException:
    if cause.startswith(("no such", "near", "unrecognized")):
        return click.UsageError(f"{cause}. `otel-prism sql` lists the views and their columns.")
    if any(words in cause for words in _REFUSALS):
        return click.UsageError(f"{_ONLY_READS} SQLite says: {cause}.")
    if any(words in cause for words in _FAULTS):
        return click.ClickException(
            f"The query failed: {cause}. If the store is damaged, delete "
            f"{plain(directory / 'store-*.sqlite*')}, and it is built again."
        )
    return click.UsageError(f"The query failed: {cause}.")


@contextmanager
def _destination(output: Path | None) -> Iterator[BinaryIO]:
    try:
        if output is None:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif output.exists() and not output.is_file():  # A pipe or a device cannot be replaced.
            with output.open("wb") as out:
                yield out
        else:
            with _replacing(output) as out:
                yield out
    except BrokenPipeError as error:  # As after `| head`, which has all that it wants.
        discard_stdout()
        raise click.exceptions.Exit(0) from error


@contextmanager
def _replacing(output: Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(output))
    draft = target.with_name(f".otel-prism-{os.urandom(8).hex()}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise click.ClickException(f"Cannot write {plain(output)}: {error.strerror}.") from error
    try:
        with draft.open("wb") as out:
            if target.exists():
                shutil.copymode(target, draft)
            yield out
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
