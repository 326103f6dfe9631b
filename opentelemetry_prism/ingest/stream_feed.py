"""A stream's work as spans."""

from dataclasses import replace

from opentelemetry.sdk.resources import Resource

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis.runs import StreamRun
from opentelemetry_prism.agent_clis.work import LOST, Call, Ending, Tool
from opentelemetry_prism.ingest.importer import Importer
from opentelemetry_prism.ingest.stream_spans import RunSpans
from opentelemetry_prism.ingest.stream_times import Times
from opentelemetry_prism.ingest.unfinished import Unfinished

# Work is held while its run's ids or place in time are unknown.
_MAX_HELD = 10_000


class StreamFeed:
    """One run's spans, handed over as soon as they can be made."""

    def __init__(self, run: StreamRun, importer: Importer, resource: Resource) -> None:
        self.run = run
        self._importer, self._resource = importer, resource
        self._times = Times(run)
        self._spans: RunSpans | None = None
        # Its start is in the journal, which will end it as lost should this process die.
        self._announced = False
        self.was_known = False

    def advance(self) -> None:
        live = self._times.live
        if self.run.has_ids and (live or self._spans or len(self.run.reader.done) >= _MAX_HELD):
            spans = self._placed()
            if live and not self._announced:
                self._announced = True
                self._importer.begin(spans.of_run(None, self._times.of_run(None)._replace(timed=True)))
            with self._importer.room.waived(live):  # A live run cannot be read again.
                self._release(spans, None)

    def finish(self, ending: Ending) -> int:
        """Returns when the run ended."""
        with self._importer.room.waived(self._is_over()):
            return self._finish(self._placed(), ending)

    def _finish(self, spans: RunSpans, ending: Ending) -> int:
        self._release(spans, ending)
        interval = self._times.of_run(ending)
        self.was_known = self._importer.has(spans.of_run(ending, interval))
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
