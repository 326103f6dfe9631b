"""How much an import may add to the journal before the cap would push other spans out."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opentelemetry_prism.export.delivery import Delivery
from opentelemetry_prism.export.destinations import Destination
from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.drop_counts import DropCounts
from opentelemetry_prism.journal.format import HEAD_BYTES, version_record
from opentelemetry_prism.journal.retention import BOOKKEEPING_BYTES, Limits, free_bytes, sweep
from opentelemetry_prism.settings import Settings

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
        records = len(version_record(0)) + 2 * HEAD_BYTES + len(entry.payload) + len(entry.source.encode())
        size = BOOKKEEPING_BYTES + records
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
        kept_free = self._promised + _WRITERS_TO_COME * self._limits.segment_bytes
        return free_bytes(self._directory, self._limits) - kept_free


class _CountedDelivery(Delivery):
    room: Room

    def append(self, entry: Entry) -> None:
        self.room.take(entry)
        super().append(entry)
