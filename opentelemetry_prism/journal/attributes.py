"""Attributes as protobuf bytes. Pairs repeat from span to span, so their bytes are kept and reused."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opentelemetry.util.types import AnyValue

from opentelemetry_prism.journal.wire import nested, sized, varint

INT64_END = 1 << 63
_MAX_DEPTH = 16  # Protobuf parsers refuse deep nesting.
MAX_CACHED_PAIRS = 16384
_MAX_CACHED_BYTES = 256
_MAX_COLUMN = 256
_DOUBLE = struct.Struct("<Bd")
# No integer has this many bytes.
_DOUBLE_SIZE = -11


class Column(dict[Any, bytes]):
    """The encoded fields of one key and one type of value. The type matters: 1, 1.0 and True are equal.

    `screen` gives the value to encode in place of a new one, or `...` to leave the attribute out.
    """

    __slots__ = ("_encoder", "_heads", "_key", "_screen", "_tag")

    def __init__(
        self, tag: bytes, key: str, encoder: "AttributeEncoder", screen: Callable[[Any], Any] | None = None
    ) -> None:
        self._tag, self._key, self._encoder, self._screen = tag, key, encoder, screen
        # By the type and size of a value, the bytes that come before it.
        self._heads: dict[int, bytes] = {}

    def __missing__(self, given: Any) -> bytes:
        value = self._screen(given) if self._screen else given
        encoder, kind = self._encoder, type(value)
        # Ids, token counts, rates and times are new on most spans, so they have a short cut.
        if kind is str and value.isascii():
            body = value.encode()
            size = len(body)
        elif kind is int and 0 <= value < INT64_END:
            body = varint(value)
            size = -len(body)
        elif kind is float:
            body, size = _DOUBLE.pack(0x21, value), _DOUBLE_SIZE
        elif value is ...:
            return b""
        else:
            body, size = None, 0
        if body is not None and (head := self._heads.get(size)):
            field: bytes = head + body
        else:
            repairs = encoder.repairs
            field = self._tag + sized(encoder.pair(self._key, value))
            # A repaired pair is not kept, so that each use of it is counted.
            if len(field) > _MAX_CACHED_BYTES or repairs != encoder.repairs:
                return field
            if body is not None:
                self._heads[size] = field[: len(field) - len(body)]
        # Nor is one that the screen changed: the value that was given may be long, or a secret.
        if (value is given or value == given) and (kind is str or kind is int or _has_one_encoding(given)):
            if len(self) >= _MAX_COLUMN:  # Ids would fill the cache, and are slow to look up in a large one.
                encoder.cached -= len(self)
                self.clear()
            self[given] = field
            encoder.cached += 1
        return field


class AttributeEncoder:
    """`on_repair` is told the reason each time that a value had to be changed to fit OTLP."""

    def __init__(self, on_repair: Callable[[str], object], max_value_bytes: int) -> None:
        self.repairs = self.cached = 0
        self._on_repair = on_repair
        self._max_value_bytes = max_value_bytes
        self._columns: dict[tuple[bytes, str, type], Column] = {}

    def fields(self, tag: bytes, attributes: Mapping[str, AnyValue]) -> bytes:
        """Each pair as one field with this tag."""
        if self.cached > MAX_CACHED_PAIRS:
            self._columns, self.cached = {}, 0
        parts = []
        for key, value in attributes.items():
            name = (tag, key, type(value))
            if (column := self._columns.get(name)) is None:
                column = self._columns[name] = Column(tag, key, self)
                self.cached += 1
            try:
                parts.append(column[value])
            except TypeError:  # A mapping cannot be a key.
                parts.append(tag + sized(self.pair(key, value)))
        return b"".join(parts)

    def pair(self, key: str, value: object, depth: int = 0) -> bytes:
        return nested(1, self.text(key)) + nested(2, self._value(value, depth))

    def text(self, text: str) -> bytes:
        try:
            data = text.encode()
        except UnicodeEncodeError:
            self.repair("invalid_unicode")
            data = text.encode(errors="backslashreplace")
        if len(data) > self._max_value_bytes:
            return self._cut(data).decode(errors="ignore").encode()
        return data

    def repair(self, reason: str) -> None:
        self.repairs += 1
        self._on_repair(reason)

    def _value(self, value: object, depth: int) -> bytes:
        if isinstance(value, str):
            return nested(1, self.text(value))
        if isinstance(value, bool):
            return b"\x10\x01" if value else b"\x10\x00"
        if isinstance(value, int):
            if -INT64_END <= value < INT64_END:
                return b"\x18" + varint(value & (1 << 64) - 1)
            self.repair("integer_too_large")
            # Python refuses to write a very long integer in decimal.
            return self._value(str(value) if value.bit_length() < 2048 else hex(value), depth)
        if isinstance(value, float):
            return _DOUBLE.pack(0x21, value)
        if isinstance(value, bytes):
            return nested(7, self._cut(value))
        if value is None:
            return b""
        if depth >= _MAX_DEPTH:
            self.repair("nested_too_deep")
            return b""
        if isinstance(value, Mapping):
            return nested(6, b"".join(nested(1, self.pair(*item, depth + 1)) for item in value.items()))
        if isinstance(value, Sequence):
            return nested(5, self._array(value, depth))
        self.repair("unknown_type")
        return b""

    def _array(self, values: Sequence[object], depth: int) -> bytes:
        body = bytearray()
        for value in values:
            if len(body) > self._max_value_bytes:
                self.repair("value_too_long")
                break
            body += nested(1, self._value(value, depth + 1))
        return bytes(body)

    def _cut(self, data: bytes) -> bytes:
        if len(data) > self._max_value_bytes:
            self.repair("value_too_long")
        return data[: self._max_value_bytes]


def _has_one_encoding(value: object) -> bool:
    """False where an equal value has other bytes, as with 0.0 and -0.0, or (1,) and (True,)."""
    if isinstance(value, tuple):
        return all(type(item) is str for item in value)
    return not (isinstance(value, float) and value == 0)
