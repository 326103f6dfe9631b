"""`EventAdapter`: takes events from any thread, and applies them one at a time.

An importer of event logs has two private seams.

Time. `EventAdapter(_clock=f)`, where `f()` returns Unix nanoseconds above zero. An event's time is its own
`timestamp`, or its envelope's. One that has none takes the latest time of its run if that run has
timestamps, and the clock otherwise. Pass a clock that stands still: time then moves only by the `latencyMs`
and `durationMs` that events report. Steps are laid end to end from the clock's time, and a run lasts as long
as its reported steps, and a span with no duration of its own is marked `prism.untimed`. `detach()` ends a run
at that same latest time.

Ids. While a span starts, `identity.current_key.get()` is its `identity.Key(run_id, segment, kind, detail)`,
and None at other times. An `IdGenerator` takes a trace id from `key.run_id` and a span id from `repr(key)`.
No key depends on how runs interleave. Spans start in the calling thread if only one calls `handle`.
"""

import os
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar, overload

from opentelemetry_prism import settings
from opentelemetry_prism.backports import Self
from opentelemetry_prism.guard import Guard, guarded, notice
from opentelemetry_prism.tracing import contexts
from opentelemetry_prism.tracing.events import runs, steps, workflows
from opentelemetry_prism.tracing.events.fields import Event, unwrap
from opentelemetry_prism.tracing.events.tracks import Track, Tracks
from opentelemetry_prism.work_queue import WorkQueue

E = TypeVar("E")

_HANDLERS = {**runs.HANDLERS, **steps.HANDLERS, **workflows.HANDLERS}
_APPLYING = Guard("Tracing an event")
_MAX_WAITING = 10_000
_PATIENCE_SECONDS = 0.25


class EventAdapter:
    """Turns `AgentEvent` and `WorkflowEvent` mappings into the spans and metrics of the tracing API."""

    def __init__(self, *, _clock: Callable[[], int] = time.time_ns) -> None:
        self._clock = _clock
        self._detached = False
        self._reset()

    @guarded("Reading an event")
    def handle(self, event: object) -> None:
        """Never raises. What is not a known event is ignored."""
        if self._detached or settings.current().disabled:
            return
        if known := unwrap(event, _HANDLERS, contexts.current(), self._clock()):
            if self._clock is not time.time_ns:
                known = replace(known, replayed=True)
            self._leave_parent()
            if len(self._work.waiting) < _MAX_WAITING:
                self._work.do(known)
            else:
                notice("Events are being dropped, because a span processor or callback does not return.")

    @overload
    def attach(self, events: AsyncIterable[E]) -> AsyncIterator[E]: ...
    @overload
    def attach(self, events: Iterable[E]) -> Iterator[E]: ...
    def attach(self, events: AsyncIterable[E] | Iterable[E]) -> AsyncIterator[E] | Iterator[E]:
        """The same events, each handled as you iterate. After `detach()` they pass untraced."""
        return self._pass_async(events) if isinstance(events, AsyncIterable) else self._pass(events)

    @guarded("Detaching from events")
    def detach(self) -> None:
        """Ends what is still open as cancelled, and ignores all later events."""
        self._detached = True
        self._leave_parent()
        self._work.do(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.detach()

    def _pass(self, events: Iterable[E]) -> Iterator[E]:
        for event in events:
            self.handle(event)
            yield event

    async def _pass_async(self, events: AsyncIterable[E]) -> AsyncIterator[E]:
        async for event in events:
            self.handle(event)
            yield event

    def _reset(self) -> None:
        self._work: WorkQueue[Event | None] = WorkQueue(self._do, _PATIENCE_SECONDS)
        self._tracks = Tracks()
        self._pid = os.getpid()

    def _leave_parent(self) -> None:
        """After a fork, the open spans are the parent's to end."""
        if self._pid != os.getpid():
            self._reset()

    def _do(self, event: Event | None) -> None:
        with _APPLYING:
            if event is not None:
                self._apply(event)
            if self._detached and not self._work.waiting:
                tracks, self._tracks = self._tracks, Tracks()
                tracks.close(self._clock())

    def _apply(self, event: Event) -> None:
        tracks = self._tracks
        # A supervisor's events name no run.
        run_id = event.fields.text("runId") or event.fields.text("delegationId")
        if run_id is None or (event.record_id and not tracks.memory.is_new((run_id, event.record_id))):
            return
        if event.node is not None:
            workflow_run, node_id = event.node
            if context := workflows.node_context(tracks.find("workflow", workflow_run or ""), node_id):
                event = replace(event, context=context)
        family = "workflow" if event.type in workflows.HANDLERS else "agent"
        track = tracks.find(family, run_id) or Track(run_id, tracks.memory)
        try:
            _HANDLERS[event.type](track, event)
        finally:
            tracks.keep(family, track, event.arrived_at)
