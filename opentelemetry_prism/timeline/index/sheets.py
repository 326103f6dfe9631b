"""What one segment adds to any window, and the file that keeps it."""

import marshal
import os
import sys
from array import array
from bisect import bisect_left, bisect_right
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from opentelemetry_prism.timeline.index.rows import OPEN, Row

# The first word of a shelf's key, and what follows it.
RUNS = "runs"  # lane, status
TOOLS = "tools"  # lane, status, name
CALLS = "calls"  # lane
TOKENS = "tokens"  # lane, field
REQUESTS = "requests"  # sender, recipient, kind
# Those whose intervals each have an item.
DRAWN = (RUNS, TOOLS, REQUESTS)

# A file with another heading is made again. Both marshal and `hash` may change with Python's version.
_HEADING = f"prism index 1 {sys.implementation.cache_tag} {sys.hash_info.width}\n".encode()

Key = tuple[str, ...]
# The model that a run last called, and its calls' input, output and cached tokens.
Calls = tuple[str | None, int, int, int]


class Shelf:
    """Intervals in order of their ends. On a shelf of tokens, the amounts stand in for the starts."""

    __slots__ = ("_items", "earliest", "end_sum", "ends", "start_sum", "starts")

    def __init__(
        self, starts: bytes = b"", ends: bytes = b"", items: bytes = b"", sums: tuple[int, ...] = (OPEN, 0, 0)
    ) -> None:
        self.starts, self.ends = array("q", starts), array("q", ends)
        self._items: bytes | list[bytes] = items or []
        self.earliest, self.start_sum, self.end_sum = sums

    @property
    def items(self) -> list[bytes]:
        """What is needed to draw each interval. Few stored shelves are drawn from, so they stay packed."""
        if isinstance(self._items, bytes):
            self._items = list(marshal.loads(self._items))
        return self._items

    def parts(self) -> tuple[object, ...]:
        sums = (self.earliest, self.start_sum, self.end_sum)
        return self.starts.tobytes(), self.ends.tobytes(), marshal.dumps(self.items), sums

    def add(self, start: int, end: int, item: bytes | None = None) -> None:
        at = bisect_right(self.ends, end)
        self.starts.insert(at, start)
        self.ends.insert(at, end)
        if item is not None:
            self.items.insert(at, item)
        self.start_sum += start
        self.end_sum += end
        if start < self.earliest:
            self.earliest = start

    def remove(self, end: int, item: bytes) -> None:
        at = self.items.index(item, bisect_left(self.ends, end))
        self.start_sum -= self.starts[at]
        self.end_sum -= end
        del self.starts[at], self.ends[at], self.items[at]


class Shelves(dict[Key, Shelf]):
    def __missing__(self, key: Key) -> Shelf:
        return self.setdefault(key, Shelf())


class Sheet:
    """A sheet that is not `whole` was only skimmed: it has its segment's bounds and unpaired messages."""

    def __init__(self, *, whole: bool = True) -> None:
        self.whole = whole
        self.shelves = Shelves()
        # How large the segment was when last read, where to go on, and how far the saved copy had come.
        self.size = self.offset = self.saved = 0
        self.earliest, self.latest, self.last_write = OPEN, 0, 0
        self.sampled = False
        self.names: dict[str, str] = {}
        # Each ended span and its parent, each run's lane, and what each run's calls came to.
        self.keys, self.parents = array("q"), array("q")
        self.lanes: dict[int, str] = {}
        self.calls: dict[int, Calls] = {}
        # Rows that other segments must complete: see `Links`.
        self.open: dict[bytes, Row] = {}
        self.messages: dict[int, Row] = {}
        self.loose: list[Row] = []
        self.claims: list[Row] = []

    def encode(self) -> bytes:
        shelves = {key: shelf.parts() for key, shelf in self.shelves.items()}
        rows = [
            list(map(tuple, part))
            for part in (self.open.values(), self.messages.values(), self.loose, self.claims)
        ]
        plain = {name: getattr(self, name) for name in _PLAIN}
        body = marshal.dumps((plain, shelves, self.keys.tobytes(), self.parents.tobytes(), rows))
        return _HEADING + crc32(body).to_bytes(4, "big") + body

    @classmethod
    def load(cls, path: Path) -> "Sheet | None":
        """None if there is no sound file."""
        try:
            data = memoryview(path.read_bytes())
        except OSError:
            return None
        body = data[len(_HEADING) + 4 :]
        if data[: len(_HEADING) + 4] != _HEADING + crc32(body).to_bytes(4, "big"):
            return None
        plain, shelves, keys, parents, rows = marshal.loads(body)
        sheet = cls()
        vars(sheet).update(plain, keys=array("q", keys), parents=array("q", parents), saved=plain["offset"])
        sheet.shelves.update((key, Shelf(*parts)) for key, parts in shelves.items())
        opened, messages, sheet.loose, sheet.claims = (list(map(Row._make, part)) for part in rows)
        sheet.open = {row.ids: row for row in opened}
        sheet.messages = {row.key: row for row in messages}
        return sheet


_PLAIN = ("size", "offset", "earliest", "latest", "last_write", "sampled", "names", "lanes", "calls")


def save(path: Path, data: bytes) -> None:
    """A reader that meets half a file sees its checksum fail. A read-only journal just goes unindexed."""
    with suppress(OSError), open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
