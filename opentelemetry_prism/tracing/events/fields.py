"""Reads one field at a time from an event. A field of the wrong shape is unknown."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from opentelemetry.context import Context

from opentelemetry_prism import conventions as c
from opentelemetry_prism.backports import UTC, parse_datetime
from opentelemetry_prism.tracing import values

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Together these keep every time inside a signed 64-bit count of nanoseconds.
_LAST_TIME = datetime(2200, 1, 1, tzinfo=UTC)
_MAX_MILLISECONDS = 366 * 86_400_000

# Words in one letter case, or a short number: a sentence, an address or a key does not fit.
_CODE = re.compile(r"[a-z]+(_([a-z]+|[0-9]{1,5}))*|[A-Z]+[0-9]?[A-Z]*(_([A-Z]+|[0-9]{1,5}))*|-?[0-9]{1,5}")
_CLASS_NAME = re.compile(r"([A-Z][A-Za-z]*)?(Error|Exception)")
_MAX_ERROR_TYPE = 64
_ABORTS = ("AbortError", "WorkflowAbortError", "ABORT_ERR", "ERR_PRISM_WORKFLOW_ABORTED")


class Fields:
    __slots__ = ("_source",)

    def __init__(self, source: object) -> None:
        self._source: Mapping[str, Any] = source if isinstance(source, Mapping) else {}

    def has(self, name: str) -> bool:
        return self._source.get(name) is not None

    def part(self, name: str) -> "Fields":
        return Fields(self._source.get(name))

    def parts(self, name: str, most: int) -> list["Fields"]:
        items = self._source.get(name)
        return [Fields(item) for item in items[:most]] if isinstance(items, list | tuple) else []

    def text(self, name: str) -> str | None:
        value = self._source.get(name)
        return None if isinstance(value, bool) else values.text(value)

    def choice(self, name: str, allowed: Container[str]) -> str | None:
        value = self.text(name)
        return value if value is not None and value in allowed else None

    def count(self, name: str) -> int | None:
        return values.count(self._source.get(name))

    def number(self, name: str) -> float | None:
        value = values.number(self._source.get(name))
        return value if value is not None and value >= 0 else None

    def duration(self, name: str) -> int | None:
        """Nanoseconds, from a field in milliseconds."""
        value = self.number(name)
        return round(value * 1e6) if value is not None and value <= _MAX_MILLISECONDS else None

    def time(self, name: str) -> int | None:
        """Unix nanoseconds, from ISO 8601. A time with no zone is UTC."""
        try:
            moment = parse_datetime(self.text(name) or "")
        except ValueError:
            return None
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return (moment - _EPOCH) // timedelta(microseconds=1) * 1000 if _EPOCH < moment < _LAST_TIME else None

    def code(self, name: str) -> str | None:
        return _fitting(self.text(name), _CODE)

    def error_type(self, default: str = c.UNKNOWN_ERROR) -> str:
        """Of an `ErrorInfo`, whose message is never read."""
        return self.code("code") or _fitting(self.text("name"), _CLASS_NAME) or default

    def is_abort(self) -> bool:
        return bool(self.choice("name", _ABORTS) or self.choice("code", _ABORTS))


@dataclass(frozen=True, slots=True)
class Event:
    """An event out of its envelopes."""

    type: str
    fields: Fields
    timestamp: int | None
    record_id: str | None
    # The workflow run and node of an `agent_event` wrapper.
    node: tuple[str | None, str | None] | None
    context: Context
    arrived_at: int
    # Read from a log, so that its arrival says nothing about when it happened.
    replayed: bool = False


def unwrap(source: object, wanted: Container[str], context: Context, now: int) -> Event | None:
    """None for a type that is not wanted. A ledger record and an `agent_event` may each wrap it."""
    layers = [Fields(source)]
    while len(layers) < 3 and (inner := layers[-1].part("event")).has("type"):
        layers.append(inner)
    kind = layers[-1].choice("type", wanted)
    if kind is None:
        return None
    timestamp = record_id = node = None
    for layer in layers:
        timestamp = layer.time("timestamp") or timestamp
    for layer in layers[:-1]:
        record_id = record_id or layer.text("id")
        if layer.has("nodeId"):
            node = (layer.text("runId"), layer.text("nodeId"))
    return Event(kind, layers[-1], timestamp, record_id, node, context, now)


def _fitting(text: str | None, pattern: re.Pattern[str]) -> str | None:
    return text if text and len(text) <= _MAX_ERROR_TYPE and pattern.fullmatch(text) else None
