"""Brings the store up to date, a batch of segments in each transaction, so that readers can take turns."""

import re
import sqlite3
import time
from array import array
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

from opentelemetry_prism import conventions as c
from opentelemetry_prism.journal.format import (
    HEAD_BYTES,
    ID_BYTES,
    Kind,
    NewerFormatError,
    Record,
    frame,
    scan,
)
from opentelemetry_prism.journal.reader import notice_newer_format
from opentelemetry_prism.journal.slots import DiskSlot
from opentelemetry_prism.model.spans import OPEN
from opentelemetry_prism.store.database import allow_growth, file_of, writing
from opentelemetry_prism.store.segments import (
    ALIVE,
    DEAD,
    MESSAGES_READ,
    READ,
    SEALED,
    UNREAD,
    Files,
    Place,
    Segment,
)
from opentelemetry_prism.store.traces import Batch

# Told what is being done, and how much is done of how much.
Progress = Callable[[str, int, int], None]

_BATCH_BYTES = 6 << 20
_LARGE_BYTES = 256 << 10
# A span's flags and times lie together, as `journal.encoding.span_head` writes them.
_END_TIMES = re.compile(rb"\x85\x01....\x39.{8}\x41(.{8})", re.DOTALL)
_MESSAGE = b"prism.message.re"
_SPAN, _START, _DAMAGE = int(Kind.SPAN), int(Kind.START), int(Kind.DAMAGE)


class Needs(NamedTuple):
    """Segments whose spans all ended before these times may be left unread."""

    spans_since: int = 0
    messages_since: int = 0

    def include(self, segment: Segment) -> bool:
        since = self.messages_since if segment.unread == UNREAD else self.spans_since
        return segment.unread != READ and segment.latest >= min(since, self.spans_since)


class _Change(NamedTuple):
    segment: Segment
    state: str
    size: int
    written: int


def catch_up(db: sqlite3.Connection, directory: Path | None, needs: Needs, progress: Progress | None) -> None:
    """Reads what the journal holds now, however fast it is being written."""
    version = db.execute("PRAGMA data_version").fetchone()
    files = Files(db, directory)
    gone, changes = _compare(db, files, needs)
    wanted = {(each.segment.slot, each.segment.number) for each in changes}
    total = sum(map(_unread_bytes, changes))
    while gone or changes:
        with writing(db):
            if version != (version := db.execute("PRAGMA data_version").fetchone()):  # Another reader wrote.
                gone, changes = _compare(db, files := Files(db, directory), needs)
                changes = [each for each in changes if (each.segment.slot, each.segment.number) in wanted]
            if directory and file_of(db) and sum(map(_unread_bytes, changes)) > _LARGE_BYTES:
                allow_growth(db, directory)
            batch, room, again = Batch(db, files), _BATCH_BYTES, False
            while gone:
                again |= _forget(db, batch, gone.pop())
            while changes and room > 0 and not again:
                wanted.remove(((change := changes.pop()).segment.slot, change.segment.number))
                room -= _take(db, files, batch, change, needs)
            batch.write()
        if again:
            catch_up(db, directory, needs, progress)
            return
        if progress and total:
            done = max(total - sum(map(_unread_bytes, changes)), 0)
            progress("Reading what is new in the journal", done, total)
        if changes:
            time.sleep(0.003)  # Another reader's turn.


def _unread_bytes(change: _Change) -> int:
    return change.size - change.segment.position


def _compare(db: sqlite3.Connection, files: Files, needs: Needs) -> tuple[list[int], list[_Change]]:
    """The segments that have gone, and those to read, oldest last."""
    known = {row[1:3]: row for row in db.execute("SELECT * FROM segments")}
    changes = []
    for name, slot in files.slots.items():
        numbers = slot.segments()
        for number in numbers:
            row = known.pop((name, number), None)
            sealed = row and row[3] == SEALED and number != numbers[-1]
            if row and sealed and (row[6] == READ or not needs.include(Segment(*row))):
                continue
            # Asked before the read: a writer that exits meanwhile has ended its spans, and is not lost.
            state = SEALED if number != numbers[-1] else ALIVE if slot.has_live_writer() else DEAD
            size, written = files.measure(name, number)
            segment = Segment(*row) if row else Segment(0, name, number)
            if size < segment.position or (segment.state == SEALED and not sealed):
                known[name, number], segment = row, Segment(0, name, number)
            if (state, size) != (segment.state, segment.size) or needs.include(segment):
                changes.append(_Change(segment, state, size, written))
    return [row[0] for row in known.values()], sorted(changes, key=lambda each: -each.segment.number)


def _forget(db: sqlite3.Connection, batch: Batch, segment: int) -> bool:
    """Returns whether another segment must now be read again."""
    batch.remove(segment)
    db.execute("DELETE FROM segments WHERE id = ?", (segment,))
    db.execute("DELETE FROM descriptions WHERE segment = ?", (segment,))
    db.execute("DELETE FROM damage WHERE segment = ?", (segment,))
    return _release_copies(db, segment)


