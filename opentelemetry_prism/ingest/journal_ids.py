"""Which spans a journal has, kept up to date while others write to it."""

from pathlib import Path

from opentelemetry_prism.ingest.known import KnownIds
from opentelemetry_prism.journal.cursor import Position
from opentelemetry_prism.journal.format import ID_BYTES, Kind, NewerFormatError
from opentelemetry_prism.journal.reader import follow, notice_newer_format
from opentelemetry_prism.journal.slots import DiskSlot, list_slots


class JournalIds:
    """Remembers at least as many spans as fit in `max_bytes`, and at most twice as many."""

    def __init__(self, directory: Path, max_bytes: int) -> None:
        self._directory, self._max_bytes = directory, max_bytes
        self.forget()

    def forget(self) -> None:
        self._older, self._newer, self._room = KnownIds(), KnownIds(), self._max_bytes
        self._read: dict[Path, Position] = {}
        self._own: Path | None = None

    def __contains__(self, ids: bytes) -> bool:
        return ids in self._newer or ids in self._older

    def add(self, ids: bytes, size: int) -> None:
        if self._room < size:
            self._older, self._newer, self._room = self._newer, KnownIds(), self._max_bytes
        self._newer.add(ids)
        self._room -= size

    def catch_up(self, own: DiskSlot | None = None) -> None:
        """The caller adds the spans that it appends to its `own` slot, so that one is read only once."""
        before = self._read.keys()
        self._read = {x.path: position for x in list_slots(self._directory) if (position := self._read_on(x))}
        self._own = own.path if own else None
        if before - self._read.keys():
            self.forget()
            self.catch_up(own)

    def _read_on(self, slot: DiskSlot) -> Position | None:
        """How far it has been read. None if that is nowhere, or its segments have gone."""
        position, has_segments = self._read.get(slot.path, Position()), False
        unread = () if slot.path == self._own else follow(slot, position, finished=False)
        try:
            for segment, records in unread:
                has_segments = True
                for record in records:
                    if record.kind == Kind.SPAN:
                        self.add(record.payload[:ID_BYTES], len(record.payload))
                    position = Position(segment, record.end)
        except NewerFormatError as error:
            notice_newer_format(slot, error)
        return position if position.segment and (has_segments or slot.segments()) else None
