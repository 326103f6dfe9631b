"""The errors that have failed a GenAI span, for the whole process.

They are known by how their text starts. A processor often sees no more than text, a built-in exception takes
no weak reference, and a mark on an exception would show in `vars` and `pickle`.
"""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from opentelemetry_prism.backports import grouped_errors
from opentelemetry_prism.privacy.masking import mask

MAX_TEXTS = 16384
TRACEBACK = "Traceback (most recent call last):"

# A text under the shortest, such as "not found", is too common to look for without its type.
_SHORTEST, _LONGEST = 16, 64
_MAX_LINKED = 64
_FEW = 64
_SHORT_LINE = re.compile(rf"\b(\w+): (.{{1,{_SHORTEST - 1}}})$", re.MULTILINE)


class _Generation(NamedTuple):
    starts: set[str]
    # The first `_SHORTEST` characters of each start.
    anchors: set[str]
    short: set[tuple[str, str]]


def _new() -> _Generation:
    return _Generation(set(), set(), set())


# As in `failed_traces`, two generations bound the table with no lock.
_generations = [_new(), _new()]


def add(error: object) -> None:
    """With its causes and members. For anything but an exception, the one that is being handled."""
    for each in _linked(error if isinstance(error, BaseException) else sys.exc_info()[1], contexts=False):
        for text in _texts(each):
            add_text(text, type(each).__name__)


def add_text(message: object, kind: object = None) -> None:
    if not isinstance(message, str) or not (text := message[:1024].strip()):
        return
    newer, line = _generations[0], text.splitlines()[0]
    if len(line) < _SHORTEST and isinstance(kind, str):
        newer.short.add((kind.rpartition(".")[2], line))
    # A group's traceback indents each line, and `repr` and JSON escape some characters.
    for form in (text, line, mask(text), repr(text)[1:-1], json.dumps(text)[1:-1]):
        if len(form) >= _SHORTEST:
            newer.starts.add(form[:_LONGEST])
            newer.anchors.add(form[:_SHORTEST])
    if len(newer.starts) + len(newer.short) >= MAX_TEXTS and _generations[0] is newer:
        _generations[:] = _new(), newer


def is_empty() -> bool:
    newer, older = _generations
    return not (newer.starts or newer.short or older.starts or older.short)


def is_quoted_in(text: object) -> bool:
    if not isinstance(text, str):
        return False
    if find(text) is not None:
        return True
    return TRACEBACK in text and any(_is_short(kind, line) for kind, line in _SHORT_LINE.findall(text))


def find(text: str) -> int | None:
    """Where the first of them starts in this text."""
    return min((at for each in tuple(_generations) for at in _positions(text, each)), default=None)


def being_handled() -> list[str]:
    """The texts that are too short for `find`, among those of the exception that this thread is handling."""
    texts = [
        (type(x).__name__, text) for x in _linked(sys.exc_info()[1], contexts=True) for text in _texts(x)
    ]
    return [text for kind, text in texts if _is_short(kind, text.strip().partition("\n")[0])]


def _is_short(kind: str, line: str) -> bool:
    newer, older = _generations
    return (kind, line) in newer.short or (kind, line) in older.short


def _positions(text: str, generation: _Generation) -> Iterator[int]:
    anchors = generation.anchors
    if len(anchors) > _FEW:
        anchors = anchors.intersection(text[at : at + _SHORTEST] for at in range(len(text) - _SHORTEST + 1))
    for anchor in tuple(anchors):
        at = text.find(anchor)
        while at >= 0:
            if any(text[at : at + size] in generation.starts for size in range(_SHORTEST, _LONGEST + 1)):
                yield at
                break
            at = text.find(anchor, at + 1)


def _linked(error: BaseException | None, *, contexts: bool) -> list[BaseException]:
    found = [] if error is None else [error]
    for each in found:
        for other in (each.__cause__, each.__context__ if contexts else None, *(grouped_errors(each) or ())):
            if other is not None and len(found) < _MAX_LINKED and not any(other is x for x in found):
                found.append(other)
    return found


def _texts(error: BaseException) -> set[str]:
    """A group's own text is that of every task group, so only its members count."""
    texts: set[str] = set()
    if not grouped_errors(error):
        with suppress(Exception):  # The app's `__str__`.
            # OpenTelemetry's log handler takes the first argument for the message.
            texts.update(argument for argument in error.args[:1] if isinstance(argument, str))
            texts.add(str(error))
    return texts - {""}
