"""otel-prism demo"""

import itertools
import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import click

import opentelemetry_prism as prism
from opentelemetry_prism import settings
from opentelemetry_prism.cli.options import journal_directory, optional_dir_option


@click.command()
@click.option("--live", is_flag=True, help="Keep the team working in real time, until Ctrl-C.")
@click.option("--week", is_flag=True, help="Invent a week of runs and spend, in a directory of its own.")
@optional_dir_option
def demo(live: bool, week: bool, directory: Path | None) -> None:
    """Trace a small agent team. Needs no key and no server.

    The model is scripted, and plays a quarter of an hour at once. The spans go through the real pipeline:
    into the journal, and to the OTLP endpoint if one is set. Those of --week are never sent anywhere.
    """
    if live and week:
        raise click.UsageError("--week writes a history and ends, so it cannot go with --live.")
    if week:
        _week(directory)
    else:
        _team(journal_directory(directory), live=live)


def _week(named: Path | None) -> None:
    from opentelemetry_prism.cli.demo_week import write_week

    directory, own = journal_directory(named), settings.load().directory
    if own and directory.resolve() == own.resolve():
        directory /= "demo-week"
    click.echo(f"Inventing a week of runs in {directory}. Its spend is made up, and is never exported.")
    write_week(directory)
    where = f"--dir {shlex.quote(str(directory))}"
    _print_next(
        {
            f"otel-prism ui {where}": "see its runs and cost in the panel",
            f"otel-prism stats --by model {where}": "see what each model cost",
        }
    )


def _print_next(steps: dict[str, str]) -> None:
    click.echo("\nNext:")
    for command, purpose in steps.items():
        click.echo(f"  {command:<{max(map(len, steps))}}  # {purpose}")


def _team(directory: Path, *, live: bool) -> None:
    # Imported here, since `otel-prism --help` loads this module too.
    from opentelemetry_prism.cli import demo_team
    from opentelemetry_prism.cli.demo_week import python_call
    from opentelemetry_prism.cli.run_view import print_run
    from opentelemetry_prism.runs.roots import find_runs

    configured = settings.load()
    if configured.disabled:
        raise click.ClickException("OTEL_SDK_DISABLED=true turns tracing off. Unset it to run the demo.")
    where = "" if directory == configured.directory else f" --dir {shlex.quote(str(directory))}"
    os.environ["OTEL_PRISM_DIR"] = str(directory)
    settings.current.cache_clear()

    click.echo("Running a team on a scripted model: its tokens and times are made up, the tracing is real.")
    crashing = python_call("demo_team", "crash()")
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
    _print_next(steps)
    if live:
        click.echo("\nThe team works on. Ctrl-C stops it.")
        with suppress(KeyboardInterrupt):
            for number in itertools.count():
                demo_team.play_round(demo_team.Script(seed=number), number)
