"""Appending to one slot, so that each of its segments can be read alone."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from opentelemetry_prism.journal.cursor import Position, Role
from opentelemetry_prism.journal.format import (
    Kind,
    Source,
    count_spans,
    encode_name,
    frame,
    tally_record,
    version_record,
)
from opentelemetry_prism.journal.retention import Limits
from opentelemetry_prism.journal.slots import Slot

_MILLISECOND = 1_000_000


class Entry(NamedTuple):
    """A span or its start. `names` maps the stand-ins on it to display names, which stay on this host."""

    kind: Kind
    source: Source
    payload: bytes
    names: Mapping[str, str] | None = None


class Appender:
    """`on_new_segment` runs after each rotation, and `open_spans` gives the starts to repeat in it."""

    def __init__(
        self,
        slot: Slot,
        end: Position,
        limits: Limits,
        open_spans: Callable[[], Iterable[Entry]],
        on_new_segment: Callable[[], None],
    ) -> None:
        self.slot = slot
        self._limits = limits
        self._open_spans = open_spans
        self._on_new_segment = on_new_segment
        self._described: set[int | str] = set()
        # After a power cut a cursor can lie past the end of the data, and would skip what came next.
        furthest = max(end, *(slot.cursor(role).position for role in Role))
        self.segment = furthest.segment
        self._room = self._expires = 0
        self._begun = True
        if end.offset and end == furthest and not list(open_spans()):
            slot.open_segment(end.segment)
            self._set_bounds(end.offset)

    def append(self, entry: Entry, now: int) -> None:
        kind, source, payload, names = entry
        if len(payload) > self._room or now > self._expires:
            self._rotate(now, entry)
            return
        if names is None and source.id in self._described:
            data = frame(kind, source.id, now, payload)
            self.slot.append(data)
        else:
            data = self._write([entry], now)
        self._room -= len(data)

    def show_life(self, now: int, any_open: Entry) -> None:
        """A span that is later found to be lost ends at the last record of its process."""
        data = frame(Kind.ALIVE, 0, now, b"")
        if len(data) > self._room or now > self._expires:
            self._rotate(now, any_open)
        else:
            self.slot.append(data)
            self._room -= len(data)

    def _rotate(self, now: int, entry: Entry) -> None:
        # A segment whose first write failed is tried again, so that a full disk does not collect empty files.
        segment = max(self.segment + 1, now // _MILLISECOND) if self._begun else self.segment
        if self._expires:
            # With its count at the end, a large backlog can be sized without reading it.
            with suppress(OSError):
                self.slot.append(tally_record(count_spans(self.slot.read(self.segment)), now))
        self._expires = 0
        self.slot.open_segment(segment)
        self.segment, self._begun, self._described = segment, False, set()
        self._write([*self._open_spans(), entry], now, version_record(now))
        self._begun = True
        self._set_bounds(len(entry.payload))
        self._on_new_segment()

    def _set_bounds(self, used: int) -> None:
        self._room = self._limits.segment_bytes - used
        self._expires = self.segment * _MILLISECOND + int(self._limits.segment_seconds * 1e9)

    def _write(self, entries: list[Entry], now: int, lead: bytes = b"") -> bytes:
        """One write for the entries and for the sources and names that the segment lacks."""
        described: dict[int | str, bytes] = {}
        for _, source, _, names in entries:
            if source.id not in self._described:
                described[source.id] = frame(Kind.SOURCE, source.id, now, source.encode())
                if source.host:
                    described[source.id] += frame(Kind.HOST, source.id, now, source.host.encode())
            for stand_in, name in (names or {}).items():
                if stand_in not in self._described:
                    described[stand_in] = frame(Kind.NAME, 0, now, encode_name(stand_in, name))
        records = (frame(entry.kind, entry.source.id, now, entry.payload) for entry in entries)
        data = b"".join([lead, *described.values(), *records])
        self.slot.append(data)
        self._described.update(described)
        return data
