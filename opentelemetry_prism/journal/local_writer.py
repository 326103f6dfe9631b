"""Appending to a local slot for a caller who must know that it worked: nothing waits in memory."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from opentelemetry_prism.journal.acquire_slot import acquire_slot
from opentelemetry_prism.journal.appender import Appender, Entry
from opentelemetry_prism.journal.drop_counts import DropCounts
from opentelemetry_prism.journal.lost import mark_settled
from opentelemetry_prism.journal.retention import Limits, sweep
from opentelemetry_prism.journal.slots import FIRST_LOCAL_INDEX, DiskSlot, list_slots, slot_name


def make_local(directory: Path) -> None:
    """For a journal with no writer and no local slot. Its open spans are closed as lost."""
    slots = list_slots(directory)
    for index, slot in enumerate(slots, FIRST_LOCAL_INDEX):
        slot.path.rename(directory / slot_name({}, index))
    with ExitStack() as held:
        for _ in slots:
            held.callback(acquire_slot(directory, (), local=True).release)


class LocalWriter:
    """For ended spans only. `on_deletion` runs when the slot is found to have been taken away."""

    def __init__(
        self, directory: Path, limits: Limits, drop_counts: DropCounts, on_deletion: Callable[[], None]
    ) -> None:
        self._directory, self._limits, self._on_deletion = directory, limits, on_deletion
        self._sweep = partial(sweep, directory, limits, drop_counts)
        self._slot: DiskSlot | None = None
        self._appender: Appender | None = None

    @contextmanager
    def appending(self) -> Iterator[tuple[Callable[[Entry], None], DiskSlot]]:
        """Raises OSError unless all that the block appended can be read from the directory."""
        with suppress(OSError):
            self._check_path()
        slot = self._slot = self._slot or acquire_slot(self._directory, (), local=True)
        if self._appender is None:
            self._sweep()
            self._appender = Appender(slot, slot.end(), self._limits, list, self._sweep)
        yield partial(self._appender.append, now=time.time_ns()), slot
        self._check_path()

    def release(self) -> None:
        slot, self._slot, self._appender = self._slot, None, None
        if slot:
            with suppress(OSError):
                mark_settled(slot)
            slot.release()

    def _check_path(self) -> None:
        # A slot with no open segment shows its deletion by its directory alone.
        if self._slot and (self._slot.path_error() or not self._slot.path.is_dir()):
            self.release()
            self._on_deletion()
            raise FileNotFoundError(0, "its files were taken away")
