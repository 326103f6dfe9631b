"""Spans from elsewhere on their way through the filter into the journal, each only once."""

import functools
import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.sdk.trace import ReadableSpan

from opentelemetry_prism.agent_clis.json_values import Located
from opentelemetry_prism.export.destinations import configured_destinations
from opentelemetry_prism.export.otlp_json import to_json
from opentelemetry_prism.export.request import build_request
from opentelemetry_prism.ingest import otlp, unfinished
from opentelemetry_prism.ingest.known import KnownIds
from opentelemetry_prism.ingest.outside_filter import OutsideFilter
from opentelemetry_prism.ingest.room import JournalFullError, Room
from opentelemetry_prism.ingest.unfinished import Unfinished
from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.encoding import TIGHT_VALUE_BYTES, SpanEncoder
from opentelemetry_prism.journal.format import SPAN_ID, TRACE_ID, Kind, NewerFormatError, scan
from opentelemetry_prism.journal.reader import StoredSpan, notice_newer_format, read_segment
from opentelemetry_prism.journal.slots import DiskSlot, MemorySlot, list_slots
from opentelemetry_prism.privacy import dialects, failed_traces
from opentelemetry_prism.sdk.recorder import Recorder
from opentelemetry_prism.settings import Settings

_MAX_HELD_SPANS = 10_000


class _Contents:
    """The journal's ended spans, and by trace id those that imports have left open."""

    def __init__(self) -> None:
        self.ended = KnownIds()
        self.open: defaultdict[int, dict[bytes, Entry]] = defaultdict(dict)
        self.last_seen: dict[int, int] = {}
        self.began: dict[int, int] = {}

    def read_unfinished(self, slot: DiskSlot, trace_id: int, sample: StoredSpan) -> None:
        for record in scan(slot.read(slot.end().segment), complete=False):
            if record.kind == Kind.START:
                ids = record.payload[TRACE_ID] + record.payload[SPAN_ID]
                self.open[trace_id][ids] = Entry(Kind.START, sample.source, record.payload)
                self.last_seen[trace_id] = record.time
                start = trace_pb2.Span.FromString(record.payload).start_time_unix_nano
                self.began[trace_id] = min(start, self.began.get(trace_id, start))


