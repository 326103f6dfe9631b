"""The cap and the retention, over all processes that share a directory."""

import heapq
import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from opentelemetry_prism.journal import locks
from opentelemetry_prism.journal.cursor import Position, Role
from opentelemetry_prism.journal.drop_counts import Drop, DropCounts
from opentelemetry_prism.journal.format import NewerFormatError, count_spans
from opentelemetry_prism.journal.reader import notice_newer_format
from opentelemetry_prism.journal.slots import DiskSlot, MemorySlot, Slot, list_slots

MAX_MEMORY_BYTES = 16 << 20
_MAX_SEGMENT_BYTES = 2 << 20
# A token that changes with every process gives each one a slot. Past this, delivered segments go early.
_MAX_SEGMENTS = 2048
# Room for a slot's cursors, or for the directory's salt and counts.
BOOKKEEPING_BYTES = 1024
_OPEN_FILES_CANNOT_MOVE = os.name == "nt"


@dataclass(frozen=True, slots=True)
class Limits:
    max_bytes: int
    retention: float

    @property
    def segment_bytes(self) -> int:
        return min(_MAX_SEGMENT_BYTES, self.max_bytes // 32)

    @property
    def segment_seconds(self) -> float:
        """Segments go whole, so a record can outstay the retention by this much."""
        return self.retention / 8


class _Worth(IntEnum):
    """At the cap, segments go in this order."""

    DELIVERED = 0
    LOCAL = 1
    UNSENT = 2


class _Segment(NamedTuple):
    worth: _Worth
    modified: float
    number: int
    size: int
    newest: bool
    slot: DiskSlot


def delivered_to(slot: Slot, roles: Collection[Role]) -> Position:
    """How far all of a slot's destinations have come. `flush --redirect` moves an unbound slot's cursor."""
    return min(slot.cursor(role).position for role in roles or [Role.OTLP])


def sweep(directory: Path, limits: Limits, drop_counts: DropCounts) -> None:
    """Does nothing while another process sweeps."""
    with suppress(OSError):
        if held := locks.lock(directory / "sweep.lock"):
            with held:
                _sweep(directory, limits, drop_counts)
    drop_counts.save()


def free_bytes(directory: Path, limits: Limits) -> int:
    """How much can be added before a sweep removes anything, if each live writer adds a segment too."""
    slots: list[DiskSlot] = []
    used = 0
    with suppress(OSError):  # The writer reports a journal that it cannot reach.
        slots = list_slots(directory)
        for slot in slots:
            used += sum(map(slot.size, slot.segments()))
            used += limits.segment_bytes if slot.has_live_writer() else 0
    return -_excess(slots, used, limits)


def remove_old_index(directory: Path) -> None:
    """The readers of release 0.1 kept these files beside the slots."""
    for path in directory.glob("index*"):
        with suppress(OSError):
            path.unlink()


def trim_memory(slot: MemorySlot, roles: list[Role], limits: Limits, drop_counts: DropCounts) -> None:
    delivered = delivered_to(slot, roles)
    excess = sum(map(len, slot.data.values())) + limits.segment_bytes - limits.max_bytes
    for segment in slot.segments()[:-1]:
        if excess <= 0 and segment >= delivered.segment:
            break
        drop_counts.drop(Drop.JOURNAL_FULL, _unsent_spans(slot, segment, delivered), warn=bool(roles))
        excess -= len(slot.data.pop(segment))


def _excess(slots: list[DiskSlot], in_segments: int, limits: Limits) -> int:
    return in_segments + (len(slots) + 1) * BOOKKEEPING_BYTES - limits.max_bytes


def _sweep(directory: Path, limits: Limits, drop_counts: DropCounts) -> None:
    slots = list_slots(directory)
    segments = [segment for slot in slots for segment in _segments(slot)]
    remove_old_index(directory)
    excess = _excess(slots, sum(segment.size for segment in segments), limits)
    if excess + len(slots) * limits.segment_bytes > 0:
        # Live writers fill their open segments without asking again.
        growth = sum(
            max(0, limits.segment_bytes - segment.size)
            for segment in segments
            if segment.newest and segment.slot.has_live_writer()
        )
        excess += min(growth, limits.max_bytes // 2)
    remaining = len(segments)
    expiry = time.time() - limits.retention
    for segment in _in_order_of_removal(segments, expiry):
        expired = segment.modified < expiry
        crowded = remaining > _MAX_SEGMENTS and segment.worth is _Worth.DELIVERED
        if (expired or crowded or excess > 0) and _remove_segment(segment, drop_counts, expired=expired):
            excess -= segment.size
            remaining -= 1
    for slot in slots:
        if not slot.segments():
            _remove_slot(slot)
    for trash in directory.glob("removing-*"):
        shutil.rmtree(trash, ignore_errors=True)


def _in_order_of_removal(segments: list[_Segment], expiry: float) -> list[_Segment]:
    """Received and imported spans go by age among this host's, so that neither kind takes all the room."""
    ranked = sorted(segments, key=lambda item: item[:3])
    kept = [item for item in ranked if item.modified >= expiry and item.worth is not _Worth.UNSENT]
    return [
        *(item for item in ranked if item.modified < expiry),
        *heapq.merge(
            (item for item in kept if item.slot.is_local),
            (item for item in kept if not item.slot.is_local),
            key=lambda item: item.modified,
        ),
        *(item for item in ranked if item.modified >= expiry and item.worth is _Worth.UNSENT),
    ]


def _segments(slot: DiskSlot) -> list[_Segment]:
    delivered = delivered_to(slot, slot.keys)
    undelivered = _Worth.UNSENT if slot.keys else _Worth.LOCAL
    numbers = slot.segments()
    segments = []
    for number in numbers:
        status = slot.segment_path(number).stat()
        worth = _Worth.DELIVERED if delivered >= (number, status.st_size) else undelivered
        segments.append(_Segment(worth, status.st_mtime, number, status.st_size, number == numbers[-1], slot))
    return segments


def _remove_segment(segment: _Segment, drop_counts: DropCounts, *, expired: bool) -> bool:
    slot = segment.slot
    try:
        slot.check_format()
        if segment.newest and not slot.lock_writer():
            return False
        if slot.size(segment.number) != segment.size:
            return False  # A short-lived writer has come and gone since the listing.
        unsent = _unsent_spans(slot, segment.number, delivered_to(slot, slot.keys))
        slot.segment_path(segment.number).unlink()
    except NewerFormatError as error:
        notice_newer_format(slot, error)
        return False
    except PermissionError:  # On Windows, while a reader has it open.
        return False
    finally:
        slot.release()
    if slot.keys or not expired:  # With no destination, ageing out is a span's normal end.
        drop_counts.drop(Drop.EXPIRED if expired else Drop.JOURNAL_FULL, unsent, warn=bool(slot.keys))
    return True


def _unsent_spans(slot: Slot, segment: int, delivered: Position) -> int:
    if segment < delivered.segment:
        return 0
    return count_spans(slot.read(segment, delivered.offset if segment == delivered.segment else 0))


def _remove_slot(slot: DiskSlot) -> None:
    try:
        if not slot.lock_all() or slot.segments():
            return
        if _OPEN_FILES_CANNOT_MOVE:
            _remove_file_by_file(slot)
        else:
            # Renamed first, so that a new slot of the same name never loses files to the removal.
            slot.path.rename(slot.path.with_name(f"removing-{os.urandom(8).hex()}"))
    finally:
        slot.release()


def _remove_file_by_file(slot: DiskSlot) -> None:
    """A writer that comes meanwhile is safe: its open lock cannot go, nor a folder with a segment in it."""
    with suppress(OSError):
        for cursor in slot.path.glob("*.cursor"):
            cursor.unlink()
        slot.release()
        for lock in slot.path.glob("*.lock"):
            lock.unlink()
        slot.path.rmdir()
