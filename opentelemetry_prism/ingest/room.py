"""How much an import may add to the journal before the cap would push other spans out."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from opentelemetry_prism.export.delivery import Delivery
from opentelemetry_prism.export.destinations import Destination
from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.drop_counts import DropCounts
from opentelemetry_prism.journal.format import HEAD_BYTES
from opentelemetry_prism.journal.retention import Limits, sweep
from opentelemetry_prism.journal.slots import list_slots
from opentelemetry_prism.settings import Settings

# More than the sweep allows for a slot's cursors.
_SLOT_BYTES = 1100
# The sweep keeps a segment free for each writer. These are for an import's two, and for the next program.
_WRITERS_TO_COME = 3


class JournalFullError(Exception):
    pass


class Room:
    """It is `full` once it has refused a span."""

    def __init__(self, directory: Path, config: Settings) -> None:
        self.full = False
        self._directory, self._config = directory, config
        self._limits = Limits(config.journal_max_bytes, config.retention)
        self._promised = 0
        # What may be written before the directory is measured again.
        self._allowance = 0
        self._waived = False

    def remove_expired(self) -> None:
        """Else a span would count as already there, and the import's first write would then remove it."""
        if self._directory.is_dir():
            sweep(self._directory, Limits(sys.maxsize, self._limits.retention), DropCounts(self._directory))

    def delivery(self, destinations: tuple[Destination, ...], *, local: bool = False) -> Delivery:
        delivery = _CountedDelivery(self._config, destinations, local=local)
        delivery.room = self
        return delivery

    def take(self, entry: Entry) -> None:
        self._allowance -= HEAD_BYTES + len(entry.payload)

    def promise(self, entry: Entry) -> None:
        """For a start that is written later, with its source, and perhaps in a slot of its own."""
        size = _SLOT_BYTES + 3 * HEAD_BYTES + len(entry.payload) + len(entry.source.encode())
        self._promised += size
        self._allowance -= size

    def check(self) -> None:
        if self._waived or self._allowance > 0:
            return
        if self.full or (free := self._free()) <= 0:
            self.full = True
            raise JournalFullError
        self._allowance = min(free // 2, self._limits.segment_bytes)

    @contextmanager
    def waived(self, wanted: bool = True) -> Iterator[None]:
        before, self._waived = self._waived, self._waived or wanted
        try:
            yield
        finally:
            self._waived = before

    def _free(self) -> int:
        used = self._promised + _SLOT_BYTES + _WRITERS_TO_COME * self._limits.segment_bytes
        with suppress(OSError):  # The writer reports a journal that it cannot reach.
            for slot in list_slots(self._directory):
                used += _SLOT_BYTES + sum(map(slot.size, slot.segments()))
                used += self._limits.segment_bytes if slot.has_live_writer() else 0
        return self._limits.max_bytes - used


class _CountedDelivery(Delivery):
    room: Room

    def append(self, entry: Entry) -> None:
        self.room.take(entry)
        super().append(entry)
