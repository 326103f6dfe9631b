"""A session file's work as spans, each message only once, whichever file or import brought it first.

A stored span cannot change. When a message turns out to have fuller counts, they go on a span beneath it,
which readers take for a second view of the same call. A backend would add the two, so that one is not sent.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis.frames import Frame
from opentelemetry_prism.agent_clis.reader import SessionReader
from opentelemetry_prism.agent_clis.runs import Given, StreamRun
from opentelemetry_prism.agent_clis.work import Call, Ending, Tool, Work
from opentelemetry_prism.ingest import session_index, stream_spans
from opentelemetry_prism.ingest.importer import Importer
from opentelemetry_prism.ingest.session_index import ENDED, OPEN, Place, SessionIndex
from opentelemetry_prism.ingest.stream_spans import RunSpans
from opentelemetry_prism.ingest.stream_times import Times
from opentelemetry_prism.ingest.unfinished import Unfinished
from opentelemetry_prism.trajectories.format import known

# In `prism.usage.other_charges`, for a call whose output was counted before it ended.
_UNCOUNTED_OUTPUT = "uncounted_output"
# Past this, the row before a reply is not the request for it.
_LONGEST_CALL_NS = 3600 * 10**9
_MAX_WAITING = 10_000


class _Origin(NamedTuple):
    """The file that some work was read from. The lead's has no `subagent`. `launcher` is a tool call's id."""

    times: Times
    subagent: str = ""
    launcher: str | None = None


class SessionFeed:
    """`traces` are those that hold its work. A repeated message stays in the trace that had it first."""

    def __init__(
        self, run: StreamRun, importer: Importer, index: SessionIndex, resource: Resource, *, local: bool
    ) -> None:
        self.run = run
        self.traces: dict[str, None] = {}
        self.has_work = self.has_own_work = self.was_known = False
        self._importer, self._index, self._resource, self._local = importer, index, resource, local
        self._lead = _Origin(Times(run))
        # Some of its calls are stored under a session that its rows name, and not only copied to another.
        self._session_is_stored = False
        self._spans: RunSpans | None = None
        # A tool is looked for where its model call was found, and it may end before that call does.
        self._waiting: list[tuple[Tool, _Origin]] = []
        # What one file tells of another agent's work comes last, since that agent's file has fuller counts.
        self._second_hand: list[tuple[Call | Tool, _Origin]] = []

    @property
    def received_session(self) -> Place | None:
        """Set if the CLI's own spans stand for all the work in this file."""
        session = _reader(self.run).session
        return self._index.get(session_index.session_key(session)) if session else None

    def advance(self) -> None:
        if self.run.reader.done and self.run.has_ids:
            self._release(self.run, self._lead)

    def end_lead(self) -> None:
        self._release(self.run, self._lead, last=True)

    def add_subagent(self, name: str, frames: Iterable[Frame]) -> None:
        """After `end_lead`. One that no tool is known to have launched goes beneath the run."""
        lead = _reader(self.run)
        run = StreamRun(type(lead), Given(), recorded=False)
        _reader(run).launches = lead.launches
        tool_id = lead.launches.get(name.removeprefix("agent-"))
        origin = _Origin(Times(run), name, tool_id if self._held_tool(tool_id) else None)
        for frame in frames:
            run.read(frame)
            self._release(run, origin)
        run.reader.close()
        self._release(run, origin, last=True)

    def end_subagents(self) -> None:
        told, self._second_hand = self._second_hand, []
        self._add_work(told, last=True)

    def finish(self, ending: Ending) -> int:
        """Adds the run's own span, even to a full journal, which has its work. Returns when it ended."""
        interval = self._lead.times.of_run(ending)._replace(timed=False)
        if self._session_is_stored and not self.has_own_work:  # As when its spans were received.
            return interval.end
        root = self._placed().of_run(ending, interval)
        self.was_known = self._importer.has(root)
        with self._importer.room.waived(self.has_own_work):
            self._add(root)
        return interval.end

    def _placed(self) -> RunSpans:
        if self._spans is None:
            self._spans = RunSpans(self.run, self._resource)
            self.traces[self.run.trace_id] = None
        return self._spans

    def _release(self, run: StreamRun, origin: _Origin, *, last: bool = False) -> None:
        done, run.reader.done = run.reader.done, []
        if done:
            self.has_work = True
            origin.times.anchor(None)
        self._add_work([(work, origin) for work in done if work.parent is None], last=last)
        for work in done:
            if work.parent is not None:
                launcher = _reader(run).launchers.get(work.parent) or origin.launcher
                self._second_hand.append((work, origin._replace(launcher=launcher)))
        if len(self._second_hand) > _MAX_WAITING:
            self.end_subagents()

    def _add_work(self, done: list[tuple[Call | Tool, _Origin]], *, last: bool) -> None:
        calls = [(work, origin) for work, origin in done if isinstance(work, Call)]
        self._waiting += ((work, origin) for work, origin in done if isinstance(work, Tool))
        for call, origin in calls:
            self._add_call(call, origin)
        if calls or last or len(self._waiting) > _MAX_WAITING:
            tools, self._waiting = self._waiting, []
            for tool, origin in tools:
                self._add_tool(tool, origin)

    def _add_call(self, call: Call, origin: _Origin) -> None:
        span = self._placed().of_call(call := _as_recorded(call), origin.times.of_work(call))
        attributes = span.attributes or {}
        response_id, fullness = attributes.get(c.RESPONSE_ID), session_index.fullness(attributes)
        key = session_index.call_key(str(response_id)) if response_id else None
        if (held := (self._index.get(key) if key else None) or self._received(call)) is None:
            place = self._new_place(call, origin, fullness)
            self._add(_moved(span, place))
        elif fullness > held.fullness:
            fuller = f"{stream_spans.span_id(held.span, fullness):016x}"
            place = held._replace(span=fuller, parent=held.span, fullness=fullness)
            self._importer.add_local(_moved(span, place, recount=True))
        else:
            place = held
            self._importer.counts["known"] += 1
        self._note(key, place)
        reader = _reader(self.run)
        self._session_is_stored |= place.session in (self.run.session, reader.session, *reader.copied)

    def _add_tool(self, tool: Tool, origin: _Origin) -> None:
        if self._received(tool):
            self._importer.counts["known"] += 1
            return
        span = self._placed().of_tool(tool, interval := origin.times.of_work(tool))
        tool_id = stream_spans.name(tool.id)
        place = self._held_tool(tool_id) or self._new_place(tool, origin, OPEN)
        if place.fullness == ENDED:
            self._importer.counts["known"] += 1
        elif tool.status is None:
            self._importer.add(Unfinished(_moved(span, place), interval.end))
        else:
            self._add(_moved(span, place := place._replace(fullness=ENDED)))
        self._note(session_index.tool_key(place.trace, tool_id) if tool_id else None, place)

    def _received(self, work: Work) -> Place | None:
        """On an older Claude Code's spans, a call's id is its request's, and a tool has none."""
        key = work.request_id and session_index.call_key(work.request_id)
        return self._index.get(key) if key else self.received_session

    def _held_tool(self, tool_id: str | None) -> Place | None:
        keys = (session_index.tool_key(trace, tool_id) for trace in self.traces if tool_id)
        return next(filter(None, map(self._index.get, keys)), None)

    def _new_place(self, work: Work, origin: _Origin, fullness: int) -> Place:
        """A fork may share its first rows, and so its run, with the session that it left."""
        run, is_leads = self.run, not origin.subagent and work.parent is None
        turn = work.turn if isinstance(work, Call) and is_leads else None
        span = self._span_id(type(work), work.id or (origin.subagent, work.number))
        if launcher := self._held_tool(origin.launcher):
            return launcher._replace(span=span, parent=launcher.span, turn=turn, fullness=fullness)
        root = f"{self._placed().context().span_id:016x}"
        parent = self._span_id(Tool, origin.launcher) if origin.launcher else root
        return Place(run.trace_id, span, parent, run.run_id, stream_spans.name(run.session), turn, fullness)

    def _span_id(self, kind: type[Work], key: object) -> str:
        return f"{stream_spans.span_id(self.run.run_id, ascii((kind.__name__, key))):016x}"

    def _note(self, key: str | None, place: Place) -> None:
        self.traces[place.trace] = None
        self.has_own_work |= place.trace == self.run.trace_id
        if key:
            self._index.put(key, place)

    def _add(self, span: ReadableSpan) -> None:
        (self._importer.add_local if self._local else self._importer.add)(span)


