"""otel-prism health"""

import click

from opentelemetry_prism import timeline
from opentelemetry_prism.cli.options import print_json
from opentelemetry_prism.cli.periods import Read, window_options
from opentelemetry_prism.timeline.digests import nothing_ran, time_range
from opentelemetry_prism.timeline.flags import worst_first
from opentelemetry_prism.timeline.titles import titles
from opentelemetry_prism.timeline.wording import damage


@click.command()
@click.option("--check", is_flag=True, help="Exit with status 1 unless the team is ok.")
@window_options
def health(read: Read, check: bool, as_json: bool) -> None:
    """Say which agents and workflows crash, fail, run away, are stuck or wait."""
    window = read()
    report, title = timeline.health(window), titles(window)
    if as_json:
        print_json(report)
    else:
        verdict = click.style("ok", "green") if report["ok"] else click.style("not ok", "red")
        if report["export"]["failing"]:
            verdict += f", {'but' if report['ok'] else 'and'} {click.style('export is failing', 'red')}"
        click.echo(f"The team is {verdict}: {time_range(window)}")
        for agent in (judged := worst_first(report)):
            flags = "; ".join(f"{flag['code']} ({flag['detail']})" for flag in agent["flags"])
            click.echo(f"  {title(agent['lane'])}: {flags or 'ok'}")
        if not judged:
            click.echo(f"  {nothing_ran(window)}")
        for line in damage(window["trace"].get("damaged_records")):
            click.echo(line)
        if report["export"]["failing"]:
            click.echo(f"Export is failing: {report['export']['error']}")
    if check and not report["ok"]:
        raise click.exceptions.Exit(1)
