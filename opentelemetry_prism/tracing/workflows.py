"""A workflow, which is a kind of run, and its nodes."""

from typing import Any, overload

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.tracing import metrics, values
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.decorators import F
from opentelemetry_prism.tracing.iterations import STATUS, Iteration
from opentelemetry_prism.tracing.scopes import Attributes, Disabled, Scope, span_name

MAX_ITERATION_EVENTS = 128


class Workflow(Run):
    """`workflow_id` names the definition and `id` this run of it. `name` is that of the agent above."""

    workflow_id: str | None = None

    def __init__(
        self, id: str | None = None, attributes: Attributes | None = None, *, run_id: str | None = None
    ) -> None:
        super().__init__(id, attributes=attributes, run_id=run_id)

    def _for_call(self, function_name: str | None) -> "Workflow":
        given = self._arguments[0]
        return Workflow(function_name if given is None else given, self._given, run_id=self._given_id)

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        self.workflow_id = values.text(self._arguments[0])
        self.name = self.run.name if self.run else None
        self._take_id()
        return span_name(c.INVOKE_WORKFLOW, self.workflow_id), {
            c.OPERATION: c.INVOKE_WORKFLOW,
            c.WORKFLOW_NAME: self.workflow_id,
            c.WORKFLOW_ID: self.workflow_id,
        }

    def _conclude(self, ended_at: int) -> None:
        self._buffered[c.WORKFLOW_STATUS] = self.status
        super()._conclude(ended_at)

    def _measure(self, recorder: metrics.Recorder, seconds: float, source: metrics.Source) -> None:
        recorder.record(metrics.WORKFLOW_DURATION, seconds, (self.workflow_id, self.status), source)
        labels = (self.workflow_id, self.error_type)
        recorder.record(metrics.INVOKE_WORKFLOW_DURATION, seconds, labels, source)


class Node(Scope):
    _iterations = 0

    def __init__(
        self, id: str | None = None, kind: str | None = None, attributes: Attributes | None = None
    ) -> None:
        super().__init__(attributes)
        self._arguments = (id, kind)
        self._open_iterations: dict[Iteration, None] = {}

    def skip(self) -> None:
        """The node will end as not run."""
        self._decide(c.SKIPPED)

    def suspend(self) -> None:
        """The node will end as paused, which is no error."""
        self._decide(c.SUSPENDED)

    def iteration(self, index: int | None = None) -> Iteration:
        """One pass of a loop. All are counted, and the first 128 leave an event."""
        return Iteration(self, index)

    def hold(self, iteration: Iteration) -> None:
        """An iteration that is still open when the node ends will end with it."""
        if len(self._open_iterations) < MAX_ITERATION_EVENTS:
            self._open_iterations[iteration] = None

    def note(self, iteration: Iteration, attributes: Attributes, ended_at: int) -> None:
        self._open_iterations.pop(iteration, None)
        self._iterations += 1
        if self._iterations <= MAX_ITERATION_EVENTS:
            self._add_event(c.ITERATION_EVENT, attributes, ended_at)

    def _for_call(self, function_name: str | None) -> "Node":
        given, kind = self._arguments
        return Node(function_name if given is None else given, kind, self._given)

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        node_id = values.text(self._arguments[0])
        return span_name(c.NODE_SPAN, node_id), {
            c.NODE_ID: node_id,
            c.NODE_KIND: values.identifier(self._arguments[1]),
            c.WORKFLOW_ID: self.run.workflow_id if isinstance(self.run, Workflow) else None,
        }

    def _conclude(self, ended_at: int) -> None:
        cut_short = self.status if self.status in (c.FAILED, c.SUSPENDED) else c.CANCELLED
        for iteration in tuple(self._open_iterations):
            iteration.close(cut_short, self.error_type, ended_at)
        self._buffered[c.NODE_STATUS] = STATUS.get(self.status, self.status)
        if self._iterations:
            self._buffered[c.NODE_ITERATIONS] = self._iterations


class _DisabledWorkflow(Disabled, Workflow):
    pass


class _DisabledNode(Disabled, Node):
    pass


_DISABLED_WORKFLOW = _DisabledWorkflow()
_DISABLED_NODE = _DisabledNode()


@overload
def workflow(id: str | None = None, attributes: Attributes | None = None) -> Workflow: ...
@overload
def workflow(id: F) -> F: ...
def workflow(id: Any = None, attributes: Attributes | None = None) -> Any:
    """Traces one run of a workflow. `id` names its definition and is a metric label: keep its values few."""
    if isinstance(id, classmethod) or callable(id):
        return workflow(None, attributes)(id)
    return _DISABLED_WORKFLOW if settings.current().disabled else Workflow(id, attributes)


@overload
def node(id: str | None = None, kind: str | None = None, attributes: Attributes | None = None) -> Node: ...
@overload
def node(id: F) -> F: ...
def node(id: Any = None, kind: str | None = None, attributes: Attributes | None = None) -> Any:
    """Traces one step of a workflow. `kind` is one word, such as `agent`, `tool` or `loop`."""
    if isinstance(id, classmethod) or callable(id):
        return node(None, kind, attributes)(id)
    return _DISABLED_NODE if settings.current().disabled else Node(id, kind, attributes)
