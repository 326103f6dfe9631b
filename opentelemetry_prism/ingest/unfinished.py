"""Spans that a log leaves open, kept so that a longer copy of the log can still end them.

They are start records in a slot of their own for each trace. Readers show them as lost, and prefer an ended
span with the same id. The slot is marked as settled and has an index that no writer claims, so nothing
closes them or sends them: a backend gets each span once, when it has ended.
"""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from opentelemetry.sdk.trace import ReadableSpan

from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.format import Kind, encode_name, frame, version_record
from opentelemetry_prism.journal.lost import mark_settled
from opentelemetry_prism.journal.slots import DiskSlot, slot_name

_FIRST_INDEX = 1 << 128
_LOCK_SECONDS = 5.0


class Unfinished(NamedTuple):
    span: ReadableSpan
    last_seen: int


def trace_of(slot: DiskSlot) -> int | None:
    """None for an ordinary slot."""
    return slot.index - _FIRST_INDEX if slot.index >= _FIRST_INDEX else None


def keep(directory: Path, trace_id: int, starts: Iterable[Entry], last_seen: int) -> None:
    """Replaces what is kept of the trace."""
    slot = DiskSlot(directory / slot_name({}, _FIRST_INDEX + trace_id))
    data = b"".join(_records(entry, last_seen) for entry in starts)
    if not data:
        shutil.rmtree(slot.path, ignore_errors=True)
        return
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    slot.path.mkdir(mode=0o700, exist_ok=True)
    try:
        if slot.lock_writer(_LOCK_SECONDS):
            older = slot.segments()
            slot.open_segment(max(time.time_ns() // 1_000_000, slot.end().segment + 1))
            slot.append(version_record(last_seen) + data)
            mark_settled(slot)
            for segment in older:
                slot.segment_path(segment).unlink(missing_ok=True)
    finally:
        slot.release()


def _records(entry: Entry, when: int) -> bytes:
    names = (frame(Kind.NAME, 0, when, encode_name(*pair)) for pair in (entry.names or {}).items())
    source = frame(Kind.SOURCE, entry.source.id, when, entry.source.encode())
    return b"".join([source, *names, frame(Kind.START, entry.source.id, when, entry.payload)])
