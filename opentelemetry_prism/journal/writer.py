"""One process's way into the journal: to disk while that works, and to memory while it does not."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from opentelemetry_prism.guard import notice, report, tell_listeners
from opentelemetry_prism.journal import ticks
from opentelemetry_prism.journal.acquire_slot import acquire_slot
from opentelemetry_prism.journal.appender import Appender, Entry
from opentelemetry_prism.journal.cursor import Address, Cursor, Position, Role
from opentelemetry_prism.journal.drop_counts import Drop, DropCounts
from opentelemetry_prism.journal.format import ID_BYTES, Kind, count_spans
from opentelemetry_prism.journal.lost import mark_settled
from opentelemetry_prism.journal.reader import Sources, follow
from opentelemetry_prism.journal.recent import RecentIds
from opentelemetry_prism.journal.retention import MAX_MEMORY_BYTES, Limits, delivered_to, sweep, trim_memory
from opentelemetry_prism.journal.slots import DiskSlot, MemorySlot, Slot
from opentelemetry_prism.work_queue import WorkQueue

_SPAN = Kind.SPAN  # Looking up an enum's member is slow enough to show here.
_MAX_OPEN_SPANS = 4096
_REMEMBERED_IDS = 8192
_DELETION_CHECK_NS = 50_000_000
_DISK_RETRY_NS = 2_000_000_000
_PATIENCE_SECONDS = 2.0
_GONE = (FileNotFoundError, NotADirectoryError)


class Writer:
    """Belongs to one process: a forked child makes a new one. No file is made before the first span."""

    def __init__(
        self,
        directory: Path | None,
        addresses: Sequence[Address],
        limits: Limits,
        drop_counts: DropCounts,
        *,
        local: bool = False,
    ) -> None:
        self.spans_written = 0
        self._directory = directory
        self._acquire_slot = partial(acquire_slot, addresses=addresses, local=local)
        self._roles = [address.role for address in addresses]
        self._limits = limits
        self._drop_counts = drop_counts
        self._disk: DiskSlot | None = None
        self._disk_appender: Appender | None = None
        self._memory: Appender | None = None
        self._next_check = 0
        self._failing = False
        self._sealed: dict[int, int] = {}
        self._open: dict[bytes, Entry] = {}
        self._recent = RecentIds(_REMEMBERED_IDS)
        self._begun: Entry | None = None
        self._ticking: object = None
        self._work: WorkQueue[Entry | Callable[[], None]] = WorkQueue(
            self._do, _PATIENCE_SECONDS, repeat=True
        )
        self.append: Callable[[Entry], None] = self._work.do

    def is_open(self, span_id: bytes) -> bool:
        return span_id in self._open

    def slots(self) -> list[Slot]:
        """Where this process's spans lie, oldest first."""
        disk, memory = self._disk, self._memory
        return [slot for slot in (disk, memory.slot if memory else None) if slot is not None]

    def check(self) -> None:
        """Recovers now from a deleted directory or a failed disk, without waiting for the next span."""
        if self.slots():
            self._work.do(lambda: self._check(time.time_ns()))

    def release(self) -> None:
        """Leaves the slot to others, unless spans are open in it. A later span claims a slot again."""
        self._work.do(self._release_if_idle)

    def _release_if_idle(self) -> None:
        if self._disk and not self._open:
            with suppress(OSError):
                mark_settled(self._disk)
            self._release_disk()

    def _tick(self, turn: object) -> bool:
        self._work.do(self._show_life)
        return self._ticking is turn

    def _show_life(self) -> None:
        """The ticks stop while nothing is open, and the next span starts them again."""
        if not self._open:
            self._ticking = None
        elif self._disk_appender:
            with suppress(OSError):  # The next span meets the same fault, and deals with it.
                self._disk_appender.show_life(time.time_ns(), next(iter(self._open.values())))

    def _do(self, work: Entry | Callable[[], None]) -> None:
        try:
            if not isinstance(work, tuple):
                work()
                return
            span_id, ends = work.payload[:ID_BYTES], work.kind is _SPAN
            # A span that is known to be open cannot be a repeat.
            was_open = span_id in self._open
            if not was_open and span_id in self._recent:
                return
            if work is not self._begun or not self._was_written(work):
                self._begun, now = work, time.time_ns()
                # The first test catches a clock that was set back.
                if not self._next_check - _DISK_RETRY_NS <= now < self._next_check:
                    self._check(now)
                try:
                    (self._memory or self._disk_appender or self._fall_back()).append(work, now)
                except OSError as error:
                    self._write_failed(work, error, now)
            if ends:
                self._recent.add(span_id)
                self.spans_written += 1
                if was_open:
                    del self._open[span_id]
            else:
                if len(self._open) >= _MAX_OPEN_SPANS:
                    del self._open[next(iter(self._open))]
                self._open[span_id] = work
                if self._ticking is None:
                    self._ticking = turn = object()
                    ticks.start(partial(self._tick, turn))
        except Exception as error:  # noqa: BLE001 - the guard, written out on the hottest path
            report("Writing the journal", error)
            if isinstance(work, tuple) and work.kind is _SPAN:
                self._drop_counts.drop(Drop.INTERNAL_ERROR)

    def _was_written(self, entry: Entry) -> bool:
        """For an entry that comes again, because an interrupt cut its handling short."""
        with suppress(OSError):
            return any(slot.ends_with(entry.payload) for slot in self.slots())
        return False

    def _write_failed(self, entry: Entry, error: OSError, now: int) -> None:
        self._fall_back().append(entry, now)
        if self._disk and (self._disk.was_closed_by_the_app() or isinstance(error, _GONE)):
            self._check(now)
        else:
            self._disk_failed(error, now)

    def _check(self, now: int) -> None:
        self._next_check = now + _DELETION_CHECK_NS
        if self._directory is None:
            return
        try:
            if self._disk:
                self._mend(self._disk, now)
            if self._disk_appender is None:
                self._append_to(self._acquire_slot(self._directory))
                self._sealed = {}
            if self._memory and self._disk_appender:
                self._move_to_disk(self._memory.slot, self._disk_appender, now)
                self._memory = None
            self._failing = False
        except OSError as error:
            self._disk_failed(error, now)
            self._fall_back()

    def _mend(self, slot: DiskSlot, now: int) -> None:
        """Raises OSError if the slot is there and cannot be used."""
        error = slot.path_error()
        if isinstance(error, _GONE):
            self._rescue_deleted(slot, now)
        elif slot.was_closed_by_the_app():
            # The same slot, since the next owner of a free one would close our open spans as lost.
            try:
                self._disk_appender = None
                if slot.lock_again():
                    self._append_to(slot)
            finally:
                if self._disk_appender is None:
                    self._release_disk()
        elif error:
            raise error

    def _append_to(self, slot: DiskSlot) -> None:
        directory = slot.path.parent

        def on_new_segment() -> None:
            sweep(directory, self._limits, self._drop_counts)
            with suppress(OSError):  # The span is written, whatever comes of this.
                self._count_sealed(slot)

        try:
            sweep(directory, self._limits, self._drop_counts)
            appender = Appender(slot, slot.end(), self._limits, self._open.values, on_new_segment)
        except BaseException:
            slot.release()
            raise
        self._disk, self._disk_appender = slot, appender

    def _count_sealed(self, slot: DiskSlot) -> None:
        """Remembers how many spans each unsent segment holds, to count those that a deletion takes."""
        if self._roles:
            first = delivered_to(slot, self._roles).segment
            self._sealed = {
                segment: self._sealed.get(segment) or slot.tally(segment) or count_spans(slot.read(segment))
                for segment in slot.segments()[:-1]
                if segment >= first
            }

    def _rescue_deleted(self, slot: DiskSlot, now: int) -> None:
        """The open segment can still be read through its descriptor. Earlier ones are gone."""
        assert self._disk_appender
        segment, delivered = self._disk_appender.segment, delivered_to(slot, self._roles)
        remains = MemorySlot()
        with suppress(OSError):  # The app may have closed that too.
            remains.data[segment] = bytearray(slot.read_open_segment())
        if self._roles and self._sealed.keys().isdisjoint(slot.segments()):
            cursor = min((slot.cursor(role) for role in self._roles), key=lambda item: item.position)
            gone = sum(spans for number, spans in self._sealed.items() if number >= delivered.segment)
            self._drop_counts.drop(
                Drop.DELETED, gone - (cursor.spans if delivered.segment in self._sealed else 0)
            )
        self._release_disk()
        for entry, _ in _ended_spans(remains, delivered):
            self._fall_back().append(entry, now)

    def _move_to_disk(self, memory: Slot, disk: Appender, now: int) -> None:
        """A span that is in flight meanwhile is not sent again: senders skip the ids that they delivered."""
        moved = delivered_to(memory, self._roles)
        try:
            for entry, position in _ended_spans(memory, moved):
                disk.append(entry, now)
                moved = position
            for entry in list(self._open.values()):
                disk.append(entry, now)
        finally:
            for role in self._roles or [Role.OTLP]:
                memory.save_cursor(role, Cursor(max(moved, memory.cursor(role).position)))

    def _fall_back(self) -> Appender:
        if self._memory is None:
            slot = MemorySlot()
            limits = replace(self._limits, max_bytes=min(self._limits.max_bytes, MAX_MEMORY_BYTES))
            trim = partial(trim_memory, slot, self._roles, limits, self._drop_counts)
            self._memory = Appender(slot, Position(), limits, list, trim)
        return self._memory

    def _release_disk(self) -> None:
        disk, self._disk, self._disk_appender, self._next_check = self._disk, None, None, 0
        if disk:
            with suppress(OSError):
                disk.release()

    def _disk_failed(self, error: OSError, now: int) -> None:
        self._next_check = now + _DISK_RETRY_NS
        if not self._failing:
            tell_listeners(error)
        self._failing = True
        notice(
            f"The journal in {self._directory} cannot be written ({error.strerror or error}). Spans are kept "
            "in memory until it can, where a crash loses them. Set OTEL_PRISM_DIR to a writable directory.",
            key=("unwritable", self._directory),
        )


def _ended_spans(slot: Slot, start: Position) -> Iterable[tuple[Entry, Position]]:
    sources = Sources()
    for segment, records in follow(slot, start, finished=True):
        for record in records:
            if record.kind == Kind.SPAN:
                source = sources.get(slot, segment, record.source_id)
                yield Entry(Kind.SPAN, source, record.payload), Position(segment, record.end)
