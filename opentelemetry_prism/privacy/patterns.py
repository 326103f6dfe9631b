"""Regular expressions that are compiled at their first use. Most programs never need most of them."""

import re
from typing import Any, cast


class _Pattern:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> Any:
        """Takes no lock, as `cached_property` would before Python 3.12."""
        if name.startswith("_"):
            raise AttributeError(name)
        found = vars(self)[name] = getattr(re.compile(*self._arguments), name)
        return found


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    return cast("re.Pattern[str]", _Pattern(source, flags))
