"""otel-prism digest"""

import click

from opentelemetry_prism import timeline
from opentelemetry_prism.cli.options import print_json
from opentelemetry_prism.cli.periods import Read, window_options
from opentelemetry_prism.timeline.shapes import VERSION


@click.command()
@click.option("--title", help="A first line for the report.")
@window_options
def digest(read: Read, title: str | None, as_json: bool) -> None:
    """Print a short Markdown report, to paste into a chat."""
    markdown = timeline.digest(read(), title)
    if as_json:
        print_json({"version": VERSION, "markdown": markdown})
    else:
        click.echo(markdown, nl=False)
