"""JSON values by their expected type. A number may be written as text, and any other type is absent."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from opentelemetry_prism.backports import UTC, parse_datetime

_MAX_NUMBER = 2**53


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def number(value: object) -> float | None:
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    return value if (type(value) is int or type(value) is float) and 0 <= value < _MAX_NUMBER else None


def count(value: object) -> int | None:
    return int(found) if (found := number(value)) is not None and found == int(found) else None


def moment(value: object) -> datetime | None:
    """From ISO 8601. A time with no zone is in UTC."""
    if isinstance(value, str):
        with suppress(ValueError, OverflowError):
            when = parse_datetime(value)
            return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
    return None
