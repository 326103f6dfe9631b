"""The rule for what another library puts on a GenAI span under a name that we do not know."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from opentelemetry_prism.privacy.patterns import pattern

# Stands for span and event names in OTEL_PRISM_ALLOW_ATTRIBUTES, and among the dropped keys.
NAME_KEY = "span.name"
WITHHELD = "withheld"

_IDENTIFIER = pattern(r"[A-Za-z0-9_.:-]{1,64}")
_KEY = pattern(r"[A-Za-z0-9_.:/-]{1,128}")
_KEY_WORD = pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CONTENT = pattern(
    r".*(?:prompt|content|message|instruction|completion|input|output|argument|result|question|answer|quer[yi]"
    r"|document|payload|transcript|thought|thinking|reasoning|summar|descri|snippet|secret|passw|credential).*"
    r"|(?:text|arg|kwarg|param|parameter|msg|doc|chunk|header|cookie|command|cmd|comment|note|title|email|phone"
    r"|variable|var|utterance|passage|choice|delta|embedding|vector|feedback|preview|excerpt)s?"
    r"|body|reply|replies|history|memory|memories|metadata|stdin|stdout|stderr|sql|raw"
)
# These hold content as a key's last word, and group settings anywhere else: `acme.request.seed`.
_CONTENT_AT_THE_END = pattern(
    r"(?:request|response|value|context|state|task|goal|plan|user|system|token|key|search|error|detail"
    r"|conversation|chat|observation|return|line|word|term|keyword)s?|data|json|in|out|req|res|resp"
)
_COUNTS = frozenset(("tokens", "count", "length", "len", "size", "bytes", "chars", "ms", "duration", "cost"))
_ABOUT_CONTENT = pattern(r"(?:message|prompt|completion|document|content) (?:id|type|role|version)")

_NAME_WORD = r"[\w.:/@*<>{}()\[\]#-]{1,128}"
_SHORT_NAME = pattern(rf"(?:{_NAME_WORD}(?: {_NAME_WORD})?)?", re.ASCII)
_NAME = pattern(rf" *(?:{_NAME_WORD}(?: +|\Z)){{0,4}}")
_VERB = pattern(r"[a-z][A-Za-z0-9_./-]{0,63}(?=:? )")
_MAX_NAME = 512
_PLAIN_SEGMENT = pattern(r"[a-z][A-Za-z_-]{0,31}[0-9]{0,2}")
_MAX_SEGMENTS = 5


def decide(key: str) -> bool | Callable[[Any], Any]:
    """False, or a function that gives what passes of a value."""
    if not _KEY.fullmatch(key):
        return False
    words = _words(key)
    if words and words[-1] in _COUNTS and suggests_content(key):
        return _count
    if _ABOUT_CONTENT.fullmatch(" ".join(words[-2:])):
        return not any(map(_CONTENT.fullmatch, words[:-2])) and _scalar
    return not suggests_content(key) and _scalar


@functools.lru_cache(1024)
def suggests_content(key: str) -> bool:
    words = _words(key)
    return any(map(_CONTENT.fullmatch, words)) or any(map(_CONTENT_AT_THE_END.fullmatch, words[-1:]))


def is_short_name(name: str) -> bool:
    """A verb and its subject at most, which pass whatever the attributes are."""
    return bool(_SHORT_NAME.fullmatch(name))


def reduce_name(name: str, kept: Iterable[object], content: Iterable[object]) -> str:
    """A name of a few plain words passes, not counting the metadata in it. Another keeps only its verb."""
    if len(name) <= _MAX_NAME and not any(type(x) is str and " " in x.strip() and x in name for x in content):
        rest = name
        for value in sorted((x for x in kept if type(x) is str and x), key=len, reverse=True):
            if not _IDENTIFIER.fullmatch(value):
                rest = rest.replace(value, "_")
        if _NAME.fullmatch(rest):
            return name
    verb = _VERB.match(name)
    return verb[0] if verb else WITHHELD


@functools.lru_cache(1024)
def glob_for(key: str) -> str | None:
    """A glob that allows the key, without the parts of it that may be data, such as a flattened argument."""
    segments = key.split(".")
    shown: list[str] = []
    for segment in segments[:_MAX_SEGMENTS]:
        if not _PLAIN_SEGMENT.fullmatch(segment):
            break
        shown.append(segment)
        if any(map(_CONTENT.fullmatch, _words(segment))):
            break
    return ".".join(shown if shown == segments else [*shown, "*"]) if shown else None


def _words(key: str) -> list[str]:
    return [word.lower() for word in _KEY_WORD.findall(key)]


def _count(value: object) -> object:
    return value if isinstance(value, int | float) else None


def _scalar(value: object) -> object:
    return value if isinstance(value, str) and _IDENTIFIER.fullmatch(value) else _count(value)
