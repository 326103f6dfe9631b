"""A tool's arguments, which a record keeps as JSON, as they were typed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from opentelemetry_prism.trajectories import format

_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+')
_INDENT = "  "


def as_typed(content: str) -> str:
    """Each on a line after its name, and a text of several lines beneath it. Any other content stays."""
    if not content.startswith(("{", "[")):
        return content
    with suppress(ValueError, RecursionError):
        # Numbers stay as they were spelt.
        arguments = json.loads(content, parse_int=str, parse_float=str, parse_constant=str)
        return "\n".join(_lines(arguments, "")) or content
    return unescaped(content) if format.ELISION.search(content) else content


def unescaped(text: str) -> str:
    """With JSON's escapes undone. The text need not be whole JSON."""
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)


def _lines(value: dict[str, object] | list[object], indent: str) -> Iterator[str]:
    named = ((f"{key}:", each) for key, each in value.items()) if isinstance(value, dict) else None
    for label, item in named or (("-", each) for each in value):
        if isinstance(item, dict | list) and item:
            yield indent + label
            yield from _lines(item, indent + _INDENT)
        elif isinstance(item, str) and "\n" in item:
            yield f"{indent}{label}\n{item}"
        else:
            yield f"{indent}{label} {item if isinstance(item, str) and item else json.dumps(item)}"
