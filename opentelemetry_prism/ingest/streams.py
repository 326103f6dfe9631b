"""An agent CLI's stream, into the journal as spans and into the trajectory file as a record."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from opentelemetry.sdk.resources import Resource

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis.backends import frames_in
from opentelemetry_prism.agent_clis.json_values import Located, Skip
from opentelemetry_prism.agent_clis.runs import Given, StreamRun
from opentelemetry_prism.agent_clis.work import LOST, Call, Ending, Tool
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.ingest.importer import Importer
from opentelemetry_prism.ingest.pipe import Pipe
from opentelemetry_prism.ingest.stream_records import StreamRecords
from opentelemetry_prism.ingest.stream_spans import RunSpans
from opentelemetry_prism.ingest.stream_times import Times
from opentelemetry_prism.ingest.unfinished import Unfinished
from opentelemetry_prism.settings import Settings

# Work is held while its run's ids or place in time are unknown.
_MAX_HELD = 10_000
_GUARD = Guard("Recording a trajectory")


class StreamImporter:
    """`counts` has the records that were `new`, `known` and `failed`."""

    def __init__(self, importer: Importer, config: Settings, given: Given) -> None:
        self.counts: Counter[str] = Counter()
        self._importer, self._given = importer, given
        self._records = StreamRecords(config.trajectory_path) if config.trajectory_path else None
        self._resource = Resource.create()

    def read(self, values: Iterable[Located], backend: str, skip: Skip, pipe: Pipe | None) -> None:
        """Raises NothingReadError if there is no frame of that backend."""
        _, frames = frames_in(values, backend, skip)
        feed = self._begin(backend)
        try:
            for _, frame in frames:
                if feed.run.reader.opens_another_run(frame):
                    ended, feed = feed, self._begin(backend)
                    self._end(ended)
                feed.run.read(frame, pipe.arrival if pipe else None)
                feed.advance()
        finally:
            self._end(feed)

    def _begin(self, backend: str) -> "_Feed":
        run = StreamRun(backend, self._given, recorded=self._records is not None)
        return _Feed(run, self._importer, self._resource)

    def _end(self, feed: "_Feed") -> None:
        run, ending = feed.run, feed.run.reader.close()
        end = feed.finish(ending)
        if self._records is not None:
            outcome = "failed"
            with _GUARD:
                if self._records.has(run.run_id, run.frames):
                    outcome = "known"
                elif self._records.add(run.run_id, run.frames, run.record(ending, end)):
                    outcome = "new"
            self.counts[outcome] += 1


class _Feed:
    """One run's spans, handed over as soon as they can be made."""

    def __init__(self, run: StreamRun, importer: Importer, resource: Resource) -> None:
        self.run = run
        self._importer, self._resource = importer, resource
        self._times = Times(run)
        self._spans: RunSpans | None = None
        # Its start is in the journal, which will end it as lost should this process die.
        self._announced = False

    def advance(self) -> None:
        live = self._times.live
        if self.run.has_ids and (live or self._spans or len(self.run.reader.done) >= _MAX_HELD):
            spans = self._placed()
            if live and not self._announced:
                self._announced = True
                self._importer.begin(spans.of_run(None, self._times.of_run(None)._replace(timed=True)))
            self._release(spans, None)

    def finish(self, ending: Ending) -> int:
        """Returns when the run ended."""
        spans = self._placed()
        self._release(spans, ending)
        interval = self._times.of_run(ending)
        if ending.status in (LOST, c.SUSPENDED):
            interval = interval._replace(timed=False)
        if ending.status == LOST and not self._is_over():
            self._importer.add(Unfinished(spans.of_run(None, interval), interval.end))
        else:
            self._importer.add(spans.of_run(ending, interval))
        return interval.end

    def _is_over(self) -> bool:
        """A file may yet grow, but a live pipe that has closed has no more to say."""
        return self._announced or self._times.live

    def _placed(self) -> RunSpans:
        if self._spans is None:
            self._spans = RunSpans(self.run, self._resource)
            self._times.anchor(self._importer.began.get(self._spans.trace_id))
        return self._spans

    def _release(self, spans: RunSpans, ending: Ending | None) -> None:
        done, self.run.reader.done = self.run.reader.done, []
        for work in done:
            interval = self._times.of_work(work)
            if isinstance(work, Call):
                self._importer.add(spans.of_call(work, interval))
            elif work.status is not None:
                self._importer.add(spans.of_tool(work, interval))
            elif ending and ending.status in (LOST, c.SUSPENDED) and not self._is_over():
                self._importer.add(Unfinished(spans.of_tool(work, interval), interval.end))
            else:
                self._importer.add(spans.of_tool(_never_ended(work, ending), interval))


def _never_ended(tool: Tool, ending: Ending | None) -> Tool:
    if ending is None or ending.status == LOST:
        return replace(tool, error_type=c.LOST)
    return replace(tool, status=c.CANCELLED)
