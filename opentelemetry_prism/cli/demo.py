"""otel-prism demo"""

import itertools
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import click

import opentelemetry_prism as prism
from opentelemetry_prism import settings
from opentelemetry_prism.cli.options import dir_option

# Without the working folder on its path, whose modules could hide ours. Python 3.10 has no -P.
_CRASH = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from opentelemetry_prism.cli.demo_team import crash; crash()"
)


@click.command()
@click.option("--live", is_flag=True, help="Keep the team working in real time, until Ctrl-C.")
@dir_option
def demo(live: bool, directory: Path) -> None:
    """Trace a small agent team. Needs no key and no server.

    The model is scripted, and plays a quarter of an hour at once. The spans go through the real pipeline:
    into the journal, and to the OTLP endpoint if one is set.
    """
    # Imported here, since `otel-prism --help` loads this module too.
    from opentelemetry_prism.cli import demo_team
    from opentelemetry_prism.cli.run_view import print_run
    from opentelemetry_prism.runs.roots import find_runs

    configured = settings.load()
    if configured.disabled:
        raise click.ClickException("OTEL_SDK_DISABLED=true turns tracing off. Unset it to run the demo.")
    where = "" if directory == configured.directory else f" --dir {shlex.quote(str(directory))}"
    os.environ["OTEL_PRISM_DIR"] = str(directory)
    settings.current.cache_clear()

    click.echo("Running a team on a scripted model: its tokens and times are made up, the tracing is real.")
    crashing = [sys.executable, "-c", _CRASH]
    subprocess.run(crashing, env=os.environ | {"OTEL_METRICS_EXPORTER": "none"}, capture_output=True)
    prism.configure(service_name=demo_team.SERVICE, instrument=False)
    trace_id = demo_team.play_history()
    runs = find_runs(prism.timeline.open_journal(directory).spans([trace_id] if trace_id else []))
    if not runs:
        raise click.ClickException(
            f"The demo's spans did not reach {directory}. Check that it is writable, and that neither "
            "OTEL_TRACES_SAMPLER nor OTEL_TRACES_EXPORTER keeps spans from it."
        )
    click.echo()
    print_run(runs[-1])
    steps = {
        f"otel-prism ui{where}": "see the team in the panel",
        f"otel-prism health{where}": "see what went wrong in it",
        "otel-prism run -- python your_agent.py": "trace your own program",
        f"otel-prism show{where}": "see the last run",
    }
    click.echo("\nNext:")
    for command, purpose in steps.items():
        click.echo(f"  {command:<{max(map(len, steps))}}  # {purpose}")
    if live:
        click.echo("\nThe team works on. Ctrl-C stops it.")
        with suppress(KeyboardInterrupt):
            for number in itertools.count():
                demo_team.play_round(demo_team.Script(seed=number), number)
