"""The app's objects as plain, masked JSON data.

No iterator is advanced and no `__str__` or `__repr__` of the app's is called: either can have effects.
"""

import dataclasses
import json
import math
from collections import deque
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import MappingProxyType, SimpleNamespace
from typing import Any
from uuid import UUID

from opentelemetry_prism.privacy import masking

_MAX_DEPTH = 32
_MAX_VALUES = 100_000
_LEFT_OUT = "..."
_PRINTABLE = (date, time, timedelta, Decimal, PurePath, UUID, complex, range)
_REASONING_TYPES = ("reasoning", "thinking", "redacted_thinking", "reasoning_content")
# LangChain keeps a provider's headers in `response_metadata`.
_HIDDEN_FIELDS = ("reasoning_content", "reasoning_details", "thinking_blocks", "response_metadata")
# Where each API's image, audio or file block holds its bytes. A tool's result can have such blocks.
_MEDIA_TYPES = ("image", "image_url", "input_image", "audio", "input_audio", "input_file")
_MEDIA_FIELDS = (*_HIDDEN_FIELDS, "source", "data", "base64", "image_url", "input_audio", "file_data")


def snapshot(value: object) -> Any:
    """Each leaf is masked by itself: once serialised, a secret with a line break would no longer match."""
    masking.secrets()
    return _Copier().copy(value, _MAX_DEPTH)


def as_text(value: object) -> str:
    """Text stays as it is, and anything else becomes JSON. Both are masked."""
    copied = snapshot(value)
    return copied if isinstance(copied, str) else json.dumps(copied, ensure_ascii=False)


class _Copier:
    def __init__(self) -> None:
        self._room = _MAX_VALUES
        self._inside: set[int] = set()

    def copy(self, value: Any, depth: int) -> Any:
        self._room -= 1
        if isinstance(value, Enum):
            value = value.value
        if isinstance(value, str):
            return masking.mask_more(str.__str__(value))
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            digits = int.__repr__(value) if value.bit_length() < 4096 else _LEFT_OUT
            return int(value) if (masked := masking.mask_more(digits)) == digits != _LEFT_OUT else masked
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else float.__repr__(value)
        if isinstance(value, _PRINTABLE):
            return masking.mask_more(str(value))
        if isinstance(value, bytes | bytearray):
            return f"<{len(value)} bytes>"
        if not depth or id(value) in self._inside:
            return _LEFT_OUT
        self._inside.add(id(value))
        copied = self._container(value, depth - 1)
        self._inside.remove(id(value))
        return copied

    def _container(self, value: Any, depth: int) -> Any:
        if isinstance(value, list | tuple | set | frozenset | deque):
            items: list[Any] = []
            for item in tuple(value):
                if self._room <= 0:
                    return [*items, _LEFT_OUT]
                if not _is_reasoning(copied := self.copy(item, depth)):
                    items.append(copied)
            return items
        if (fields := _fields(value)) is None:
            return f"<{type(value).__name__}>"
        is_media = isinstance(kind := fields.get("type"), str) and kind in _MEDIA_TYPES
        hidden = _MEDIA_FIELDS if is_media else _HIDDEN_FIELDS
        table: dict[str, Any] = {}
        for key, item in tuple(fields.items()):
            if self._room <= 0:
                return table | {_LEFT_OUT: _LEFT_OUT}
            if (name := str(self.copy(key, 1))) not in hidden:
                table[name] = self.copy(item, depth)
        return table


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """A field that its class keeps out of `repr` is left out here too."""
    kind = type(value)
    if isinstance(value, dict | MappingProxyType):
        return value
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind) if field.repr]
    elif isinstance(declared := getattr(kind, "__pydantic_fields__", None), dict):
        names = [name for name, field in declared.items() if field.repr]
    else:
        return None
    return {name: item for name in names if (item := getattr(value, name, None)) is not None}


def _is_reasoning(item: object) -> bool:
    return isinstance(item, dict) and (item.get("type") in _REASONING_TYPES or item.get("thought") is True)
