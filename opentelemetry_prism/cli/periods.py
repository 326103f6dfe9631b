"""The options that choose a window, and the window that they choose."""

import functools
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from opentelemetry_prism import timeline
from opentelemetry_prism.backports import parse_datetime, parse_time
from opentelemetry_prism.cli.options import json_option, optional_dir_option
from opentelemetry_prism.timeline.shapes import Window
from opentelemetry_prism.timeline.windows import WindowError

Read = Callable[[], Window]

_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_PART = r"(\d+(?:\.\d+)?) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?) ?"


def _duration(context: click.Context, option: click.Parameter, value: str | None) -> float | None:
    if value is None:
        return None
    if not re.fullmatch(f"(?:{_PART})+", text := value.strip().lower()):
        raise click.BadParameter(f"{value!r} is no length of time. Write it as 90s, 15m or 1h30m.")
    parts = re.findall(_PART, text)
    return sum(float(number) * _UNITS.get(unit, _UNITS[unit[0]]) for number, unit in parts)


def _moment(context: click.Context, option: click.Parameter, value: str | None) -> float | datetime | None:
    if value is None or (text := value.strip().upper()) == "NOW":
        return None
    if re.fullmatch(r"\d{12,}(\.\d+)?", text):
        return float(text)
    try:
        if re.match(r"\d\d?:", text):
            now = datetime.now()
            today = datetime.combine(now, parse_time(text.zfill(len(text) + 2 - text.index(":"))))
            return today if today.timestamp() <= now.timestamp() else today - timedelta(days=1)
        if "-" in text:
            return parse_datetime(text)
    except ValueError:
        pass
    raise click.BadParameter(
        f"{value!r} is no time. Write it as 14:30, as 2026-12-25T14:30, or in Unix milliseconds."
    )


def window_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets `read`, which gives the window anew at each call, and `as_json`."""

    @click.option("--last", default="15m", show_default=True, callback=_duration, help="From 30s to 24h.")
    @click.option(
        "--to", metavar="TIME", callback=_moment, help="The end, as 14:30, ISO 8601 or Unix ms. Default: now."
    )
    @click.option(
        "--stuck-after",
        callback=_duration,
        help="When a request counts as stuck. Default: OTEL_PRISM_STUCK_AFTER_MINUTES, or else 15m.",
    )
    @optional_dir_option
    @json_option
    @functools.wraps(command)
    def call(
        last: float,
        to: float | datetime | None,
        stuck_after: float | None,
        directory: Path | None,
        **rest: Any,
    ) -> None:
        journal = None if directory is None else timeline.open_journal(directory)
        try:
            command(lambda: timeline.window(journal, last, to, stuck_after_ms=stuck_after), **rest)
        except WindowError as error:
            raise click.UsageError(str(error)) from error

    return call
