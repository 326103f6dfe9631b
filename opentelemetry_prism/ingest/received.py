"""Received spans on their way through the filter into a local slot of the journal, each only once."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from opentelemetry_prism.ingest.journal_ids import JournalIds
from opentelemetry_prism.ingest.otlp_bodies import too_large
from opentelemetry_prism.ingest.otlp_limits import MAX_BODY_BYTES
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
        """Returns how many it rejected, by reason. Unless it raises, the rest are in the journal."""
        sources = self._sources(spans)
        with self._writer.appending() as (append, slot):
            self._ids.catch_up(own=slot)
            for span in spans:
                self._filter.note_failure(span)
            whole = {span.context.trace_id for span in spans if span.parent is None or span.parent.is_remote}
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
                append(Entry(Kind.SPAN, sources[id(span.instrumentation_scope)], payload))
                self._ids.add(ids, len(payload))
        if (keys := self._filter.dropped_keys | self._strict_filter.dropped_keys) != self._keys_noted:
            self._keys_noted = keys
            self._drop_counts.note_filtered(keys)
        return rejected

    def _sources(self, spans: Sequence[ReadableSpan]) -> dict[int, Source]:
        """By the `id` of a scope, which has one resource. The journal repeats that for each scope."""

        def encode(resource: Resource, scope: InstrumentationScope | None) -> Source:
            holder = ReadableSpan("", resource=resource, instrumentation_scope=scope)
            return self._encoder.source(holder, self._filter.mask_attributes, sampled=False)

        resources: dict[int, bytes] = {}
        sources: dict[int, Source] = {}
        room = MAX_BODY_BYTES
        for key, span in {id(span.instrumentation_scope): span for span in spans}.items():
            if id(span.resource) not in resources:
                resources[id(span.resource)] = encode(span.resource, None).resource
            resource = resources[id(span.resource)]
            if (room := room - len(resource)) < 0:
                raise too_large(f"{MAX_BODY_BYTES >> 20} MiB of resources, counted once for each scope")
            sources[key] = Source(resource, encode(Resource.get_empty(), span.instrumentation_scope).scope)
        return sources

    def prepare(self) -> None:
        """Reads the ids of what is stored already, so that the first request need not."""
        with suppress(OSError):
            self._ids.catch_up()

    def close(self) -> None:
        self._writer.release()
        self._drop_counts.save()
