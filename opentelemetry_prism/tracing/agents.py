"""An agent's run: the span above its model calls and tools."""

import itertools
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, overload

from opentelemetry.context import Context
from opentelemetry.trace import format_trace_id

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import content, metrics, names, randomness, references, spending, values
from opentelemetry_prism.tracing.decorators import F
from opentelemetry_prism.tracing.scopes import Attributes, Disabled, Scope, span_name
from opentelemetry_prism.variables import ContextVar

MAX_OPEN_CHILDREN = 1024
# Together, the 128 events that the SDK keeps of a span.
MAX_TURN_EVENTS = 96
MAX_VERDICT_EVENTS = 32
_USAGE = (c.RUN_INPUT_TOKENS, c.RUN_OUTPUT_TOKENS, c.RUN_CACHE_READ_TOKENS, c.RUN_CACHE_WRITE_TOKENS)

# A retry runs in the task or thread of its first attempt, which tells parallel calls of one run apart.
_last_turn: ContextVar[tuple[str, int]] = ContextVar("prism_last_turn", default=("", 0))


class Run(Scope):
    id = ""
    name: str | None = None
    _deterministic = 0
    _verdicts = 0

    def __init__(
        self,
        name: str | None = None,
        label: str | None = None,
        group: str | None = None,
        attributes: Attributes | None = None,
        *,
        run_id: str | None = None,
    ) -> None:
        super().__init__(attributes)
        self._given_id = run_id
        self._arguments = (name, label, group)
        self._children: OrderedDict[Scope, None] = OrderedDict()
        self._turns = itertools.count(1)
        self._turn = 0

    @property
    def trace_id(self) -> str | None:
        """32 hexadecimal digits, or None when nothing is tracing."""
        trace_id = self.span.get_span_context().trace_id
        return format_trace_id(trace_id) if trace_id else None

    def set_input(self, value: object) -> None:
        self._publish(content.Kind.INPUT, value)

    def set_output(self, value: object) -> None:
        self._publish(content.Kind.OUTPUT, value)

    def suspend(self) -> None:
        """The run will end as paused, for an approval or an answer."""
        self._decide(c.SUSPENDED)

    def deny(self) -> None:
        """The run will end as refused."""
        self._decide(c.DENIED)

    @guarded("Recording a run's limit")
    def exhaust(
        self,
        name: str | None = None,
        used: float | None = None,
        limit: float | None = None,
        closest: Mapping[str, float] | None = None,
    ) -> None:
        """The run will end as stopped by a limit. `closest` has the used share of its other limits."""
        if self._decide(c.EXHAUSTED):
            self.set_attributes(spending.limit(name, used, limit, closest))

    @guarded("Recording usage")
    def set_usage(
        self,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
    ) -> None:
        """A runtime's own total for the run. It feeds no metric, since the model calls do."""
        given = (input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)
        self.set_attributes(dict(zip(_USAGE, map(values.count, given), strict=True)))

    @guarded("Recording a cost")
    def set_cost(self, amount: float | None, currency: str = "USD") -> None:
        """What the runtime says that the run cost. Readers add its sub-agents' costs."""
        self.set_attributes(spending.cost(amount, currency))

    @guarded("Recording a turn")
    def deterministic_turn(self, time: int | None = None, turn: int | None = None) -> None:
        """A turn answered without a model. `time` is in Unix nanoseconds, and `turn` a runtime's number."""
        if self.is_open:
            number = self._next_turn(values.count(turn))
            self._deterministic += 1
            if self._deterministic <= MAX_TURN_EVENTS:
                self._add_event(c.DETERMINISTIC_TURN_EVENT, {c.TURN: number}, time)

    def add_verdict(self, name: str, attributes: Attributes) -> bool:
        """Leaves a feedback or evaluation event. False if the run has ended, or has no room for it."""
        if not self.is_open or self._verdicts >= MAX_VERDICT_EVENTS:
            return False
        self._verdicts += 1
        self._add_event(name, attributes)
        return True

    def take_turn(self, *, retry: bool, given: int | None = None) -> int:
        """The number of a model call's turn."""
        if retry and self._turn and given is None:
            run_id, turn = _last_turn.get()
            return turn if run_id == self.id else self._turn
        turn = self._turn = next(self._turns) if given is None else self._next_turn(given)
        _last_turn.set((self.id, turn))
        return turn

    def adopt(self, child: Scope) -> None:
        """Past the cap the oldest child is forgotten, and stays open until it ends by itself."""
        if self.is_open:
            self._children[child] = None
            if len(self._children) > MAX_OPEN_CHILDREN:
                self._pop_child(newest=False)

    def release(self, child: Scope) -> None:
        run: Run | None = self
        while run is not None and not run.is_open:
            run = run.run
        if run is not None:
            run._children.pop(child, None)

    def _next_turn(self, given: int | None) -> int:
        turn = next(self._turns)
        if given is None:
            return turn
        self._turns = itertools.count(max(turn, given + 1))
        return given

    def _pop_child(self, *, newest: bool) -> Scope | None:
        try:
            return self._children.popitem(last=newest)[0]
        except KeyError:
            return None

    def _run_of_children(self) -> "Run":
        return self

    def _for_call(self, function_name: str | None) -> "Run":
        name, label, group = self._arguments
        return Run(function_name if name is None else name, label, group, self._given, run_id=self._given_id)

    def _take_arguments(self, arguments: dict[str, object]) -> None:
        self.set_input(next(iter(arguments.values())) if len(arguments) == 1 else arguments or None)

    def _take_result(self, result: object) -> None:
        self.set_output(result)

    def _start(self, context: Context | None, start_time: int | None) -> None:
        super()._start(context, start_time)
        references.remember(self, self._stamp)

    def _take_id(self) -> None:
        # Not `random`: the app may seed it, or depend on its sequence.
        self.id = values.text(self._given_id) or f"{randomness.draw(128):032x}"
        self._stamp = {**self._stamp, c.RUN_ID: self.id}

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        self.name, label, group = map(values.text, self._arguments)
        self._take_id()
        return span_name(c.INVOKE_AGENT, self.name), {
            c.OPERATION: c.INVOKE_AGENT,
            c.AGENT_NAME: self.name,
            c.AGENT_LABEL: label and names.for_span(label),
            c.AGENT_GROUP: group and names.for_span(group),
        }

    def _conclude(self, ended_at: int) -> None:
        references.note_ending(self)
        self._buffered[c.RUN_STATUS] = self.status
        if self._deterministic:
            self._buffered[c.DETERMINISTIC_TURNS] = self._deterministic
        while self._children and (child := self._pop_child(newest=True)):
            if self.status != c.SUCCEEDED:
                child._decide(c.SUSPENDED if self.status == c.SUSPENDED else c.CANCELLED)
                child.end(None, ended_at)
            elif self.run is not None and child.is_open:
                # A returned stream may outlive a success, but not the failure of the run above.
                self.run.adopt(child)
        if self.run is not None and not self.run.is_open:
            self.run = None  # Runs that each start the next must not keep all the earlier ones alive.

    def _measure(self, recorder: metrics.Recorder, seconds: float, source: metrics.Source) -> None:
        labels = (c.INVOKE_AGENT, self.name, self.error_type)
        recorder.record(metrics.AGENT_DURATION, seconds, labels, source)


class _DisabledRun(Disabled, Run):
    pass


_DISABLED = _DisabledRun()


@overload
def agent(
    name: str | None = None,
    label: str | None = None,
    group: str | None = None,
    attributes: Attributes | None = None,
) -> Run: ...
@overload
def agent(name: F) -> F: ...
def agent(
    name: Any = None, label: str | None = None, group: str | None = None, attributes: Attributes | None = None
) -> Any:
    """Traces one run of an agent, as a `with` block or a decorator.

    `name` is a metric label, so keep its values few. `label` and `group` are names that people choose:
    they leave the host only as a hash, unless OTEL_PRISM_EXPORT_NAMES is set.
    """
    if isinstance(name, classmethod) or callable(name):
        return agent(None, label, group, attributes)(name)
    return _DISABLED if settings.current().disabled else Run(name, label, group, attributes)
