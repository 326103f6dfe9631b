"""What is open and what has ended, for each run id: the state that stands in for a call stack."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from opentelemetry.context import Context

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import notice
from opentelemetry_prism.tracing import contexts
from opentelemetry_prism.tracing.events.fields import Event
from opentelemetry_prism.tracing.events.identity import Key, current_key
from opentelemetry_prism.tracing.iterations import Iteration
from opentelemetry_prism.tracing.scopes import Scope

MAX_OPEN_RUNS = 1024
MAX_OPEN_CHILDREN = 256
MAX_ENDED_RUNS = 1024
MAX_REMEMBERED = 32_768
# Unlike a decision, a skip or a block, these end something that took time.
_ENDS_OF_WORK = ("provider_turn_finished", "tool_execution_finished", "node_finished", "node_failed")

S = TypeVar("S", bound=Scope)
# A kind of child, then what identifies it in its run.
Child = tuple[Any, ...]


class Memory:
    """The newest things that must not happen twice."""

    def __init__(self) -> None:
        self._keys: OrderedDict[Hashable, None] = OrderedDict()

    def is_new(self, key: Hashable) -> bool:
        """True the first time only."""
        if key in self._keys:
            return False
        self._keys[key] = None
        if len(self._keys) > MAX_REMEMBERED:
            self._keys.popitem(last=False)
        return True


class Track:
    """One run of an agent or workflow. `scope` is its newest span, if its start was seen."""

    def __init__(self, run_id: str, memory: Memory) -> None:
        self.id = run_id
        self.memory = memory
        self.scope: Scope | None = None
        self.children: OrderedDict[Child, tuple[Scope, int]] = OrderedDict()
        self.started_at = self.latest = 0
        self.turn: int | None = None
        self.limit: tuple[str | None, float | None, float | None] | None = None
        self.closest: dict[str, float] = {}
        self.has_call_usage = False
        # Cached input that the runtime's totals leave out.
        self.uncounted_input = 0
        self.node_error: str | None = None
        # The latest iteration of each node that loops, and its index.
        self.iterations: dict[Scope, tuple[int | None, Iteration]] = {}
        self._resumptions = self._segment = 0
        self._has_timestamps = False

    @property
    def is_open(self) -> bool:
        return self.scope is not None and self.scope.is_open

    @property
    def has_resumed(self) -> bool:
        return self._resumptions > 0

    def is_new(self, *what: Hashable) -> bool:
        return self.memory.is_new((self.id, self._resumptions, *what))

    def time_of(self, event: Event) -> int:
        if event.timestamp is None:
            return self.now(event.arrived_at)
        self._has_timestamps = True
        self.latest = max(self.latest, event.timestamp)
        return event.timestamp

    def now(self, clock: int) -> int:
        """A run that brings its own times may be long past, so our clock says nothing about it."""
        if not self._has_timestamps:
            self.latest = max(self.latest, clock)
        return self.latest

    def may_start(self, event: Event) -> bool:
        """False for a repeated start, true for the first and for a resumption."""
        if self.scope is None or self.scope.is_open:
            return self.scope is None
        if event.timestamp is not None and self._has_timestamps and event.timestamp != self.latest:
            return event.timestamp > self.latest
        return self.scope.status == c.SUSPENDED

    def start(self, kind: str, scope: Scope, event: Event) -> None:
        if self.scope is not None:
            self.close_children(c.CANCELLED, self.latest)
            self._resumptions += 1
            self.limit, self.closest, self.node_error, self.uncounted_input = None, {}, None, 0
        self._has_timestamps = event.timestamp is not None
        self._segment = event.timestamp or self._resumptions
        self.scope, self.started_at = scope, self.time_of(event)
        self._start(scope, (kind,), self._stamped(event.context, event), self.started_at)
        _mark_if_untimed(scope, event)

    def open_child(self, child: Child, scope: Scope, event: Event) -> None:
        if self.is_new(*child):
            started_at = self.time_of(event)
            self._start(scope, child, self._context(event), started_at)
            _mark_if_untimed(scope, event)
            self.children[child] = (scope, started_at)
            if len(self.children) > MAX_OPEN_CHILDREN:
                notice(f"A run has over {MAX_OPEN_CHILDREN} unfinished steps; the oldest end as cancelled.")
                self.children.popitem(last=False)[1][0].cancel(self.latest)

    def take_child(
        self, child: Child, make: Callable[[], S], event: Event, duration: int | None = None
    ) -> tuple[S, int] | None:
        """The child that this event finishes, for the caller to end, and when. None for a repeat."""
        opened = self.children.pop(child, None)
        if opened is None and not self.is_new(*child):
            return None
        ended_at = self.time_of(event)
        if opened is None:
            earliest = 1 if event.timestamp else max(self.started_at, 1)
            opened = (make(), max(ended_at - (duration or 0), earliest))
            self._start(opened[0], child, self._context(event), opened[1])
            if event.type in _ENDS_OF_WORK:
                opened[0].set_attributes({c.UNTIMED: True})
        scope, started_at = opened
        if duration is not None:
            scope._buffered.pop(c.UNTIMED, None)
        if event.timestamp is None and duration is not None:
            # Events wait in queues, so the runtime's own measure is better than their arrival.
            ended_at = started_at + duration
            self.latest = max(self.latest, ended_at)
        return scope, ended_at  # type: ignore[return-value]  # A child's kind fixes its class.

    def end(self, status: str, error: str | None, ended_at: int) -> None:
        """As in the API, only a success leaves its children open."""
        if self.scope is not None and status not in (c.SUCCEEDED, c.FAILED):
            self.scope._decide(status)
        if status != c.SUCCEEDED:
            self.close_children(c.SUSPENDED if status == c.SUSPENDED else c.CANCELLED, ended_at)
        if self.scope is not None:
            self.scope.end(error, ended_at)

    def close_children(self, status: str, ended_at: int) -> None:
        while self.children:
            scope, _ = self.children.popitem()[1]
            scope._decide(status)
            scope.end(None, ended_at)

    def _context(self, event: Event) -> Context:
        context = self.scope.context if self.scope else None
        return self._stamped(event.context if context is None else context, event)

    def _stamped(self, context: Context, event: Event) -> Context:
        stamp = dict(contexts.stamp(context))
        if event.fields.text("runId"):
            stamp[c.RUN_ID] = self.id
        if session := event.fields.text("sessionId"):
            stamp[c.CONVERSATION_ID] = session
        return Context({**context, contexts.STAMP: stamp})

    def _start(self, scope: Scope, child: Child, parent: Context, started_at: int) -> None:
        token = current_key.set(Key(self.id, self._segment, child[0], child[1:]))
        try:
            scope.start(parent, started_at)
        finally:
            current_key.reset(token)


def _mark_if_untimed(scope: Scope, event: Event) -> None:
    if event.replayed and event.timestamp is None:
        scope.set_attributes({c.UNTIMED: True})


class Tracks:
    """Every run that is known, least recently heard from first. Workflows have ids of their own."""

    def __init__(self) -> None:
        self.memory = Memory()
        self.open: OrderedDict[tuple[str, str], Track] = OrderedDict()
        self.ended: OrderedDict[tuple[str, str], Track] = OrderedDict()

    def find(self, family: str, run_id: str) -> Track | None:
        return self.open.get((family, run_id)) or self.ended.get((family, run_id))

    def keep(self, family: str, track: Track, clock: int) -> None:
        key = (family, track.id)
        self.open.pop(key, None)
        self.ended.pop(key, None)
        (self.open if track.is_open or track.children else self.ended)[key] = track
        if len(self.open) > MAX_OPEN_RUNS:
            notice(f"Over {MAX_OPEN_RUNS} runs have no ending event; the quietest end as cancelled.")
            key, quietest = self.open.popitem(last=False)
            quietest.end(c.CANCELLED, None, quietest.now(clock))
            self.ended[key] = quietest
        if len(self.ended) > MAX_ENDED_RUNS:
            self.ended.popitem(last=False)

    def close(self, clock: int) -> None:
        # Inner runs first, so that each ends at its own last time.
        for track in sorted(self.open.values(), key=lambda track: -track.started_at):
            track.end(c.CANCELLED, None, track.now(clock))
        self.open.clear()
        self.ended.clear()
