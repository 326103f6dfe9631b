"""The options that choose a stretch of time, and the window that they choose."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from opentelemetry_prism import settings, timeline
from opentelemetry_prism.cli.options import json_option, optional_dir_option
from opentelemetry_prism.cli.progress import journal_with_progress
from opentelemetry_prism.store.filters import QuestionError, parse_duration
from opentelemetry_prism.timeline.moments import parse_moment
from opentelemetry_prism.timeline.shapes import Window
from opentelemetry_prism.timeline.windows import WindowError

Read = Callable[[], Window]


def _parsed(
    parse: Callable[[str], float | None], context: click.Context, option: click.Parameter, value: str | None
) -> float | None:
    try:
        return None if value is None else parse(value)
    except QuestionError as error:
        raise click.BadParameter(str(error)) from error


duration = functools.partial(_parsed, parse_duration)
to_option = click.option(
    "--to",
    metavar="TIME",
    callback=functools.partial(_parsed, parse_moment),
    help="The end, as 14:30, ISO 8601 or Unix ms. Default: now.",
)


def window_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets `read`, which gives the window anew at each call, and `as_json`."""

    @click.option("--last", default="15m", show_default=True, callback=duration, help="From 30s to 24h.")
    @to_option
    @click.option(
        "--stuck-after",
        callback=duration,
        help="When a request counts as stuck. Default: OTEL_PRISM_STUCK_AFTER_MINUTES, or else 15m.",
    )
    @optional_dir_option
    @json_option
    @functools.wraps(command)
    def call(
        last: float,
        to: float | None,
        stuck_after: float | None,
        directory: Path | None,
        **rest: Any,
    ) -> None:
        directory = directory or settings.load().directory
        journal = None if directory is None else journal_with_progress(directory)
        try:
            command(lambda: timeline.window(journal, last, to, stuck_after_ms=stuck_after), **rest)
        except WindowError as error:
            raise click.UsageError(str(error)) from error

    return call
