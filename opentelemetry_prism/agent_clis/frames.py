"""The names, figures and times in a stream's frames."""

from datetime import datetime, timedelta
from typing import Any, TypeVar

from opentelemetry_prism.backports import UTC
from opentelemetry_prism.guard import notice
from opentelemetry_prism.trajectories import values

Frame = dict[str, Any]
N = TypeVar("N", bound=float)

_MAX_WORD = 256
# Sums of figures must still be exact in any JSON parser.
_MAX_FIGURE = 2**48
_MAX_DURATION_NS = 366 * 86_400 * 10**9
_EPOCH = datetime.fromtimestamp(0, UTC)


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def word(value: object) -> str | None:
    """An id or a name. A long one is dropped whole: cutting it could leave half a secret unmasked."""
    return value if isinstance(value, str) and 0 < len(value) <= _MAX_WORD else None


def words(value: object) -> list[str]:
    return list(filter(None, map(word, value))) if isinstance(value, list) else []


def number(value: object) -> float | None:
    return _figure(value, values.number(value))


def count(value: object) -> int | None:
    return _figure(value, values.count(value))


def duration(value: object, unit_ns: int) -> int | None:
    """In nanoseconds. The CLIs print zero where they measured nothing."""
    length = round((number(value) or 0) * unit_ns)
    return length if 0 < length < _MAX_DURATION_NS else None


def instant(value: object) -> int | None:
    """In Unix nanoseconds."""
    if (when := values.moment(value)) and 2000 <= when.year < 2200:
        return (when - _EPOCH) // timedelta(microseconds=1) * 1000
    return None


def _figure(given: object, found: N | None) -> N | None:
    if found is not None and found < _MAX_FIGURE:
        return found
    if given is not None:
        notice("A count, cost or duration in an agent CLI's stream is no valid number, so it is left out.")
    return None
