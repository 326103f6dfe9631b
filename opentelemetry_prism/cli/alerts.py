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
@click.option("--watch", is_flag=True, help="Keep reading, and print each alert that opens or resolves.")
@window_options
def alerts(read: Read, watch: bool, as_json: bool) -> None:
    """List failing agents, waiting agents and stuck requests.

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
            if (after := tracker.update(read()))["changed"]:
                click.echo(json.dumps(after) if as_json else _transitions(before, after))
                before = after


def _transitions(before: Alerts, after: Alerts) -> str:
    known = {alert["id"] for alert in before["open"]}
    opened = (_line("open", alert, alert["since"]) for alert in after["open"] if alert["id"] not in known)
    closed = (
        _line("resolved", each, each["resolved_at"]) for each in after["resolved"] if each["id"] in known
    )
    return "\n".join([*closed, *opened])


def _line(state: str, alert: Alert, at_ms: float) -> str:
    return (
        f"{datetime.fromtimestamp(at_ms / 1000):%m-%d %H:%M:%S}  {state:<8}  {alert['id']}  {alert['detail']}"
    )
