"""A time as a person writes it, for a flag or a route."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from opentelemetry_prism.backports import parse_datetime, parse_time
from opentelemetry_prism.store.filters import QuestionError


def parse_moment(value: str) -> float | None:
    """In Unix milliseconds, or None for now. A time of day is the last that the clock showed."""
    if (text := value.strip().upper()) == "NOW":
        return None
    if re.fullmatch(r"\d{12,}(\.\d+)?", text):
        return float(text)
    with suppress(ValueError, OverflowError, OSError):
        if re.match(r"\d\d?:", text):
            now = datetime.now()
            today = datetime.combine(now, parse_time(text.zfill(len(text) + 2 - text.index(":"))))
            past = today if today.timestamp() <= now.timestamp() else today - timedelta(days=1)
            return past.timestamp() * 1000
        if "-" in text:
            return parse_datetime(text).timestamp() * 1000
    raise QuestionError(
        f"{value!r} is no time. Write it as 14:30, as 2026-12-25T14:30, or in Unix milliseconds."
    )
