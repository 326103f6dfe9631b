"""Secrets in text become `***`: known values, and strings shaped like well-known keys."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opentelemetry_prism.guard import notice
from opentelemetry_prism.privacy.environment import secrets_in
from opentelemetry_prism.privacy.patterns import pattern

MASK = "***"

_MIN_SECRET_LENGTH = 8
_MAX_SECRETS = 1024
_MAX_MEMO_ENTRIES = 4096
_MAX_MEMO_LENGTH = 128
_MAX_DEPTH = 32
_PLACEHOLDER = pattern(
    r"password|postgres(?:ql)?|changeme|disabled|required|optional|undefined|localhost|anthropic|lm-?studio"
    r"|placeholder|not[-_ ]?(?:needed|used|required)|\d{1,11}|(.)\1*",
    re.I,
)
_AUTH_SCHEME = pattern(r"(?:bearer|basic|token|api-?key|api-token) +", re.I)


def _word(prefix: str, rest: str) -> str:
    """A key that starts a word, or follows an escape such as the `\\n` of JSON text.

    The prefix comes before the look-behind so that the engine can skip to its first letter.
    """
    return rf"{prefix}(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})){rest}"


# Each shape either consumes the run that it scans or scans a bounded one, which keeps the time linear.
# A group marks the secret part of a match that has more in it.
_SHAPES = pattern(
    "|".join(
        (
            _word("sk-", r"[\w-]{20,}"),
            _word("sk_", r"(?:live|test)_\w{16,}"),
            _word("rk_", r"(?:live|test)_\w{16,}"),
            _word("gsk_", r"\w{20,}"),
            _word("gh[pousr]_", r"\w{30,}"),
            _word("github_pat_", r"\w{30,}"),
            _word("glpat-", r"[\w-]{20,}"),
            _word("hf_", r"[A-Za-z0-9]{30,}"),
            _word("lsv2_", r"\w{30,}"),
            _word("xai-", r"[A-Za-z0-9]{30,}"),
            _word("pplx-", r"[A-Za-z0-9]{30,}"),
            _word("xox[abeprs]-", r"[\w-]{10,}"),
            _word("A[KS]IA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
            _word("AIza", r"[\w-]{35,}"),
            _word(r"ya29\.", r"[\w.-]{20,}"),
            r"eyJ(?:(?<![\w-]eyJ)|(?<=\\[nrt]eyJ))[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
            r"Bearer ([\w.~+/-]{16,}=*)",
            r"bearer ([\w.~+/-]{20,}=*)",
            r"Basic (?=[A-Za-z+/]{0,64}[\d=])([A-Za-z0-9+/]{16,}=*)",
            r"://[^\s/:@]{0,256}:([^\s/@\"]{1,512})@",
            r"-----BEGIN [A-Z ]{0,24}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)",
        )
    ),
    re.ASCII,
)


class _Known:
    """The secrets at one moment, with the short strings found free of them.

    A new secret replaces the whole object, so no thread can memoise a stale answer.
    """

    __slots__ = ("clean", "secrets")

    def __init__(self, secrets: tuple[str, ...]) -> None:
        self.secrets = secrets
        self.clean: set[str] = set()


_registered: dict[str, None] = {}
_known = _Known(())
_environment: list[object] = []


def register_secret(value: str | None) -> None:
    """Mask this value from now on. A short or trivial one is ignored: it would blank ordinary words."""
    secret = (value or "").strip().strip("\"'")
    if scheme := _AUTH_SCHEME.match(secret):
        secret = secret[scheme.end() :]
    if len(secret) < _MIN_SECRET_LENGTH or secret in _registered or _PLACEHOLDER.fullmatch(secret):
        return
    if len(_registered) >= _MAX_SECRETS:
        notice(f"More than {_MAX_SECRETS} secrets are known. The oldest are now masked by shape only.")
        for oldest in tuple(_registered)[: _MAX_SECRETS // 4]:
            _registered.pop(oldest, None)
    _registered[secret] = _registered[json.dumps(secret)[1:-1]] = None
    _publish()


def mask(text: str) -> str:
    return _mask_text(text, secrets())


def mask_more(text: str) -> str:
    """`mask` with no look at the environment, for the hot path right after another masking call."""
    return text if text in _known.clean else _mask_text(text, _known)


def mask_value(value: Any) -> Any:
    """Any attribute value or log body, masked at every depth."""
    return _mask_value(value, secrets(), _MAX_DEPTH)


def mask_new_value(value: Any) -> Any:
    """`mask_value` for a caller that keeps its own memo, and calls `secrets()` to know when it is stale."""
    kind = type(value)
    if kind is int:
        return value
    if kind is str and not _SHAPES.search(value) and not any(map(value.__contains__, _known.secrets)):
        return value
    return _mask_value(value, _known, _MAX_DEPTH)


def mask_in_place(attributes: dict[str, Any]) -> None:
    known = secrets()
    clean = known.clean
    for key, value in attributes.items():
        kind = type(value)
        if kind is str:
            if value not in clean:
                attributes[key] = _mask_text(value, known)
        elif kind is not int and kind is not float and kind is not bool:
            attributes[key] = _mask_value(value, known, _MAX_DEPTH)


def _publish() -> None:
    global _known
    # Without a lock: a thread that published an older list sees that here, and goes round again.
    while _known.secrets != (registered := tuple(_registered)):
        _known = _Known(registered)


def secrets() -> _Known:
    """The same object until a secret is added. Takes in variables set since start-up, as by `load_dotenv`."""
    global _environment
    # The undecoded values compare by identity, a hundred times quicker than reading os.environ.
    values = list(getattr(os.environ, "_data", os.environ).values())
    if values != _environment:
        for name in list(os.environ):
            for secret in secrets_in(name, os.environ.get(name, "")):
                register_secret(secret)
        _publish()
        _environment = values
    return _known


def _mask_text(text: str, known: _Known) -> str:
    if text in known.clean:
        return text
    if len(text) >= _MIN_SECRET_LENGTH:
        if _SHAPES.search(text):
            return _blank(text, known)
        for secret in known.secrets:
            if secret in text:
                return _blank(text, known)
    if len(text) <= _MAX_MEMO_LENGTH:
        if len(known.clean) >= _MAX_MEMO_ENTRIES:
            known.clean.clear()
        known.clean.add(text)
    return text


def _blank(text: str, known: _Known) -> str:
    """Secrets may overlap, so all are located before any is replaced."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(_locate(text, known)):
        if start >= position:
            pieces += (text[position:start], MASK)
        position = max(position, end)
    return "".join(pieces) + text[position:]


def _locate(text: str, known: _Known) -> Iterator[tuple[int, int]]:
    for match in _SHAPES.finditer(text):
        yield match.span(match.lastindex or 0)
    for secret in known.secrets:
        start = text.find(secret)
        while start >= 0:
            yield start, start + len(secret)
            start = text.find(secret, start + len(secret))


def _mask_value(value: Any, known: _Known, depth: int) -> Any:
    if isinstance(value, str):
        return _mask_text(value, known)
    if type(value) is not tuple:
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, bytes | bytearray):
            text = _mask_text(value.decode(errors="surrogateescape"), known)
            return text.encode(errors="surrogateescape")
        if not isinstance(value, Mapping | Sequence):
            return _mask_text(str(value), known)
    if not depth:
        return MASK
    if type(value) is not tuple and isinstance(value, Mapping):
        return {
            _mask_text(str(key), known): _mask_value(item, known, depth - 1) for key, item in value.items()
        }
    return tuple([_mask_value(item, known, depth - 1) for item in value])
