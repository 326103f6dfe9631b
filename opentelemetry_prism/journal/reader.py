"""Reading slots. No reader takes a lock that a writer waits for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from opentelemetry_prism.guard import notice
from opentelemetry_prism.journal.cursor import Position
from opentelemetry_prism.journal.encoding import close_as_lost
from opentelemetry_prism.journal.format import (
    ID_BYTES,
    Kind,
    NewerFormatError,
    Record,
    Source,
    decode_name,
    scan,
)
from opentelemetry_prism.journal.slots import DiskSlot, Slot, list_slots

_MAX_SOURCES = 4096
_UNKNOWN = Source()


class State(Enum):
    """LOST is a span that a dead writer left open. Once adopted, it is ENDED with error.type prism.lost."""

    ENDED = "ended"
    RUNNING = "running"
    LOST = "lost"


@dataclass(frozen=True, slots=True)
class StoredSpan:
    payload: bytes
    source: Source
    state: State
    names: Mapping[str, str]


class Descriptions:
    """What a segment's other records say about its spans."""

    def __init__(self) -> None:
        self.sources: dict[int, Source] = {}
        self.names: dict[str, str] = {}

    def add(self, record: Record) -> bool:
        """Returns whether the record is such a one."""
        if record.kind == Kind.SOURCE:
            self.sources[record.source_id] = Source.decode(record.payload)
        elif record.kind == Kind.HOST:
            self.sources[record.source_id] = replace(self.source(record), host=record.payload.decode())
        elif record.kind == Kind.NAME:
            self.names.update([decode_name(record.payload)])
        else:
            return False
        return True

    def source(self, record: Record) -> Source:
        """A span whose source record was damaged is still worth having."""
        return self.sources.get(record.source_id, _UNKNOWN)


class Sources:
    """Finds the source of a span, which may lie earlier in its segment than reading began."""

    def __init__(self) -> None:
        self._known: dict[int, Source] = {}

    def get(self, slot: Slot, segment: int, source_id: int) -> Source:
        if source_id not in self._known:
            if len(self._known) > _MAX_SOURCES:
                self._known.clear()
            described = Descriptions()
            for record in scan(slot.read(segment), complete=False):
                described.add(record)
            self._known.update(described.sources)
        return self._known.setdefault(source_id, _UNKNOWN)


def follow(slot: Slot, start: Position, *, finished: bool) -> Iterator[tuple[int, Iterator[Record]]]:
    """Each segment's number and its records but for starts, from `start` on.

    `finished` says that the writer is dead."""
    segments = slot.segments()
    for segment in segments:
        if segment >= start.segment:
            offset = start.offset if segment == start.segment else 0
            complete = finished or segment != segments[-1]
            yield segment, scan(slot.read(segment, offset), complete=complete, offset=offset, starts=False)


def read_segment(slot: DiskSlot, segment: int, *, newest: bool) -> Iterator[StoredSpan]:
    """A segment repeats the starts of spans that were open when it began, so only the newest shows any."""
    # Asked first: a writer that exits during the read has ended its spans, and must not look lost.
    alive = newest and slot.has_live_writer()
    described = Descriptions()
    names = described.names
    started: dict[bytes, Record] = {}
    last_time = 0
    for record in scan(slot.read(segment), complete=False):
        last_time = max(last_time, record.time)
        if record.kind == Kind.SPAN:
            started.pop(record.payload[:ID_BYTES], None)
            yield StoredSpan(record.payload, described.source(record), State.ENDED, names)
        elif record.kind == Kind.START and newest:
            started[record.payload[:ID_BYTES]] = record
        else:
            described.add(record)
    for record in started.values():
        source = described.source(record)
        if alive:
            yield StoredSpan(record.payload, source, State.RUNNING, names)
        else:
            yield StoredSpan(close_as_lost(record.payload, last_time), source, State.LOST, names)


def read_spans(directory: Path) -> Iterator[StoredSpan]:
    """Every span once: the ended ones, oldest segment first, and then the open ones."""
    segments = []
    for slot in list_slots(directory):
        numbers = slot.segments()
        segments += [(number, number == numbers[-1], slot) for number in numbers]
    seen: set[bytes] = set()
    unended: dict[bytes, StoredSpan] = {}
    for segment, newest, slot in sorted(segments, key=lambda item: item[0]):
        try:
            for span in read_segment(slot, segment, newest=newest):
                span_id = span.payload[:ID_BYTES]
                if span.state is not State.ENDED:
                    unended[span_id] = span
                elif span_id not in seen:
                    seen.add(span_id)
                    yield span
        except NewerFormatError as error:
            notice_newer_format(slot, error)
    yield from (span for span_id, span in unended.items() if span_id not in seen)


def notice_newer_format(slot: DiskSlot, error: NewerFormatError) -> None:
    notice(
        f"Part of the journal in {slot.path.parent} has the newer {error}. That part is left untouched. "
        "Upgrade opentelemetry-prism to read it."
    )
