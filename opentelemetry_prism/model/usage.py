"""Token counts, in which unknown is not zero."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from operator import add, attrgetter


@dataclass(frozen=True, slots=True)
class Usage:
    """Cache counts are part of the input, and reasoning is part of the output."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None

    def __bool__(self) -> bool:
        return self.input_tokens is not None or _counts(self) != _UNKNOWN

    def __add__(self, other: "Usage") -> "Usage":
        return self._combine(other, add)

    @staticmethod
    def total(parts: "Iterable[Usage]") -> "Usage":
        columns = ([n for n in column if n is not None] for column in zip(*map(_counts, parts), strict=True))
        return Usage(*(sum(column) if column else None for column in columns))

    def at_least(self, other: "Usage") -> "Usage":
        """Joins two reports of the same tokens, either of which may lack some."""
        return self._combine(other, max)

    def or_else(self, other: "Usage") -> "Usage":
        """Takes from `other` only the counts that this one lacks."""
        return self._combine(other, lambda own, _: own)

    @property
    def size(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def counts(self) -> tuple[int | None, ...]:
        return tuple(_counts(self))

    def known(self) -> dict[str, int]:
        return {name: count for name in _NAMES if (count := getattr(self, name)) is not None}

    def _combine(self, other: "Usage", join: Callable[[int, int], int]) -> "Usage":
        if self is NO_USAGE or other is NO_USAGE:
            return other if self is NO_USAGE else self
        pairs = zip(_counts(self), _counts(other), strict=True)
        return Usage(*(b if a is None else a if b is None else join(a, b) for a, b in pairs))


_NAMES = tuple(field.name for field in fields(Usage))
_counts = attrgetter(*_NAMES)
NO_USAGE = Usage()
_UNKNOWN = _counts(NO_USAGE)
