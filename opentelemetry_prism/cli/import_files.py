"""otel-prism import"""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click

from opentelemetry_prism import settings
from opentelemetry_prism.agent_clis.backends import NothingReadError
from opentelemetry_prism.agent_clis.runs import Given
from opentelemetry_prism.agent_clis.session_folders import default_folders
from opentelemetry_prism.cli.options import journal_directory, json_option, optional_dir_option, print_json
from opentelemetry_prism.cli.skips import Skips
from opentelemetry_prism.cli.stream_options import stream_options
from opentelemetry_prism.cli.terminal import plain
from opentelemetry_prism.ingest import finding, sources
from opentelemetry_prism.ingest.files import FileImporter
from opentelemetry_prism.ingest.finding import Found, Origin
from opentelemetry_prism.ingest.formats import FORMATS, STREAMS
from opentelemetry_prism.ingest.importer import Importer
from opentelemetry_prism.ingest.room import JournalFullError

# Named files that are smaller than this are read before a bar could be seen.
_BAR_BYTES = 8 << 20
_BAR_STEPS = 500


class _Tellers(dict[str, Skips]):
    """What is told of each file, and the files that `failed`."""

    def __init__(self) -> None:
        self.failed: list[str] = []

    def __missing__(self, name: str) -> Skips:
        return self.setdefault(name, Skips(name))

    def fail(self, error: OSError | NothingReadError, name: str = "") -> None:
        name = str(getattr(error, "filename", None) or name)
        self[name].tell(f"{error.strerror or error}." if isinstance(error, OSError) else str(error))
        self.failed.append(name)


@click.command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option(
    "--agent-clis", is_flag=True, help="The sessions of Claude Code, Codex and Gemini CLI. They stay local."
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice([*FORMATS, *STREAMS], case_sensitive=False),
    help="Default: detected for each file.",
)
@stream_options
@optional_dir_option
@json_option
def import_files(
    paths: tuple[str, ...],
    agent_clis: bool,
    format_name: str | None,
    given: Given,
    directory: Path | None,
    as_json: bool,
) -> None:
    """Read OTLP/JSON traces, event logs, or agent CLIs' streams and sessions into the journal.

    PATH is a file, a directory, or `-` for stdin. An agent's run also goes into the trajectory file, if that
    is on. From a pipe a stream is passed through to stdout, unless --json is given. Exits 1 if nothing could
    be read from one of the paths, or if the journal is full.
    """
    if not (paths or agent_clis):
        raise click.UsageError("Name a file or a directory, or give --agent-clis.")
    # The API's warning about an invalid traceState would quote it.
    logging.getLogger("opentelemetry.trace.span").disabled = True
    tellers, piped = _Tellers(), None
    with ExitStack() as stack:
        if "-" in paths and not sys.stdin.buffer.seekable():
            piped = stack.enter_context(
                sources.from_pipe(format_name, tellers["-"], pass_through=not as_json)
            )
        config = settings.load()
        directory = journal_directory(directory)
        found = finding.find(paths, default_folders() if agent_clis else (), tellers.fail)
        importer = Importer(config, directory, sends=bool(paths))
        files = FileImporter(importer, config, given, format_name, tellers.__getitem__)
        try:
            with suppress(JournalFullError):
                _check_folders(paths, _read_all(found, files, tellers, piped), tellers)
        finally:
            stored, pending = importer.close()
    if not stored:
        raise click.ClickException(f"{plain(directory)} cannot be written. Name another journal with --dir.")
    files.remember()
    spans, records = importer.counts, files.streams.counts
    skipped = spans["dropped"] + sum(each.count for each in tellers.values())
    if as_json:
        report: dict[str, object] = {key: spans[key] for key in ("new", "known", "open")}
        report |= {"skipped": skipped, "pending": pending, "failed": tellers.failed}
        if records:
            report["trajectories"] = {key: records[key] for key in ("new", "known", "failed")}
        if files.counts or agent_clis:
            report["files"] = {key: files.counts[key] for key in ("sessions", "unchanged", "others")}
        print_json(report | {"kept_hours": config.retention / 3600})
    else:
        lines = [*_about_files(files.counts, agent_clis=agent_clis), *_summary(spans, skipped, records)]
        for line in lines + ([_how_long(config)] if spans["new"] or spans["known"] else []):
            click.echo(line, err=bool(piped and piped.pipe and piped.pipe.passing))
    if importer.room.full:
        raise click.ClickException(
            f"Stopped before the journal's cap of {config.journal_max_bytes:,} bytes would push other runs "
            "out. Import into another journal with --dir, or raise OTEL_PRISM_JOURNAL_MAX_BYTES, for your "
            "traced programs too, and import again."
        )
    if tellers.failed:
        raise SystemExit(1)


def _read_all(
    found: list[Found], files: FileImporter, tellers: _Tellers, piped: sources.Source | None
) -> list[Found]:
    """Returns those that were not passed over."""
    sizes, read, done = [sum(map(finding.size, file.paths)) for file in found], [], 0
    wanted = sum(sizes) >= _BAR_BYTES or any(file.origin is not Origin.NAMED for file in found)
    with _bar(sum(sizes) if wanted else 0) as advance:
        for file, size in zip(found, sizes, strict=True):
            others = files.counts["others"]
            try:
                files.read(file, advance, piped if file.name == "-" else None)
            except (OSError, NothingReadError) as error:
                tellers.fail(error, file.name)
            if files.counts["others"] == others:
                read.append(file)
            done += size
            advance(done - advance(0))
    return read


def _check_folders(paths: tuple[str, ...], read: list[Found], tellers: _Tellers) -> None:
    parents = {parent for file in read for path in file.paths for parent in path.parents}
    for name in paths:
        if finding.is_folder(name) and Path(name) not in parents:
            tellers.fail(NothingReadError("has no .json or .jsonl file that can be imported."), name)


@contextmanager
def _bar(total: int) -> Iterator[Callable[[int], int]]:
    """Gives a function that adds bytes to those that are done, and returns their sum."""
    done = 0
    with ExitStack() as stack:
        bar = None
        if total and sys.stderr.isatty():
            bar = stack.enter_context(click.progressbar(length=total, label="Importing", file=sys.stderr))

        def advance(size: int) -> int:
            nonlocal done
            done += size
            if bar and (done - bar.pos > total // _BAR_STEPS or done == total):
                bar.update(done - bar.pos)
            return done

        yield advance


def _about_files(files: Counter[str], *, agent_clis: bool) -> Iterator[str]:
    if files["sessions"]:
        yield f"Session files: {files['sessions']:,}, of which {files['unchanged']:,} unchanged."
    elif agent_clis:
        yield "No session of Claude Code, Codex or Gemini CLI was found. Name their directory as PATH."


def _summary(spans: Counter[str], skipped: int, records: Counter[str]) -> Iterator[str]:
    yield f"Spans: {spans['new']:,} new, {spans['known']:,} already there, {skipped:,} skipped."
    if spans["open"]:
        yield f"Left open: {spans['open']:,}, shown as lost until you import a log that ends them."
    if records:
        unwritten = f", {records['failed']:,} not written" if records["failed"] else ""
        yield f"Trajectories: {records['new']:,} new, {records['known']:,} already there{unwritten}."


def _how_long(config: settings.Settings) -> str:
    hours = config.retention / 3600
    time = f"{hours / 24:,g} days" if hours >= 48 else f"{hours:g} hour{'s' * (hours != 1)}"
    return f"Kept for {time} from import (OTEL_PRISM_RETENTION_HOURS), or until the journal is full."
