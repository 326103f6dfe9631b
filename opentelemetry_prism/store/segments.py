"""The journal's segments, as they are and as far as the store has read them."""

import functools
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from opentelemetry_prism.journal.encoding import close_as_lost
from opentelemetry_prism.journal.format import Kind, Record, scan
from opentelemetry_prism.journal.reader import Descriptions, State, StoredSpan
from opentelemetry_prism.journal.slots import DiskSlot, MemorySlot, list_slots
from opentelemetry_prism.model.decoding import decode_span
from opentelemetry_prism.model.spans import OPEN, Span

SEALED, ALIVE, DEAD = "sealed", "alive", "dead"
READ, UNREAD, MESSAGES_READ = 0, 1, 2
# File times are coarse: two seconds on FAT.
FILE_TIME_SLACK_NS = 2 * 10**9


@dataclass(slots=True)
class Segment:
    """A row of `segments`. No span in it ended after `latest`."""

    id: int
    slot: str
    number: int
    state: str = ""
    size: int = 0
    position: int = 0
    unread: int = UNREAD
    earliest: int = OPEN
    latest: int = 0
    last_write: int = 0
    sampled: bool = False


class Place(NamedTuple):
    """Where a span's record is. An `open` one is a start record."""

    segment: int
    position: int
    size: int
    open: int


def damaged_records(db: sqlite3.Connection, since: int | None) -> int | None:
    """About how many unreadable records may have held a span that ended after `since`. None for none."""
    return (
        int(db.execute("SELECT count(*) FROM damage WHERE written >= ?", (since or 0,)).fetchone()[0]) or None
    )


class Files:
    """The slots as they are now. With no directory, they are this process's slots in memory."""

    def __init__(self, db: sqlite3.Connection, directory: Path | None) -> None:
        self._db = db
        self.slots: dict[str, DiskSlot | MemorySlot] = (
            {slot.path.name: slot for slot in list_slots(directory)}
            if directory
            else {slot.name: slot for slot in MemorySlot.in_this_process()}
        )
        self.segment = functools.cache(self._segment)
        self.descriptions = functools.lru_cache(maxsize=64)(self._descriptions)

    def measure(self, slot: str, number: int) -> tuple[int, int]:
        """A segment's size, and a time after which nothing was written to it."""
        found = self.slots[slot]
        if isinstance(found, MemorySlot):
            return len(found.data.get(number, b"")), OPEN
        with suppress(FileNotFoundError):  # Retention may remove it at any time.
            status = found.segment_path(number).stat()
            return status.st_size, status.st_mtime_ns + FILE_TIME_SLACK_NS
        return 0, 0

    def load(self, place: Place) -> Span | None:
        """None if the record has gone."""
        segment = self.segment(place.segment)
        slot = segment and self.slots.get(segment.slot)
        data = slot.read(segment.number, place.position, place.size) if segment and slot else b""
        record = next(scan(data, complete=False), None)
        return self.decode(segment, record, self.descriptions(segment.id)) if segment and record else None

    @staticmethod
    def decode(segment: Segment, record: Record, described: Descriptions) -> Span:
        payload, state = record.payload, State.ENDED
        if record.kind == Kind.START:
            state = State.RUNNING if segment.state == ALIVE else State.LOST
            payload = payload if state is State.RUNNING else close_as_lost(payload, segment.last_write)
        return decode_span(StoredSpan(payload, described.source(record), state, described.names))

    def _segment(self, id: int) -> Segment | None:
        row = self._db.execute("SELECT * FROM main.segments WHERE id = ?", (id,)).fetchone()
        return Segment(*row) if row else None

    def _descriptions(self, segment: int) -> Descriptions:
        found = Descriptions()
        for (data,) in self._db.execute("SELECT records FROM descriptions WHERE segment = ?", (segment,)):
            for record in scan(data, complete=False):
                found.add(record)
        return found
