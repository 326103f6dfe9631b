"""Sums of the spans that ended in a slice of time. They are kept, so a window that moves on is cheap."""

import sqlite3
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import sub
from zlib import crc32

from opentelemetry_prism.store.lanes import CALLS, RUNS, TOOLS
from opentelemetry_prism.store.traces import TICK_BITS

Key = tuple[str, ...]
TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens")
# A lane's coverage by agent spans, by model calls, and by model and tool calls together.
BUSY, MODEL, WORK = "busy", "model", "work"
LAYERS = {RUNS: (BUSY,), CALLS: (MODEL, WORK), TOOLS: (WORK,)}
# A ranked row is a hash of its span's id, above the row's id. The lowest ranks are a sample that lasts.
ID_BITS, RANK_BITS = 39, 24

_MAX_SLICE_BITS = 42  # 73 minutes
_MAX_SLICES = 256


@dataclass(slots=True)
class Part:
    """The rows of one key. `ids` are in order of their ends, and `early` are the starts before the slice."""

    ids: "array[int]" = field(default_factory=lambda: array("q"))
    ranked: "array[int]" = field(default_factory=lambda: array("q"))
    early: list[int] = field(default_factory=list)
    length: int = 0


class Cover:
    """The union of intervals."""

    def __init__(self, intervals: Iterable[tuple[int, int]]) -> None:
        starts, ends = self.starts, self._ends = array("q"), array("q")
        for start, end in sorted(intervals):
            if not ends or start > ends[-1]:
                starts.append(start)
                ends.append(end)
            elif end > ends[-1]:
                ends[-1] = end
        self._sums = array("q", accumulate(map(sub, ends, starts), initial=0))

    def until(self, time: int) -> int:
        at = bisect_right(self._ends, time)
        return self._sums[at] + (max(time - self.starts[at], 0) if at < len(self.starts) else 0)


def covered_after(covers: Sequence[Cover], times: Sequence[int], end: int) -> list[int]:
    """How much is covered from each of the rising `times` to `end`. The covers' slices come oldest first.

    A slice's intervals end in it, so what they cover of an earlier slice is one stretch up to its end.
    """
    found, pending, total, limit = [], list(times), 0, end
    for cover in reversed(covers):
        total += cover.until(limit)
        limit = min(limit, cover.starts[0])
        while pending and pending[-1] >= limit:
            found.append(total - cover.until(pending.pop()))
    return [total] * len(pending) + found[::-1]


class Slice:
    def __init__(self, db: sqlite3.Connection, low: int, high: int) -> None:
        self.tokens: defaultdict[str, Counter[str]] = defaultdict(Counter)
        by_key: defaultdict[str, list[tuple[int, str, int, int]]] = defaultdict(list)
        spent: defaultdict[str, list[Sequence[float | None]]] = defaultdict(list)
        query = """
            SELECT id, span_id, start, finish, figure, request, lane, input, output, cache_read FROM spans
            WHERE finish >= ? AND finish < ? ORDER BY finish, start"""
        for row in db.execute(query, (low, high)):
            if row[4]:
                by_key[row[4]].append(row[:4])
            if row[5]:
                by_key[row[5]].append(row[:4])
            if row[6] and row[7:] != (None, None, None):
                spent[row[6]].append(row[7:])
        for lane, rows in spent.items():
            for name, column in zip(TOKEN_FIELDS, zip(*rows, strict=True), strict=True):
                if counts := [count for count in column if count is not None]:
                    self.tokens[lane][name] = int(sum(counts))
        self.parts: dict[Key, Part] = {}
        intervals: defaultdict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        for joined, found in by_key.items():
            key, (ids, span_ids, starts, ends) = tuple(joined.split("\t")), zip(*found, strict=True)
            hashes = map(crc32, map(str.encode, span_ids if key[0] != CALLS else ()))
            ranked = sorted(x >> (32 - RANK_BITS) << ID_BITS | id for x, id in zip(hashes, ids, strict=False))
            early = sorted(filter(low.__gt__, starts))
            self.parts[key] = Part(array("q", ids), array("q", ranked), early, sum(ends) - sum(starts))
            for layer in LAYERS.get(key[0], ()):
                intervals[key[1], layer] += zip(starts, ends, strict=True)
        self.covers = {name: Cover(found) for name, found in intervals.items()}


class Slices:
    """The slices of one store. Each is a power of two long, and starts at a multiple of its length."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int], Slice] = {}
        self._seen = ("", 0)

    def forget_changed(self, db: sqlite3.Connection) -> list[int] | None:
        """Returns the ticks in which spans have changed, in order, or None if any may have."""
        query = (
            "SELECT (SELECT id FROM identity), (SELECT min(id) FROM changes), (SELECT max(id) FROM changes)"
        )
        store, first, last = db.execute(query).fetchone()
        (seen_store, seen), self._seen = self._seen, (store, last or 0)
        if store != seen_store or (first or 0) > seen + 1:
            self._kept = {}
            return None
        ticks = sorted(tick for (tick,) in db.execute("SELECT tick FROM changes WHERE id > ?", (seen,)))
        for low, high in list(self._kept):
            if bisect_left(ticks, low >> TICK_BITS) < bisect_left(ticks, high >> TICK_BITS):
                del self._kept[low, high]
        return ticks

    def between(self, db: sqlite3.Connection, start: int, end: int) -> Iterator[Slice]:
        """Oldest first. `end` is included."""
        low, tick = start, 1 << TICK_BITS
        while low <= end:
            size = min(low & -low or tick, 1 << _MAX_SLICE_BITS, 1 << (end + 1 - low).bit_length() - 1)
            if size < tick:
                high = min(low - low % tick + tick, end + 1)
                yield Slice(db, low, high)
            else:
                high = low + size
                self._kept[low, high] = (
                    self._kept.pop(name) if (name := (low, high)) in self._kept else Slice(db, *name)
                )
                yield self._kept[low, high]
            low = high
        for bounds in list(self._kept)[:-_MAX_SLICES]:
            del self._kept[bounds]
