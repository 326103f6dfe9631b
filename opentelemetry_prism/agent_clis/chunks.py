"""A text that comes in pieces. A secret may span them, so they are joined before they are masked."""

from opentelemetry_prism.privacy.masking import mask
from opentelemetry_prism.trajectories.format import KEPT_AT_EACH_END

_HELD_AT_EACH_END = 1 << 16


class Chunks:
    def __init__(self) -> None:
        self._head = ""
        self._rest = ""
        self._length = 0

    def __bool__(self) -> bool:
        return self._length > 0

    def add(self, chunk: str) -> None:
        self._length += len(chunk)
        rest, self._rest = self._rest, ""  # With one reference left, Python appends in place.
        rest += chunk
        if len(rest) > 4 * _HELD_AT_EACH_END:
            self._head = self._head or rest[:_HELD_AT_EACH_END]
            rest = rest[-_HELD_AT_EACH_END:]
        self._rest = rest

    def text(self) -> str:
        """Once its middle is gone, it comes masked and cut."""
        if not self._head:
            return self._rest
        # A cut may have split a secret. What two different cuts agree on holds no part of one.
        half = _HELD_AT_EACH_END // 2
        head = _agreed(mask(self._head), mask(self._head[:half]))
        tail = _agreed(mask(self._rest)[::-1], mask(self._rest[half:])[::-1])[::-1]
        return f"{head}...[{self._length - len(head) - len(tail)} chars elided]...{tail}"


def _agreed(one: str, other: str) -> str:
    other = other[:KEPT_AT_EACH_END]
    pairs = enumerate(zip(one, other, strict=False))
    return other[: next((at for at, (left, right) in pairs if left != right), len(one))]
