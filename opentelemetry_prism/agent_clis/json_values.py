"""A file as a stream of JSON values: one a line, or documents that span lines."""

import io
import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

MAX_CHARACTERS = 128 << 20
_TOO_LONG = f"is past the limit of {MAX_CHARACTERS >> 20} MiB. Split it into shorter JSON lines"
CUT_OFF = "is not valid JSON, and the file ends in the middle of it"
_GAP = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()
# Two whole values in a row cannot be part of one, so three lines tell a torn line from a document.
_TELLING_LINES = 3

# Takes a place and a reason. Neither may quote the file, which can hold prompts and secrets.
Skip = Callable[[str, str], None]


class Located(NamedTuple):
    place: str
    value: object


class _Line(NamedTuple):
    number: int
    text: str


def read_values(stream: io.BufferedReader, skip: Skip) -> Generator[Located, None, None]:
    """The items of an outermost array are values of their own."""
    text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), errors="surrogateescape")
    try:
        for place, value in _values(text, skip):
            if isinstance(value, list):
                yield from (Located(f"{place}, item {at}", item) for at, item in enumerate(value, 1))
            else:
                yield Located(place, value)
    except UnicodeError:
        skip("the rest", "is not valid text. Save the file as UTF-8")
    finally:
        text.detach()


def _values(text: io.TextIOWrapper, skip: Skip) -> Iterator[Located]:
    lines = _lines(text, skip)
    head = list(islice(lines, 1))
    if head and _is_unfinished(head[0].text):
        head += islice(lines, _TELLING_LINES - 1)
        start = _joined(head)
        if _is_whole(start) or (len(head) == _TELLING_LINES and _is_unfinished(start)):
            start += text.read(MAX_CHARACTERS + 1)
            if len(start) > MAX_CHARACTERS:
                skip(f"line {head[0].number}", f"begins a document that {_TOO_LONG}")
            else:
                yield from read_text(start, head[0].number, skip)
            return
    for line in chain(head, lines):
        if not line.text.endswith("\n") and isinstance(_failure(line.text), json.JSONDecodeError):
            skip(f"line {line.number}", CUT_OFF)
        else:
            yield from read_text(line.text.rstrip(), line.number, skip)


def _lines(text: io.TextIOWrapper, skip: Skip) -> Iterator[_Line]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_CHARACTERS:
            skip(f"line {number}", _TOO_LONG)
            while line and not line.endswith("\n"):
                line = text.readline(1 << 20)
        elif not line.isspace():
            yield _Line(number, line)


def _joined(lines: Iterable[_Line]) -> str:
    """With the blank lines between them, so that line numbers hold."""
    text, last = "", None
    for number, line in lines:
        text += "\n" * (number - last - 1 if last else 0) + line
        last = number
    return text


def _is_whole(text: str) -> bool:
    return _failure(text) is None


def _is_unfinished(text: str) -> bool:
    error = _failure(text)
    return isinstance(error, json.JSONDecodeError) and error.pos >= len(text.strip())


def _failure(text: str) -> Exception | None:
    try:
        _DECODER.raw_decode(text.strip().lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        return error
    return None


def read_text(text: str, line: int, skip: Skip) -> Iterator[Located]:
    """`text` may hold several values, as jq and cat write them."""
    at = counted = 0
    while (gap := _GAP.match(text, at)) and gap.end() < len(text):
        line += text.count("\n", counted, gap.end())
        counted = gap.end()
        try:
            value, at = _DECODER.raw_decode(text, counted)
            if not text.isascii():
                text[counted:at].encode()
        except json.JSONDecodeError as error:
            line += text.count("\n", counted, error.pos)
            skip(f"line {line}", f"is not valid JSON at column {error.colno}")
            return
        except UnicodeEncodeError as error:
            line += text.count("\n", counted, counted + error.start)
            skip(f"line {line}", "is not valid text. Save the file as UTF-8")
            return
        except (ValueError, RecursionError):
            skip(f"line {line}", "is nested too deeply, or holds too long a number")
            return
        yield Located(f"line {line}", value)
