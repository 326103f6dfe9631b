"""The journal, for readers: its spans, and the questions that the store answers about them."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from opentelemetry_prism import settings
from opentelemetry_prism.journal.drop_counts import Drop, read_counts
from opentelemetry_prism.journal.format import ID_BYTES, TRACE_ID, NewerFormatError
from opentelemetry_prism.journal.reader import (
    State,
    StoredSpan,
    notice_newer_format,
    read_segment,
    read_spans,
)
from opentelemetry_prism.journal.slots import DiskSlot, list_slots
from opentelemetry_prism.model.decoding import decode_span
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.store import search, views
from opentelemetry_prism.store.catching_up import Needs, Progress, catch_up
from opentelemetry_prism.store.database import ask, reading
from opentelemetry_prism.store.filters import Filters
from opentelemetry_prism.store.listing import DEFAULT_LISTED, Listing, list_runs
from opentelemetry_prism.store.segments import Files
from opentelemetry_prism.store.stats import Stats, read_keys, stats
from opentelemetry_prism.store.sums import sum_stale_runs

T = TypeVar("T")

# Past this many, searching a segment for each id costs more than reading its records.
_MAX_NEEDLES = 16


@dataclass(frozen=True, slots=True)
class Segment:
    slot: DiskSlot
    number: int
    newest: bool
    written_ns: int

    def spans(self, holding: Iterable[bytes]) -> list[StoredSpan]:
        """All of its spans, or none if its bytes hold none of `holding`, which is far quicker to tell."""
        try:
            data = self.slot.read(self.number)
            if any(needle in data for needle in holding):
                return list(read_segment(self.slot, self.number, newest=self.newest))
        except NewerFormatError as error:
            notice_newer_format(self.slot, error)
        return []


@dataclass(frozen=True, slots=True)
class Journal:
    """Holds nothing open: each call reads what is there at that moment.

    `progress` is told how far the store has come in catching up.
    """

    directory: Path
    progress: Progress | None = field(default=None, compare=False, repr=False)

    def runs(
        self, *, sort: str = "started", limit: int = DEFAULT_LISTED, offset: int = 0, **filters: Any
    ) -> Listing:
        """A page of root runs, as `otel-prism runs` gives it. The filters have the names of its flags."""
        chosen = Filters.of(**filters)
        return self._ask(lambda db: list_runs(db, chosen, sort, limit, offset))

    def stats(self, by: str | Iterable[str], *, compare: bool = False, **filters: Any) -> Stats:
        """Figures by one key or a pair, as `otel-prism stats` gives them."""
        keys, chosen = read_keys(by), Filters.of(**filters)
        return self._ask(lambda db: stats(db, keys, chosen, *self._complete_from(db), compare=compare))

    def connect(self) -> sqlite3.Connection:
        """A read-only connection to the views of `otel-prism sql`, up to date. The caller closes it."""
        return self._ask(lambda db: views.connect(db, self.directory))

    def _find(self, reference: str | None) -> search.Found:
        return self._ask_of_run(
            reference, lambda db, run: search.load_run(db, Files(db, self.directory), run)
        )

    def _ask_of_run(
        self, reference: str | None, question: Callable[[sqlite3.Connection, int], T | None]
    ) -> T:
        """By default, of the run that was active last. The question gives None if the run has just gone."""

        def answer(db: sqlite3.Connection) -> T | None:
            number = search.last_run(db) if reference is None else search.named_run(db, reference)
            return None if number is None else question(db, number)

        if found := self._ask(answer):
            return found
        raise search.RunLookupError(
            f"No run matches {reference!r} in {self.directory}. `otel-prism show` gives the last run."
            if reference is not None
            else f"No runs in {self.directory} yet. Record one with `otel-prism demo`, "
            "or trace your own program with `otel-prism run -- python your_agent.py`."
        )

    def _ask(self, question: Callable[[sqlite3.Connection], T]) -> T:
        def answer(db: sqlite3.Connection) -> T:
            catch_up(db, self.directory, Needs(), self.progress)
            sum_stale_runs(db, self.progress)
            with reading(db):
                return question(db)

        return ask(self.directory, answer)

    def _complete_from(self, db: sqlite3.Connection) -> tuple[int | None, bool]:
        """Also whether spans have gone. If so, any that ended before the oldest segment's last may have."""
        first, safe = db.execute("SELECT min(earliest), min(latest) FROM segments WHERE latest").fetchone()
        return (safe, True) if unreadable_spans(self.directory) else (first, False)

    def spans(self, trace_ids: Iterable[str] | None = None) -> Iterator[Span]:
        """Each span once, running and lost ones included: of these traces, or else of all."""
        if trace_ids is None:
            return map(decode_span, read_spans(self.directory))
        wanted = {bytes.fromhex(trace_id) for trace_id in trace_ids}
        found: dict[bytes, StoredSpan] = {}
        for segment in self.segments():
            for stored in segment.spans(holding=wanted if len(wanted) <= _MAX_NEEDLES else [b""]):
                key = stored.payload[:ID_BYTES]
                if stored.payload[TRACE_ID] in wanted and (key not in found or stored.state is State.ENDED):
                    found[key] = stored
        return map(decode_span, found.values())

    def segments(self) -> list[Segment]:
        """The one that was written last comes first."""
        segments = []
        for slot in list_slots(self.directory):
            numbers = slot.segments()
            for number in numbers:
                with suppress(FileNotFoundError):  # Retention may remove it at any time.
                    written = slot.segment_path(number).stat().st_mtime_ns
                    segments.append(Segment(slot, number, number == numbers[-1], written))
        return sorted(segments, key=lambda segment: segment.written_ns, reverse=True)


def unreadable_spans(directory: Path | None) -> int:
    counts = read_counts(directory).dropped if directory else {}
    return sum(counts.get(reason, 0) for reason in (Drop.JOURNAL_FULL, Drop.DAMAGED, Drop.DELETED))


def open_journal(directory: str | os.PathLike[str] | None = None) -> Journal:
    """The journal in `directory`, by default the one that traced programs write."""
    path = settings.load().directory if directory is None else Path(directory).absolute()
    if path is None:
        raise ValueError("OTEL_PRISM_DIR turns the journal off. Unset it, or pass a directory.")
    return Journal(path)
