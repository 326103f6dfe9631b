"""The decision for one key: whether it passes, given where it stands and what the user asked for."""

import enum
import functools
import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from typing import Any

from opentelemetry_prism.privacy import dialects, unknown
from opentelemetry_prism.privacy.masking import mask

# Returns what passes of a value, or None when nothing does.
Reducer = Callable[[Any], Any]

_WORD = re.compile(r"[\w.-]{1,64}")
_URL = re.compile(r"([^:/?#]*://)?(?:[^/?#]*@)?([^?#]*)")


class Place(enum.IntEnum):
    """Where an attribute stands, from the mildest rules to the strictest."""

    PLAIN = 0
    FAILED_TRACE = 1
    GENAI = 2
    # A dialect's own event has bare keys such as `content`, so only known metadata passes there.
    GENAI_EVENT = 3


@functools.lru_cache(4096)
def marks_genai(name: str) -> bool:
    marks = dialects.NAMESPACES.fullmatch(name) or dialects.MARKERS.fullmatch(name)
    return bool(marks) and not dialects.CONTEXT_KEYS.fullmatch(name)


class KeyRules:
    def __init__(self, allow: Iterable[str], deny: Iterable[str]) -> None:
        self._allow = _globs(allow)
        self._deny = _globs(deny)

    def decide(self, key: str, place: Place, content: bool, foreign: bool) -> bool | Reducer:
        """True keeps the value and False drops it. `foreign` says that neither we nor the app made it."""
        if self._deny.match(key) or mask(key) != key:
            return False
        if place is Place.PLAIN or self._allow.match(key) or dialects.METADATA.fullmatch(key):
            return True
        if dialects.ERROR_TEXT.fullmatch(key):
            return content
        return place is Place.FAILED_TRACE or _decide_genai(key, place, content, foreign)

    def allows(self, key: str) -> bool:
        return bool(self._allow.match(key))

    def is_unexpected_drop(self, key: str) -> bool:
        """Whether a user who misses this key needs to be told why."""
        tables = (dialects.CONTENT, dialects.LIBRARY_CONTENT, dialects.ERROR_TEXT)
        known = any(table.fullmatch(key) for table in tables)
        return not known and not self._deny.match(key) and mask(key) == key


def _decide_genai(key: str, place: Place, content: bool, foreign: bool) -> bool | Reducer:
    if dialects.CONTENT.fullmatch(key):
        return content
    if dialects.NUMBERS.fullmatch(key):
        return _number
    if dialects.WORDS.fullmatch(key):
        return content or _word
    if dialects.URLS.fullmatch(key):
        return _bare_url
    if dialects.NAMESPACES.fullmatch(key) or dialects.SHARED_NAMESPACES.fullmatch(key):
        return False
    if content or place is Place.GENAI_EVENT:
        return content
    if not foreign or dialects.STANDARD.fullmatch(key):
        return True
    if dialects.LIBRARY_CONTENT.fullmatch(key):
        return False
    return (key.startswith("app.") and not unknown.suggests_content(key)) or unknown.decide(key)


def _globs(patterns: Iterable[str]) -> re.Pattern[str]:
    # A lone string would be read letter by letter, and its `*` would then match every key.
    globs = patterns.split(",") if isinstance(patterns, str) else patterns
    return re.compile("|".join(translate(glob.strip()) for glob in globs) or "(?!)")


def _number(value: object) -> object:
    if isinstance(value, str):
        return value if value.isdecimal() else None
    return value if isinstance(value, int | float) else None


def _word(value: object) -> object:
    return value if isinstance(value, str) and _WORD.fullmatch(value) else None


def _bare_url(value: object) -> object:
    match = _URL.match(value) if isinstance(value, str) else None
    return "".join(match.groups("")) if match else None
