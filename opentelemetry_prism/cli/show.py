"""otel-prism show"""

from pathlib import Path

import click

from opentelemetry_prism.cli.options import dir_option, json_option, print_json, run_argument
from opentelemetry_prism.cli.progress import journal_with_progress
from opentelemetry_prism.store.search import RunLookupError
from opentelemetry_prism.timeline.documents import run_document
from opentelemetry_prism.timeline.wording import damage

_MAX_OTHER_RUNS = 10


@click.command()
@run_argument
@dir_option
@json_option
def show(reference: str | None, directory: Path, as_json: bool) -> None:
    """Show one run as a tree, with times and tokens.

    RUN is a run id, a trace id, or the start of one. The default is the run that was active last.
    """
    journal = journal_with_progress(directory)
    try:
        found = journal._find(reference)
    except RunLookupError as error:
        raise click.ClickException(str(error)) from error
    others = [run.id for run in found.others]
    if as_json:
        print_json(run_document(found))
        return

    from opentelemetry_prism.cli.run_view import print_run
    from opentelemetry_prism.privacy.labels import clean_label

    print_run(found.run, found.listed)
    for line in damage(found.damaged_records):
        click.echo(line)
    if others:
        newest = ", ".join(map(clean_label, others[-_MAX_OTHER_RUNS:]))
        earlier = f" and {len(others) - _MAX_OTHER_RUNS:,} earlier" if len(others) > _MAX_OTHER_RUNS else ""
        click.echo(f"Other runs in this trace: {newest}{earlier}")