class Importer:
    """`counts` has the spans that were `new`, `known`, `open` and `dropped`. It is whole after `close`.

    Adding raises JournalFullError where it would push other spans out. Unless it `sends`, it has no
    destination.
    """

    def __init__(self, config: Settings, directory: Path, *, sends: bool = True) -> None:
        self.counts: Counter[str] = Counter()
        self.directory = directory
        self._changed: set[int] = set()
        self._held: deque[ReadableSpan] = deque()
        self._undecided: deque[ReadableSpan] = deque()
        config = replace(config, directory=directory)
        self.room = Room(directory, config)
        self.room.remove_expired()
        self._filter = OutsideFilter.from_settings(config)
        self._local = self._recorder = Recorder(self.room.delivery((), local=True), self._filter)
        if sends:
            self._recorder = Recorder(self.room.delivery(configured_destinations(config)), self._filter)

    @property
    def began(self) -> Mapping[int, int]:
        """By trace id, when each run began that an earlier import left open."""
        return self._contents.began

    def has(self, span: ReadableSpan) -> bool:
        return _ids(span) in self._contents.ended

    def add_local(self, span: ReadableSpan) -> None:
        """For a span of our own making, which is never to be sent."""
        if self._is_new(span):
            self._record(span, self._local)

    def add(self, span: ReadableSpan | Unfinished) -> None:
        if isinstance(span, Unfinished):
            self._add_unfinished(*span)
            return
        self._filter.note_failure(span)
        if not self._is_new(span):
            return
        if not self._filter.is_undecided(span):
            self._admit(span)
            return
        # A later span may show that its scope is a GenAI library's.
        self._undecided.append(span)
        if len(self._undecided) > _MAX_HELD_SPANS:
            self._admit(self._undecided.popleft())

    def _is_new(self, span: ReadableSpan) -> bool:
        if (ids := _ids(span)) in self._contents.ended:
            self.counts["known"] += 1
            return False
        self.room.check()
        self._contents.ended.add(ids)
        if span.context.trace_id in self._contents.open:
            self._changed.add(span.context.trace_id)
        return True

    def _admit(self, span: ReadableSpan) -> None:
        if failed_traces.contains(span.context.trace_id) or not _has_error_text(span):
            self._record(span)
            return
        # Its text may quote a prompt if a GenAI span of its trace failed, and that span may come later.
        self._held.append(span)
        if len(self._held) > _MAX_HELD_SPANS:
            oldest = self._held.popleft()
            failed_traces.add(oldest.context.trace_id)
            self._record(oldest)

    def begin(self, span: ReadableSpan) -> None:
        """Shows a span as running until it is added."""
        if _ids(span) not in self._contents.ended:
            self._recorder.record(Kind.START, span)

    def close(self) -> tuple[bool, int]:
        """Delivers what it can. Returns whether the journal took all, and how many spans are unsent."""
        deliveries = {self._recorder.delivery, self._local.delivery}
        try:
            with suppress(JournalFullError):  # The room says so afterwards.
                while self._undecided:
                    self._admit(self._undecided.popleft())
                self._release_held()
            for trace_id in self._changed:
                contents = self._contents
                starts = [x for ids, x in contents.open[trace_id].items() if ids not in contents.ended]
                unfinished.keep(self.directory, trace_id, starts, contents.last_seen[trace_id])
        finally:
            for delivery in deliveries:
                delivery.close()
        slots = [slot for delivery in deliveries for slot in delivery.process().writer.slots()]
        sending = self._recorder.delivery
        pending = max((sending.backlog(sender).spans for sender in sending.process().senders), default=0)
        return not any(isinstance(slot, MemorySlot) for slot in slots), pending

    def _record(self, span: ReadableSpan, recorder: Recorder | None = None) -> None:
        self.room.check()
        recorder = recorder or self._recorder
        writer = recorder.delivery.process().writer
        before = writer.spans_written
        recorder.record(Kind.SPAN, span)
        self.counts["new" if writer.spans_written > before else "dropped"] += 1

    def _add_unfinished(self, span: ReadableSpan, last_seen: int) -> None:
        trace_id, contents = span.context.trace_id, self._contents
        if (ids := _ids(span)) in contents.ended:
            self.counts["known"] += 1
            return
        if ids not in contents.open.get(trace_id, ()) or last_seen > contents.last_seen[trace_id]:
            self.room.check()
            encoder = SpanEncoder(lambda reason: None, TIGHT_VALUE_BYTES)
            source = encoder.source(span, self._filter.mask_attributes, sampled=False)
            payload = encoder.span(span, self._filter.filter_span(span))
            contents.open[trace_id][ids] = entry = Entry(Kind.START, source, payload)
            self.room.promise(entry)
            contents.last_seen[trace_id] = max(last_seen, contents.last_seen.get(trace_id, 0))
            self._changed.add(trace_id)
        self.counts["open"] += 1

    def _release_held(self) -> None:
        """The journal is asked, since it also knows the failures of earlier imports and long past lines."""
        if not self._held:
            return
        traces = {span.context.trace_id.to_bytes(16, "big") for span in self._held}
        failed = set()
        for _, stored in self._stored():
            if stored.payload[TRACE_ID] in traces:
                request = json.loads(to_json(build_request([(stored.source, stored.payload)])))
                for span in otlp.read([Located("", request)], lambda place, reason: None):
                    self._filter.note_failure(span)
                    if failed_traces.contains(span.context.trace_id):
                        failed.add(span.context.trace_id)
        for span in self._held:
            if span.context.trace_id in failed:
                failed_traces.add(span.context.trace_id)
            self._record(span)

    @functools.cached_property
    def _contents(self) -> _Contents:
        """The journal is read only once there is a span to look for."""
        contents = _Contents()
        for slot, stored in self._stored():
            if (trace_id := unfinished.trace_of(slot)) is None:
                contents.ended.add(stored.payload[TRACE_ID] + stored.payload[SPAN_ID])
            elif trace_id not in contents.open:
                contents.read_unfinished(slot, trace_id, stored)
        return contents

    def _stored(self) -> Iterator[tuple[DiskSlot, StoredSpan]]:
        """Unlike `read_spans`, this keeps no set of ids."""
        for slot in list_slots(self.directory):
            segments = slot.segments()
            try:
                for segment in segments:
                    for stored in read_segment(slot, segment, newest=segment == segments[-1]):
                        yield slot, stored
            except NewerFormatError as error:
                notice_newer_format(slot, error)


def _ids(span: ReadableSpan) -> bytes:
    return int.to_bytes(span.context.trace_id << 64 | span.context.span_id, 24, "big")


def _has_error_text(span: ReadableSpan) -> bool:
    if span.status.description or any(event.name == "exception" for event in span.events):
        return True
    tables = (
        span.attributes,
        *(event.attributes for event in span.events),
        *(x.attributes for x in span.links),
    )
    return any(dialects.ERROR_TEXT.fullmatch(key) for table in tables for key in table or ())
