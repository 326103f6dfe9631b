"""Agent CLIs' streams and sessions, into the journal as spans and into the trajectory file as records."""

import functools
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from opentelemetry.sdk.resources import Resource

from opentelemetry_prism.agent_clis.backends import frames_in
from opentelemetry_prism.agent_clis.frames import Frame
from opentelemetry_prism.agent_clis.json_values import Located, Skip
from opentelemetry_prism.agent_clis.reader import Reader, SessionReader
from opentelemetry_prism.agent_clis.runs import Given, StreamRun
from opentelemetry_prism.agent_clis.work import Ending
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.ingest.importer import Importer
from opentelemetry_prism.ingest.pipe import Pipe
from opentelemetry_prism.ingest.session_feed import SessionFeed
from opentelemetry_prism.ingest.session_index import SessionIndex
from opentelemetry_prism.ingest.stream_feed import StreamFeed
from opentelemetry_prism.ingest.stream_records import StreamRecords
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.settings import Settings

_GUARD = Guard("Recording a trajectory")
_ON_SPANS = {"agent_role", "session_id"}
_SPANS_STAY = "The run was already there, and its spans keep the name and the session that they first got."
_NO_RECORD = (
    "The run was already there. Its labels belong to its trajectory record, so they were not applied: "
    "set OTEL_PRISM_TRAJECTORY_LOG_PATH."
)
_FULLER_RECORD = "The labels were not applied, since the run's record is of a longer copy. Import that one."
_RECEIVED = (
    "Session {} is already there as the CLI's own spans, so its calls were left out, even any that the spans "
    "lack. For the file's figures, import it into another journal with --dir."
)
_RECEIVED_AND_IMPORTED = (
    "Session {} is there both as the CLI's own spans and from an earlier import, so calls that are in both "
    "count twice. No more were added. For the file's figures, import it into another journal with --dir."
)

# Each subagent's name and frames.
Subagents = Iterable[tuple[str, Iterable[Frame]]]


@dataclass(slots=True)
class Imported:
    """What one file gave. `traces` hold its sessions' work, and `records` has each run's count of frames."""

    traces: set[str] = field(default_factory=set)
    records: dict[str, int] = field(default_factory=dict)
    has_streams: bool = False
    was_received: bool = False
    remarks: dict[str, None] = field(default_factory=dict)


class StreamImporter:
    """`counts` has the records that were `new`, `known` and `failed`."""

    def __init__(self, importer: Importer, config: Settings, given: Given) -> None:
        self.counts: Counter[str] = Counter()
        self.records = StreamRecords(config.trajectory_path) if config.trajectory_path else None
        self._importer, self._given = importer, given

    @functools.cached_property
    def index(self) -> SessionIndex:
        return SessionIndex(self._importer.directory)

    @functools.cached_property
    def _resource(self) -> Resource:
        return Resource.create()

    def read(
        self,
        values: Iterable[Located],
        backend: str | None,
        skip: Skip,
        pipe: Pipe | None,
        subagents: Subagents = (),
        *,
        path: Path | None = None,
        local: bool = False,
    ) -> Imported:
        """Several CLIs may have written to one log, even at once. `local` sessions are never sent.

        Raises NothingReadError if there is no frame of that backend, or of any.
        """
        _, frames = frames_in(values, backend, skip)
        imported, feeds = Imported(), dict[type[Reader], StreamFeed | SessionFeed]()
        # The readers whose file has held more than one run.
        split: set[type[Reader]] = set()
        try:
            for _, reader, frame in frames:
                if reader in feeds and feeds[reader].run.reader.opens_another_run(frame):
                    split.add(reader)
                    self._end(feeds.pop(reader), imported, (), is_part=True)
                feed = feeds.get(reader) or feeds.setdefault(reader, self._begin(reader, path, local=local))
                feed.run.read(frame, pipe.arrival if pipe and isinstance(feed, StreamFeed) else None)
                feed.advance()
        finally:
            with ExitStack() as stack:
                for reader, feed in reversed(feeds.items()):
                    stack.callback(self._end, feed, imported, subagents, is_part=reader in split)
        return imported

    def _begin(self, reader: type[Reader], path: Path | None, *, local: bool) -> StreamFeed | SessionFeed:
        run = StreamRun(reader, self._given, recorded=self.records is not None)
        if isinstance(run.reader, SessionReader):
            if path and path.is_file():
                run.reader.look_ahead(path)
            return SessionFeed(run, self._importer, self.index, self._resource, local=local)
        return StreamFeed(run, self._importer, self._resource)

    def _end(
        self, feed: StreamFeed | SessionFeed, imported: Imported, subagents: Subagents, *, is_part: bool
    ) -> None:
        ending, end = feed.run.reader.close(), None
        if isinstance(feed, StreamFeed):
            imported.has_streams, end = True, feed.finish(ending)
        else:
            try:
                feed.end_lead()
                for name, frames in subagents:
                    feed.add_subagent(name, frames)
                feed.end_subagents()
            finally:
                # A part that only repeats another session is no run.
                if feed.has_own_work if is_part else feed.has_work:
                    end = feed.finish(ending)
                imported.traces.update(feed.traces)
            if feed.has_work and (received := feed.received_session):
                remark = _RECEIVED_AND_IMPORTED if feed.has_own_work else _RECEIVED
                imported.was_received = True
                imported.remarks[remark.format(clean_label(received.session or ""))] = None
        if end is not None:
            self._record(feed.run, ending, end, imported)
            if feed.was_known and self._given.stated.keys() & _ON_SPANS:
                imported.remarks[_SPANS_STAY] = None
            if feed.was_known and self.records is None and self._given.stated.keys() - _ON_SPANS:
                imported.remarks[_NO_RECORD] = None

    def _record(self, run: StreamRun, ending: Ending, end: int, imported: Imported) -> None:
        """A longer copy is news, and so are other labels. Readers take a run's last record."""
        if self.records is None:
            return
        outcome, imported.records[run.run_id] = "failed", run.frames
        with _GUARD:
            earlier = self.records.get(run.run_id)
            relabelled = earlier is not None and earlier.differs_from(self._given.stated)
            if earlier and (earlier.frames > run.frames or (earlier.frames == run.frames and not relabelled)):
                outcome = "known"
                if relabelled:
                    imported.remarks[_FULLER_RECORD] = None
            else:
                record = run.record(ending, end, earlier.labels if earlier else None)
                outcome = "new" if self.records.add(run.run_id, run.frames, record) else "failed"
        self.counts[outcome] += 1