def _reader(run: StreamRun) -> SessionReader:
    assert isinstance(run.reader, SessionReader)
    return run.reader


def _as_recorded(call: Call) -> Call:
    """A session has no closing total, so the lower bound is the best count that there will be."""
    began, ended = (moment.stamp if moment else None for moment in (call.start, call.end))
    if began and ended and not 0 <= ended - began <= _LONGEST_CALL_NS:
        call = replace(call, start=None)
    if call.least_output is None:
        return call
    others = call.details.get(c.OTHER_CHARGES)
    details = {c.OTHER_CHARGES: (*(others if isinstance(others, tuple) else ()), _UNCOUNTED_OUTPUT)}
    return replace(
        call, tokens=replace(call.tokens, output=call.least_output), details=call.details | details
    )


def _moved(span: ReadableSpan, place: Place, *, recount: bool = False) -> ReadableSpan:
    trace = int(place.trace, 16)
    stated = {c.RUN_ID: place.run_id, c.CONVERSATION_ID: place.session, c.TURN: place.turn}
    return ReadableSpan(
        span.name,
        stream_spans.context(trace, int(place.span, 16)),
        stream_spans.context(trace, int(place.parent, 16)) if place.parent else None,
        span.resource,
        known({**(span.attributes or {}), **stated, c.IMPORTED: recount or None}),
        kind=span.kind,
        status=span.status,
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
