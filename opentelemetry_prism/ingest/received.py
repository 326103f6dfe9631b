"""Received spans on their way through the filter into a local slot of the journal, each only once."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan

from opentelemetry_prism.ingest.journal_ids import JournalIds
from opentelemetry_prism.ingest.outside_filter import OutsideFilter
from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.drop_counts import Drop, DropCounts
from opentelemetry_prism.journal.encoding import MAX_SPAN_BYTES, SpanEncoder, span_id
from opentelemetry_prism.journal.format import Kind, Source
from opentelemetry_prism.journal.local_writer import LocalWriter
from opentelemetry_prism.journal.retention import Limits
from opentelemetry_prism.settings import Settings


class Received:
    """For one thread at a time."""

    def __init__(self, config: Settings, directory: Path) -> None:
        self._drop_counts = DropCounts(directory)
        self._ids = JournalIds(directory, config.journal_max_bytes)
        limits = Limits(config.journal_max_bytes, config.retention)
        self._writer = LocalWriter(directory, limits, self._drop_counts, self._ids.forget)
        self._filter = OutsideFilter.from_settings(config)
        self._strict_filter = OutsideFilter.from_settings(config)
        self._strict_filter.suspect_every_scope()
        self._keys_noted: set[str] = set()
        self._encoder = SpanEncoder(self._drop_counts.repair)

    def store(self, spans: Sequence[ReadableSpan]) -> Counter[str]:
        """Returns how many it rejected, by reason. Unless it raises OSError, the rest are in the journal."""
        with self._writer.appending() as (append, slot):
            self._ids.catch_up(own=slot)
            for span in spans:
                self._filter.note_failure(span)
            whole = {span.context.trace_id for span in spans if span.parent is None or span.parent.is_remote}
            sources: dict[tuple[int, int], Source] = {}
            rejected: Counter[str] = Counter()
            for span in spans:
                if (ids := span_id(span.context)) in self._ids:
                    continue
                # The spans above it are still to come, and may show that its scope is a GenAI library's.
                unsure = span.context.trace_id not in whole and self._filter.is_undecided(span)
                filtered = (self._strict_filter if unsure else self._filter).filter_span(span)
                if (payload := self._encoder.span_within_limit(span, filtered)) is None:
                    rejected[f"is larger than {MAX_SPAN_BYTES >> 20} MiB"] += 1
                    self._drop_counts.drop(Drop.TOO_LARGE, warn=False)
                    continue
                if (origin := (id(span.resource), id(span.instrumentation_scope))) not in sources:
                    sources[origin] = self._encoder.source(span, self._filter.mask_attributes, sampled=False)
                append(Entry(Kind.SPAN, sources[origin], payload))
                self._ids.add(ids, len(payload))
        if (keys := self._filter.dropped_keys | self._strict_filter.dropped_keys) != self._keys_noted:
            self._keys_noted = keys
            self._drop_counts.note_filtered(keys)
        return rejected

    def prepare(self) -> None:
        """Reads the ids of what is stored already, so that the first request need not."""
        with suppress(OSError):
            self._ids.catch_up()

    def close(self) -> None:
        self._writer.release()
        self._drop_counts.save()
