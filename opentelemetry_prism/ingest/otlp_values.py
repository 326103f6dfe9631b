"""The fields of OTLP/JSON, read by its rules and by those of protobuf's own JSON where they cannot clash."""

import base64
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TypeVar

Node = dict[str, Any]
T = TypeVar("T")

_MAX_DEPTH = 32
_INT64_END = 1 << 63
_MAX_DIGITS = 30
_NUMBER = re.compile(rf"-?\d{{1,{_MAX_DIGITS}}}(\.\d{{1,{_MAX_DIGITS}}})?([eE][+-]?\d{{1,2}})?")
_HEX = re.compile(r"[0-9a-fA-F]*")
# Base64 must have its padding: without it, a hex id that was cut short could pass for one.
_BASE64_ID = {16: re.compile(r"[\w+/-]{22}==", re.ASCII), 8: re.compile(r"[\w+/-]{11}=", re.ASCII)}


class InvalidError(Exception):
    """Its text names a field, and never quotes a value."""


class TooDeepError(InvalidError):
    pass


def field(node: Node, key: str, kind: type[T]) -> T:
    """A field that is absent or null has its type's empty value."""
    value = node.get(key)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise InvalidError(f"has the wrong type in {key}")
    return value


def as_node(value: object) -> Node:
    if not isinstance(value, dict):
        raise InvalidError("is not a JSON object")
    return value


def nodes(node: Node, key: str) -> list[Node]:
    items = field(node, key, list)
    for item in items:
        if not isinstance(item, dict):
            raise InvalidError(f"has the wrong type in {key}")
    return items


def integer(node: Node, key: str, low: int = 0, end: int = _INT64_END) -> int:
    value: Any = node.get(key)
    if value is None:
        return 0
    if isinstance(value, str):
        if value.isdecimal() and len(value) <= _MAX_DIGITS:
            value = int(value)
        elif _NUMBER.fullmatch(value):
            value = Decimal(value)
    if type(value) in (int, float, Decimal) and low <= value < end and value == int(value):
        return int(value)
    raise InvalidError(f"has no valid integer in {key}")


def enum(node: Node, key: str, names: Sequence[str]) -> int:
    """A value from a later version of OTLP reads as the default."""
    value = node.get(key)
    if value is None:
        return 0
    if isinstance(value, str) and not value.isdigit():
        return names.index(value) if value in names else 0
    number = integer(node, key)
    return number if number < len(names) else 0


def identifier(node: Node, key: str, size: int) -> int:
    """0 if there is none."""
    text = field(node, key, str)
    if len(text) in (0, 2 * size) and _HEX.fullmatch(text):
        return int(text or "0", 16)
    if _BASE64_ID[size].fullmatch(text):
        return int.from_bytes(base64.urlsafe_b64decode(text), "big")
    raise InvalidError(f"has a {key} that is not {2 * size} hex digits")


def attributes(node: Node, key: str = "attributes", depth: int = 0) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for pair in nodes(node, key):
        name, value = pair.get("key"), pair.get("value")
        # Most values are strings, so they have a short cut.
        text = value.get("stringValue") if type(value) is dict and len(value) == 1 else None
        if type(text) is str and type(name) is str and depth <= _MAX_DEPTH:
            found[name] = text
        else:
            name = field(pair, "key", str)
            found[name] = _value(field(pair, "value", dict), depth)
    return found


def _value(node: Node, depth: int) -> object:
    if depth > _MAX_DEPTH:
        raise TooDeepError("has an attribute that is nested too deeply")
    for key, value in node.items():
        match key if value is not None else None:
            case "stringValue":
                return field(node, key, str)
            case "boolValue":
                return field(node, key, bool)
            case "intValue":
                return integer(node, key, -_INT64_END)
            case "arrayValue":
                return tuple(_value(item, depth + 1) for item in nodes(field(node, key, dict), "values"))
            case "kvlistValue":
                return attributes(field(node, key, dict), "values", depth + 1)
            case "doubleValue" | "bytesValue":
                try:
                    return float(value) if key == "doubleValue" else base64.urlsafe_b64decode(value + "==")
                except (TypeError, ValueError, OverflowError):
                    raise InvalidError(f"has an invalid {key}") from None
    return None
