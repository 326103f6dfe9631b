"""Which runs a question is about."""

import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from opentelemetry_prism.model.spans import OPEN

STATUSES = ("running", "succeeded", "failed", "cancelled", "suspended", "denied", "exhausted", "lost")
_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_PART = (
    r"(\d+(?:\.\d+)?) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"
)
_USES = ("agent", "model", "tool")
_USED = "runs.id IN (SELECT run FROM uses WHERE kind = '{0}' AND name = :{0})"
_USED_BY_THIS = "EXISTS (SELECT 1 FROM uses WHERE run = runs.id AND kind = '{0}' AND +name = :{0})"
# The first four are columns of `hours` too.
_CONDITIONS = {
    **{name: f"runs.{name} = :{name}" for name in ("status", "service", "service_version", "host")},
    **{name: f"runs.{name} = :{name}" for name in ("session", "user", "tenant")},
    **{name: _USED.format(name) for name in _USES},
    "rating": "runs.id IN (SELECT run FROM feedback WHERE rating = :rating)",
    "search": "instr(runs.words, :search{0})",
}
# The runs behind the row of `stats` that has no key.
_LACKS = {
    **{name: f"runs.{name} IS NULL" for name in ("user", "tenant", "session", "service", "host")},
    "version": "runs.service_version IS NULL",
    "model": "runs.id IN (SELECT run FROM uses WHERE kind = 'model' AND name = '')",
    "agent": "runs.id IN (SELECT run FROM uses WHERE kind IN ('model', 'agent') AND agent = '')",
}
LACKABLE = tuple(_LACKS)
_MAX_SEARCHES = 32
NAMES = (*_CONDITIONS, "without")


class QuestionError(ValueError):
    """A wrong call. The message says what may be asked."""


def parse_duration(value: str) -> float:
    """In milliseconds."""
    if not re.fullmatch(f"(?:{_PART})+", text := value.strip().lower()):
        raise QuestionError(f"{value!r} is no length of time. Write it as 90s, 15m or 1h30m.")
    return sum(float(number) * _UNITS.get(unit, _UNITS[unit[0]]) for number, unit in re.findall(_PART, text))


@dataclass(frozen=True, slots=True)
class Filters:
    """Runs that began from `start` to `end`, both included, and have these values."""

    start: int | None
    end: int | None
    values: dict[str, Any]

    @classmethod
    def of(
        cls, last: str | float | timedelta | None = None, to: float | datetime | None = None, **values: Any
    ) -> "Filters":
        """As a number, `last` is milliseconds and `to` Unix milliseconds."""
        if unknown := sorted(values.keys() - set(NAMES)):
            raise TypeError(f"There is no filter {unknown[0]!r}. Choose from: last, to, {', '.join(NAMES)}.")
        if isinstance(last, str | timedelta):
            last = parse_duration(last) if isinstance(last, str) else last.total_seconds() * 1000
        if isinstance(to, datetime):
            to = to.timestamp() * 1000
        if last is not None and not 0 < last < math.inf:
            raise QuestionError("last must be a length of time above zero.")
        if to is not None and not 0 <= to < OPEN // 10**6:
            raise QuestionError("to must be a time from 1970 to 2262, in Unix milliseconds.")
        end = round(to * 1000) * 1000 + 999 if to is not None else None if last is None else time.time_ns()
        start = (
            None if last is None or end is None else max(end - 999 - round(min(last, OPEN) * 1000) * 1000, 0)
        )
        return cls(start, end, {name: _checked(name, x) for name, x in values.items() if x is not None})

    @property
    def parameters(self) -> dict[str, Any]:
        texts = {f"search{index}": text for index, text in enumerate(self.values.get("search", ()))}
        return self.values | texts | {"start": self.start or 0, "end": OPEN if self.end is None else self.end}

    @property
    def fit_hours(self) -> bool:
        return self.values.keys() <= set(NAMES[:4])

    def condition(self, *, start: str | None = "runs.start", run_by_run: bool = False) -> str:
        """`start` is the column that the range applies to, if it is to be applied.

        `run_by_run` is for a query that stops early, and should not list all the matches first.
        """
        parts = [f"{start} BETWEEN :start AND :end"] if start and self.end is not None else []
        for name, value in self.values.items():
            if name == "search":
                parts += map(_CONDITIONS[name].format, range(len(value)))
            elif name == "without":
                parts.append(_LACKS[value])
            else:
                parts.append(
                    _USED_BY_THIS.format(name) if run_by_run and name in _USES else _CONDITIONS[name]
                )
        if self.values.get("status", "succeeded") != "succeeded":
            parts.append("runs.status != 'succeeded'")  # Lets SQLite use the index of such runs.
        return " AND ".join(parts) or "1"


def _checked(name: str, value: Any) -> object:
    if name == "rating":
        with suppress(ValueError):
            if math.isfinite(rating := float(value)):
                return rating
        raise QuestionError("rating must be a number.")
    if name == "search":
        texts = value if isinstance(value, list | tuple) else [value]
        if len(texts) > _MAX_SEARCHES:
            raise QuestionError(f"search takes up to {_MAX_SEARCHES} texts.")
        return tuple(_text(name, each).strip().casefold() for each in texts)
    text = _text(name, value)
    if name == "without" and text not in _LACKS:
        raise QuestionError(f"without cannot be {value!r}. Choose from: {', '.join(_LACKS)}.")
    if name == "status" and (text := text.strip().lower()) not in (*STATUSES, "blocked", "skipped"):
        raise QuestionError(f"There is no status {value!r}. Choose from: {', '.join(STATUSES)}.")
    return text


def _text(name: str, value: object) -> str:
    text = str(value).encode(errors="replace").decode()
    if not text.strip():
        raise QuestionError(f"{name} is empty. Give a value, or leave it out.")
    return text
