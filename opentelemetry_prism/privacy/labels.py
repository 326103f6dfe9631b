"""Names that people chose, made safe to print in a terminal, a Markdown document or a page."""

import unicodedata

from opentelemetry_prism.privacy.patterns import pattern

# Controls, format characters (the bidi ones among them), surrogates and private use.
_HIDDEN_CATEGORIES = frozenset(("Cc", "Cf", "Cs", "Co"))
# No fence can be put together again, however it was split, once none of its characters is left.
_MARKUP = frozenset("<>[]{}`~|\\")
_JOINERS = "\u200c\u200d"
# Persian and Indic spelling need a joiner between two letters. Elsewhere it only hides a difference.
_STRAY_JOINER = pattern(rf"(?<![^\x00-\x7f])[{_JOINERS}]|[{_JOINERS}](?![^\x00-\x7f])")
_JOINER_RUN = pattern(rf"([{_JOINERS}])[{_JOINERS}]+")
_ELLIPSIS = "\u2026"
_READ_AHEAD = 1024
_ID = pattern(r"[A-Za-z0-9_-][A-Za-z0-9_.:-]{0,127}")


def clean_label(text: str, limit: int = 80) -> str:
    """One line of at most `limit` characters. Cleaning it again changes nothing."""
    if limit < 1:
        return ""
    visible = "".join(map(_visible, text[: limit + _READ_AHEAD]))
    visible = _STRAY_JOINER.sub("", _JOINER_RUN.sub(r"\1", visible))
    label = unicodedata.normalize("NFC", " ".join(visible.split()))
    if len(label) > limit:
        return label[: limit - 1].rstrip(" " + _JOINERS) + _ELLIPSIS
    return label


def clean_id(value: object) -> str | None:
    """None for anything that does not look like an id."""
    return value if isinstance(value, str) and _ID.fullmatch(value) else None


def clean_code(code: str | None) -> str | None:
    """An error's type or code. One that looks like neither is UNKNOWN."""
    return code and (clean_id(code.replace(".<locals>", "")) or "UNKNOWN")


def _visible(character: str) -> str:
    if character.isspace():
        return " "
    if character in _JOINERS:
        return character
    if unicodedata.category(character) in _HIDDEN_CATEGORIES:
        return ""
    # Full-width and small forms count too: whatever reads the label may fold them.
    if not _MARKUP.isdisjoint(unicodedata.normalize("NFKC", character)):
        return ""
    return unicodedata.normalize("NFC", character)
