"""Finds and removes the text of a failed GenAI span's error, in the app's own spans and log records."""

from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry_prism.privacy import dialects, failed_errors
from opentelemetry_prism.privacy.masking import MASK


def quotes_error(text: object, *tables: Mapping[str, Any] | None) -> bool:
    """Whether a status or a body does, or the error keys of these attributes."""
    if failed_errors.is_empty():
        return False
    pairs = (pair for table in tables if table for pair in table.items())
    texts = (value for key, value in pairs if dialects.ERROR_TEXT.fullmatch(key))
    return failed_errors.is_quoted_in(text) or any(map(failed_errors.is_quoted_in, texts))


def without_error_text(body: Any, message: object) -> Any:
    """A handler's formatter may put the traceback in the body, and `log.exception(error)` the message."""
    if not isinstance(body, str):
        return body
    body = body.partition(failed_errors.TRACEBACK)[0].rstrip("\n")
    return body.replace(message, MASK) if isinstance(message, str) and message else body


def without_quotes(
    body: Any, attributes: dict[str, Any], allows: Callable[[str], bool]
) -> tuple[Any, dict[str, Any]]:
    """For a log record's masked parts. Only an error's start is known, so a text is cut from there on."""
    if failed_errors.is_empty():
        return body, attributes
    short = failed_errors.being_handled()

    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cut(item) for key, item in value.items()}
        if isinstance(value, tuple):
            return tuple(map(cut, value))
        if not isinstance(value, str):
            return value
        for text in short:
            value = value.replace(text, MASK)
        at = failed_errors.find(value)
        return value if at is None else value[:at] + MASK

    def is_spared(key: str) -> bool:
        return key.startswith("code.") or bool(dialects.METADATA.fullmatch(key)) or allows(key)

    return cut(body), {key: value if is_spared(key) else cut(value) for key, value in attributes.items()}
