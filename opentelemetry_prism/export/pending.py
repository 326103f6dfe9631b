"""One destination's view of one slot: what is unsent, and the cursor that follows the answers."""

import random
import time
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice
from operator import attrgetter
from typing import NamedTuple

from opentelemetry_prism.journal.cursor import Position, Role
from opentelemetry_prism.journal.format import ID_BYTES, Kind, Record, Source
from opentelemetry_prism.journal.reader import Sources, follow
from opentelemetry_prism.journal.recent import RecentIds
from opentelemetry_prism.journal.slots import Slot

MAX_BATCH_BYTES = 3 << 20
_MAX_AHEAD = 1024
_WITNESS_SEGMENTS = 2


class Item(NamedTuple):
    """`segment`, `offset` and `spans` are where the cursor stands while this span is the first unsent."""

    id: bytes
    source: Source
    payload: bytes
    segment: int
    offset: int
    spans: int


class PendingSpans:
    """Lasts for one pass over the slot. `delivered` holds ids that are not to be sent again."""

    def __init__(
        self, slot: Slot, role: Role, sources: Sources, delivered: RecentIds, *, finished: bool
    ) -> None:
        self.batch: dict[bytes, Item] = {}
        self.damaged_passed = 0
        self.finished = finished
        self._slot, self._role, self._sources, self._delivered = slot, role, sources, delivered
        self._cursor = cursor = slot.cursor(role)
        self._read_to = (*cursor.position, cursor.spans)
        self._damaged: list[Position] = []
        # Spans that were delivered out of turn, each with its place once that is known.
        self._ahead: dict[bytes, Position | None] = dict.fromkeys(map(bytes.fromhex, cursor.ahead))
        self._records = self._read(finished)

    def fill(self, max_spans: int) -> bool:
        """Reads the next batch. At the end of the slot, moves the cursor there and returns False."""
        while not self.batch and (batch := self._next_batch(max_spans)):
            for span_id in self._ahead.keys() & batch.keys():
                item = batch.pop(span_id)
                self._ahead[span_id] = Position(item.segment, item.offset)
            for span_id in self._delivered.among(batch):
                del batch[span_id]
            self.batch = batch
        if not self.batch:
            self._ahead.clear()
            self._save()
        return bool(self.batch)

    def take(self, max_bytes: int) -> list[Item]:
        """The first pending spans that fit, and at least one."""
        items = list(self.batch.values())
        sizes = accumulate(map(len, map(attrgetter("payload"), items)))
        return items[: max(1, bisect_right(list(sizes), max_bytes))]

    def finish(self, items: list[Item], *, accepted: bool) -> None:
        in_turn = items[0].id == next(iter(self.batch), None)
        ids = [item.id for item in items]
        self._delivered.update(ids)
        for span_id in ids:
            self.batch.pop(span_id, None)
        if not in_turn:
            self._ahead.update({item.id: Position(item.segment, item.offset) for item in items})
        self._save(last_success=_now() if accepted else self._cursor.last_success)

    def note_error(self, cause: str) -> None:
        self._save(last_error=cause, last_error_time=_now())

    def failed_before(self, cause: str, moment: int) -> bool:
        """Whether the cursor has been stuck on `cause` since before `moment`, in Unix milliseconds."""
        cursor = self._cursor
        return (
            cursor.last_error == cause
            and (cursor.last_success or 0) <= (cursor.last_error_time or 0) < moment
        )

    def witnesses(self) -> list[Item]:
        """Up to three unsent spans, far apart, that can show whether the backend accepts anything."""
        position = self._cursor.position
        start = max(position, Position(min(self._slot.segments()[-_WITNESS_SEGMENTS:], default=0), 0))
        late = [
            (segment, record)
            for segment, records in follow(self._slot, start, finished=False)
            for record in records
            if record.kind == Kind.SPAN and self._is_unsent(record.payload[:ID_BYTES])
        ]
        chosen = [self._witness(*found) for found in (late[-1:] + _random.sample(late, min(1, len(late))))]
        chosen += _random.sample(list(self.batch.values()), min(1, len(self.batch)))
        return list({item.id: self.batch.get(item.id, item) for item in chosen}.values())

    def _next_batch(self, max_spans: int) -> dict[bytes, Item]:
        batch: dict[bytes, Item] = {}
        size = 0
        for item in islice(self._records, max_spans):
            batch.setdefault(item.id, item)
            size += len(item.payload)
            if size >= MAX_BATCH_BYTES:
                break
        return batch

    def _is_unsent(self, span_id: bytes) -> bool:
        return span_id not in self._ahead and span_id not in self._delivered

    def _witness(self, segment: int, record: Record) -> Item:
        source = self._sources.get(self._slot, segment, record.source_id)
        return Item(record.payload[:ID_BYTES], source, record.payload, segment, record.end - 1, 0)

    def _read(self, finished: bool) -> Iterator[Item]:
        slot, new, source_id, source = self._slot, tuple.__new__, None, Source()
        span_kind, damage_kind = int(Kind.SPAN), int(Kind.DAMAGE)
        for segment, records in follow(slot, self._cursor.position, finished=finished):
            _, offset, spans = self._read_to if segment == self._read_to[0] else (segment, 0, 0)
            for kind, record_source, _, payload, end in records:
                if kind == span_kind:
                    self._read_to = (segment, end, spans + 1)
                    if record_source != source_id:
                        source_id, source = record_source, self._sources.get(slot, segment, record_source)
                    yield new(Item, (payload[:ID_BYTES], source, payload, segment, offset, spans))
                    spans += 1
                elif kind == damage_kind:
                    self._damaged.append(Position(segment, end))
                offset = end
            self._read_to = (segment, offset, spans)

    def _save(self, **changes: int | str | None) -> None:
        first = next(iter(self.batch.values()), None)
        segment, offset, spans = first[3:] if first else self._read_to
        position = Position(segment, offset)
        self.damaged_passed += sum(place <= position for place in self._damaged)
        self._damaged = [place for place in self._damaged if place > position]
        self._ahead = {key: place for key, place in self._ahead.items() if place is None or place >= position}
        ahead = tuple(key.hex() for key in self._ahead)[-_MAX_AHEAD:]
        cursor = replace(self._cursor, position=position, spans=spans, ahead=ahead, **changes)  # type: ignore[arg-type]
        if cursor != self._cursor:
            self._cursor = cursor
            self._slot.save_cursor(self._role, cursor)


# Our own generator: drawing from the shared one would change the numbers of an app that seeded it.
_random = random.Random()


def _now() -> int:
    return time.time_ns() // 1_000_000
