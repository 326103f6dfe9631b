"""Results as JSON. Times are Unix milliseconds, and the key of an unknown value is absent."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from opentelemetry_prism.model.usage import NO_USAGE

VERSION = 1


class Record:
    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        document: dict[str, Any] = _plain(self)
        return document


def milliseconds(nanoseconds: int) -> float:
    return nanoseconds // 1000 / 1000


def known(**values: object) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _plain(value: object) -> Any:
    if is_dataclass(value):
        pairs = ((field.name, getattr(value, field.name)) for field in fields(value) if field.repr)
        return {name: _plain(part) for name, part in pairs if part is not None and part != NO_USAGE}
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    return dict(value) if isinstance(value, Mapping) else value


def plain_attributes(value: object) -> object:
    """An attribute's value as JSON allows it."""
    if isinstance(value, Mapping):
        return {key: plain_attributes(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return list(map(plain_attributes, value))
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