def _release_copies(db: sqlite3.Connection, segment: int) -> bool:
    others = "SELECT other FROM copies WHERE holder = ?"
    reset = db.execute(f"UPDATE segments SET position = 0, state = '' WHERE id IN ({others})", (segment,))
    db.execute("DELETE FROM copies WHERE holder = ?1 OR other = ?1", (segment,))
    return reset.rowcount > 0


def _take(db: sqlite3.Connection, files: Files, batch: Batch, change: _Change, needs: Needs) -> int:
    """Returns how many bytes it decoded."""
    segment, data = change.segment, b""
    if segment.id == 0:
        segment.id = db.execute("INSERT INTO segments DEFAULT VALUES").lastrowid or 0
    if segment.unread and segment.size != change.size:
        segment.unread, segment.latest = UNREAD, change.written
    segment.state, segment.size = change.state, change.size
    if change.state == ALIVE:
        segment.unread = READ
    if segment.unread == READ or needs.include(segment):
        data = _read_file(files, segment)
    # A file can be far newer than its spans, as after an import or a copy. A lost span has its end elsewhere.
    unsure = segment.unread and segment.state == SEALED and segment.latest >= needs.spans_since > 0
    if unsure and c.LOST.encode() not in data:
        segment.latest = min(max(array("Q", b"".join(_END_TIMES.findall(data))), default=OPEN), OPEN)
    if segment.unread == READ or segment.latest >= needs.spans_since:
        segment.unread, segment.latest = READ, segment.latest if segment.position else 0
        _read(db, files, batch, segment, data, change.written)
    elif needs.include(segment):
        segment.unread, data = MESSAGES_READ, data if _MESSAGE in data else b""
        _read(db, files, batch, segment, data, change.written)
    else:
        data = b""
    db.execute(f"REPLACE INTO segments VALUES (?{', ?' * 10})", astuple(segment))
    return len(data)


def _read_file(files: Files, segment: Segment) -> bytes:
    slot = files.slots[segment.slot]
    try:
        return slot.read(segment.number, segment.position)
    except NewerFormatError as error:
        assert isinstance(slot, DiskSlot)
        notice_newer_format(slot, error)
        segment.size = -1  # So that it is tried, and said, each time.
        segment.state = DEAD
        return b""


def _read(
    db: sqlite3.Connection, files: Files, batch: Batch, segment: Segment, data: bytes, written: int
) -> None:
    """A segment repeats the starts of spans that were open when it began, so only the newest has any."""
    whole, described = segment.unread == READ, files.descriptions(segment.id)
    records: dict[bytes, Record] = {}
    descriptions, record = [], None
    # Where each damaged record ends, and the time of the good record that begins there.
    damage: list[int] = []
    times: dict[int, int] = {}
    # A live writer's last record may be half written.
    complete, starts = segment.state != ALIVE, segment.state != SEALED
    for each in scan(data, complete=complete, offset=segment.position, starts=starts):
        if each.kind == _DAMAGE:
            damage.append(each.end)
            continue
        record = each
        if damage:
            times.setdefault(damage[-1], min(record.time, OPEN))
        if record.kind == _SPAN or (record.kind == _START and segment.state != SEALED):
            key = record.payload[:ID_BYTES]
            if (whole or _MESSAGE in record.payload) and (key not in records or records[key].kind == _START):
                records[key] = record
        elif described.add(record):
            descriptions.append(frame(*record[:4]))
        if record.time > segment.last_write:
            segment.last_write = min(record.time, OPEN - 1)
    if descriptions:
        query = "SELECT records FROM descriptions WHERE segment = ?"
        before = [old for (old,) in db.execute(query, (segment.id,))]
        db.execute("REPLACE INTO descriptions VALUES (?, ?)", (segment.id, b"".join(before + descriptions)))
        segment.sampled = any(source.sampled for source in described.sources.values())
    # Damage after the last good record is read again each time, since a new writer may be completing it.
    db.execute("DELETE FROM damage WHERE segment = ? AND position > ?", (segment.id, segment.position))
    rows = ((segment.id, end, times.get(end, written)) for end in damage)
    db.executemany("INSERT INTO damage VALUES (?, ?, ?)", rows)
    batch.revisit_open(segment)
    for each in records.values():
        span, size = files.decode(segment, each, described), HEAD_BYTES + len(each.payload)
        batch.add(span, Place(segment.id, each.end - size, size, int(each.kind == _START)))
        segment.earliest = min(segment.earliest, span.start_ns)
        segment.latest = min(max(segment.latest, span.end_ns or 0), OPEN)
    if whole and record:
        segment.position = record.end
