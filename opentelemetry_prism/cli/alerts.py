"""otel-prism alerts"""

import json
import time
from contextlib import suppress
from datetime import datetime

import click

from opentelemetry_prism.cli.options import print_json
from opentelemetry_prism.cli.periods import Read, window_options
from opentelemetry_prism.timeline import AlertTracker
from opentelemetry_prism.timeline.shapes import Alert, Alerts

_POLL_SECONDS = 2


@click.command()
@click.option(
    "--watch",
    is_flag=True,
    help="Keep reading, and print each alert that opens, changes severity or resolves.",
)
@window_options
def alerts(read: Read, watch: bool, as_json: bool) -> None:
    """List lost, failing, runaway and waiting agents and stuck requests, the worst first.

    With --watch and --json, each change prints one document on a line of its own.
    """
    tracker = AlertTracker()
    before = tracker.update(read())
    if not as_json:
        click.echo(
            "\n".join(_line("open", alert, alert["since"]) for alert in before["open"]) or "No alerts."
        )
    elif watch:
        click.echo(json.dumps(before))
    else:
        print_json(before)
    with suppress(KeyboardInterrupt):
        while watch:
            time.sleep(_POLL_SECONDS)
            if _severities(after := tracker.update(read())) != _severities(before):
                click.echo(json.dumps(after) if as_json else _transitions(before, after))
                before = after


def _severities(alerts: Alerts) -> dict[str, str]:
    return {alert["id"]: alert["severity"] for alert in alerts["open"]}


def _transitions(before: Alerts, after: Alerts) -> str:
    known = _severities(before)
    opened = (_line("open", x, x["since"]) for x in after["open"] if known.get(x["id"]) != x["severity"])
    closed = (
        _line("resolved", each, each["resolved_at"]) for each in after["resolved"] if each["id"] in known
    )
    return "\n".join([*closed, *opened])


def _line(state: str, alert: Alert, at_ms: float) -> str:
    at = datetime.fromtimestamp(at_ms / 1000)
    return f"{at:%m-%d %H:%M:%S}  {alert['severity']:<8}  {state:<8}  {alert['id']}  {alert['detail']}"
