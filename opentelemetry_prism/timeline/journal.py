"""The journal, for readers. One segment is in memory at a time, and only the spans asked for are decoded."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from opentelemetry_prism import settings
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

# File times are coarse: two seconds on FAT.
FILE_TIME_SLACK_NS = 2 * 10**9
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
    """Holds nothing open: each call reads what is there at that moment."""

    directory: Path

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


def open_journal(directory: str | os.PathLike[str] | None = None) -> Journal:
    """The journal in `directory`, by default the one that traced programs write. Reading creates nothing."""
    path = settings.load().directory if directory is None else Path(directory).absolute()
    if path is None:
        raise ValueError("OTEL_PRISM_DIR turns the journal off. Unset it, or pass a directory.")
    return Journal(path)
