"""The parts of the standard library that differ between Python 3.10 and 3.14, under one name each."""

import inspect
import sys
from collections.abc import Callable
from datetime import datetime, time, timezone
from typing import Any

__all__ = [
    "UTC",
    "NotRequired",
    "Self",
    "StrEnum",
    "grouped_errors",
    "parse_datetime",
    "parse_time",
    "signature",
]

UTC = timezone.utc

if sys.version_info >= (3, 11):
    from enum import StrEnum
    from typing import NotRequired, Self

    parse_datetime, parse_time = datetime.fromisoformat, time.fromisoformat
else:
    from enum import Enum

    # Python 3.10 reads only what `isoformat` writes: no "Z", and no other length of fraction.
    from backports.datetime_fromisoformat import datetime_fromisoformat, time_fromisoformat
    from typing_extensions import NotRequired, Self

    parse_datetime, parse_time = datetime_fromisoformat, time_fromisoformat

    class StrEnum(str, Enum):
        __str__ = str.__str__
        __format__ = str.__format__


def grouped_errors(error: BaseException) -> tuple[BaseException, ...]:
    """The members of an exception group, or nothing for any other error.

    On 3.10 groups come from a package, which is left for the app to import: it replaces `sys.excepthook`.
    """
    home = sys.modules.get("builtins" if sys.version_info >= (3, 11) else "exceptiongroup")
    group: Any = error
    return tuple(group.exceptions) if isinstance(error, getattr(home, "BaseExceptionGroup", ())) else ()


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """From 3.14, `inspect.signature` evaluates annotations, and raises on a name that only a checker sees."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)
