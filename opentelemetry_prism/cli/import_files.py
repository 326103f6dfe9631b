"""otel-prism import"""

import logging
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import click

from opentelemetry_prism import settings
from opentelemetry_prism.agent_clis.backends import NothingReadError
from opentelemetry_prism.agent_clis.runs import Given
from opentelemetry_prism.cli.options import journal_directory, json_option, optional_dir_option, print_json
from opentelemetry_prism.cli.skips import Skips
from opentelemetry_prism.cli.stream_options import stream_options
from opentelemetry_prism.cli.terminal import plain
from opentelemetry_prism.ingest import sources
from opentelemetry_prism.ingest.formats import FORMATS, STREAMS
from opentelemetry_prism.ingest.importer import Importer
from opentelemetry_prism.ingest.streams import StreamImporter


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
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
    files: tuple[str, ...], format_name: str | None, given: Given, directory: Path | None, as_json: bool
) -> None:
    """Read OTLP/JSON traces, event logs or agent CLIs' streams into the journal. `-` is stdin.

    A stream also goes into the trajectory file, if that is on. From a pipe it is passed through to stdout,
    unless --json is given. Exits 1 if nothing could be read from one of the files.
    """
    # The API's warning about an invalid traceState would quote it.
    logging.getLogger("opentelemetry.trace.span").disabled = True
    skips, failed, piped = {name: Skips(name) for name in files}, [], None
    with ExitStack() as stack:
        if "-" in files and not sys.stdin.buffer.seekable():
            piped = stack.enter_context(sources.from_pipe(format_name, skips["-"], pass_through=not as_json))
        config = settings.load()
        directory = journal_directory(directory)
        importer = Importer(config, directory)
        streams = StreamImporter(importer, config, given)
        try:
            for name in files:
                try:
                    with ExitStack() as opened:
                        source = (name == "-" and piped) or opened.enter_context(
                            sources.from_file(name, format_name, skips[name])
                        )
                        _import(source, importer, streams, skips[name])
                except (OSError, NothingReadError) as error:
                    skips[name].tell(
                        f"{error.strerror or error}." if isinstance(error, OSError) else str(error)
                    )
                    failed.append(name)
        finally:
            stored, pending = importer.close()
    if not stored:
        raise click.ClickException(f"{plain(directory)} cannot be written. Name another journal with --dir.")
    counts = importer.counts
    skipped = counts["dropped"] + sum(each.count for each in skips.values())
    if as_json:
        report = {key: counts[key] for key in ("new", "known", "open")}
        records = {"trajectories": {key: streams.counts[key] for key in ("new", "known", "failed")}}
        totals = {"skipped": skipped, "pending": pending, "failed": failed}
        print_json(report | totals | (records if streams.counts else {}))
    else:
        for line in _summary(counts, skipped, streams.counts):
            click.echo(line, err=bool(piped and piped.pipe and piped.pipe.passing))
    if failed:
        raise SystemExit(1)


def _import(source: sources.Source, importer: Importer, streams: StreamImporter, skips: Skips) -> None:
    spans = 0
    try:
        if source.format in STREAMS:
            streams.read(source.records, source.format, skips, source.pipe)
            return
        if source.format is not None:
            for span in FORMATS[source.format].read(source.records, skips, importer.began):
                spans += 1
                importer.add(span)
    finally:
        skips.tell_the_rest()
    if not spans:
        raise NothingReadError("no span could be read.")


def _summary(spans: Counter[str], skipped: int, records: Counter[str]) -> Iterator[str]:
    yield f"Spans: {spans['new']:,} new, {spans['known']:,} already there, {skipped:,} skipped."
    if spans["open"]:
        yield f"Left open: {spans['open']:,}, shown as lost until you import a log that ends them."
    if records:
        unwritten = f", {records['failed']:,} not written" if records["failed"] else ""
        yield f"Trajectories: {records['new']:,} new, {records['known']:,} already there{unwritten}."
