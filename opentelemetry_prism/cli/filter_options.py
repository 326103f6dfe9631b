"""The options that choose runs, which `runs` and `stats` share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from opentelemetry_prism.cli.periods import duration, to_option
from opentelemetry_prism.store.filters import LACKABLE, NAMES, STATUSES, QuestionError


def _not_empty(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value is not None and not value.strip():
        wanted = "an id" if option.metavar == "ID" else "a value"
        raise click.UsageError(f"{option.opts[0]} is empty. Give {wanted}, or leave it out to see all runs.")
    return value


_text_option = functools.partial(click.option, metavar="NAME", callback=_not_empty)
_OPTIONS = (
    click.option(
        "--last", metavar="LENGTH", callback=duration, help="As 90m or 7d. Default: the whole journal."
    ),
    to_option,
    _text_option("--status", metavar="STATUS", help=f"One of: {', '.join(STATUSES)}."),
    _text_option("--service", help="Only runs that this service began."),
    _text_option("--service-version", metavar="VERSION", help="Only runs of this service.version."),
    _text_option("--host", help="Only runs that began on this host."),
    _text_option("--session", metavar="ID", help="Only this session's runs."),
    _text_option("--user", metavar="ID", help="Only runs of this principal or user.id."),
    _text_option("--tenant", metavar="ID", help="Only this tenant's runs."),
    _text_option("--agent", help="Only runs that used this agent."),
    _text_option("--model", help="Only runs that used this model."),
    _text_option("--tool", help="Only runs that used this tool."),
    click.option("--rating", type=float, metavar="N", help="Only runs that were given this rating."),
    _text_option("--search", metavar="TEXT", help="In an id, name, label, model, tool or error type."),
    _text_option("--without", metavar="KEY", help=f"Only runs that lack one of: {', '.join(LACKABLE)}."),
)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets those that were given as `filters`."""

    @functools.wraps(command)
    def call(**options: Any) -> None:
        given = {name: value for name in ("last", "to", *NAMES) if (value := options.pop(name)) is not None}
        try:
            command(filters=given, **options)
        except QuestionError as error:
            raise click.UsageError(str(error)) from error

    decorated: Callable[..., None] = call
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
