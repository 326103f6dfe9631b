"""otel-prism trajectories parse"""

import io
import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import cast

import click

from opentelemetry_prism.agent_clis.backends import READERS
from opentelemetry_prism.agent_clis.json_values import read_values
from opentelemetry_prism.agent_clis.parsing import record_of
from opentelemetry_prism.agent_clis.runs import Given
from opentelemetry_prism.cli.options import json_option, print_json
from opentelemetry_prism.cli.skips import Skips
from opentelemetry_prism.cli.stream_options import stream_options


@click.command()
@click.argument("file")
@click.option("--backend", type=click.Choice(list(READERS), case_sensitive=False), help="Default: detected.")
@stream_options
@json_option
def parse(file: str, backend: str | None, given: Given, as_json: bool) -> None:
    """Print the record of an agent CLI's stream or session file. `-` is stdin.

    Nothing is stored: `otel-prism import` does that.
    """
    skips = Skips(file)
    with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
        values = read_values(cast(io.BufferedReader, stream), skips)
        try:
            record = record_of(values, backend, given, skips)
        except ValueError as error:
            raise click.ClickException(str(error)) from error
        finally:
            values.close()
            skips.tell_the_rest()
    if as_json:
        print_json(record)
    else:
        click.echo(json.dumps(record, indent=2))
