"""Workflows and their steps, and agents, which are workflows whose steps get no span, with their tools."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import is_a
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.llama_index.dispatcher import Entry, Opener
from opentelemetry_prism.instrumentation.patches import Step, around
from opentelemetry_prism.instrumentation.tool_requests import ToolRequest, ToolRun
from opentelemetry_prism.instrumentation.unfinished import cancel_at_exit
from opentelemetry_prism.tracing import content, contexts, outcomes
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.scopes import Scope, current_scope
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.tracing.workflows import Node, Workflow

_STEP_TAG = "llamaindex.step.input_event"
# Raised to leave a step that waits for an event. The step runs again when that has come.
outcomes.register_pauses("workflows.runtime.types.results.WaitingForEvent")


class RunCall(Call[Run]):
    """`start_event` may also be the keywords that the library will make one from."""

    def __init__(self, scope: Run, start_event: Any) -> None:
        super().__init__(scope)
        self.is_agent = not isinstance(scope, Workflow)
        self._start_event = start_event

    def begin(self) -> None:
        cancel_at_exit(self.scope)
        event = self._start_event
        if content.enabled() and event is not None:
            fields = {**getattr(event, "__dict__", {}), **dict(event.items())}
            given: Any = event.get("user_msg") if self.is_agent else fields
            self.scope.set_input(given.content if is_a(given, "ChatMessage") else given)

    def observe(self, result: Any) -> None:
        if content.enabled():
            output = result.result if is_a(result, "StopEvent") and result.result is not None else result
            self.scope.set_output(output.response.content if is_a(output, "AgentOutput") else output)

    def finish(self, error: BaseException | None) -> None:
        # The library has no type for this error.
        if self.is_agent and is_a(error, "WorkflowRuntimeError") and str(error).startswith("Max iterations"):
            self.scope.exhaust("max_iterations")


class _StepNode(Node):
    """Tells a step from a `prism.node` inside it."""


class _ToolRequest(ToolRequest):
    """The step in which an agent runs a tool."""

    def read(self, result: Any) -> None:
        if (output := getattr(result, "tool_output", None)) is not None:
            # Of the library's own errors, only that for a tool it lacks has no raw output.
            self.is_known = not output.is_error or output.raw_output is not None
            self.answer(output.content if content.enabled() else None, is_error=output.is_error)


class _Tool(Call[ToolRun]):
    def __init__(self, name: str | None, entry: Entry) -> None:
        call_id = entry.parent.call_id if isinstance(entry.parent, _ToolRequest) else None
        super().__init__(ToolRun(name, call_id))
        self._tool, self._arguments = entry.instance, entry.arguments

    def begin(self) -> None:
        if content.enabled():
            self.scope.set_description(self._tool.metadata.description or None)
            given = dict(self._arguments)
            given |= given.pop("kwargs", {})
            self.scope.set_arguments({key: item for key, item in given.items() if not is_a(item, "Context")})

    def observe(self, result: Any) -> None:
        if content.enabled():
            self.scope.set_result(getattr(result, "content", result))
        if getattr(result, "is_error", False):
            self.scope.end(c.TOOL_ERROR)


def run_of(flow: Any, start_event: Any) -> RunCall:
    if is_a(flow, "BaseWorkflowAgent"):
        return RunCall(Run(flow.name), start_event)
    # The public `workflow_name` defaults to a path with the module in it.
    name = getattr(flow, "_workflow_name", None)
    if is_a(flow, "AgentWorkflow"):
        name = name or (flow.root_agent if len(flow.agents) == 1 else type(flow).__name__)
        return RunCall(Run(name), start_event)
    return RunCall(Workflow(name or type(flow).__name__), start_event)


def step_of(run: Scope, entry: Entry) -> Step | None:
    if isinstance(run, Workflow):
        return Call(_StepNode(entry.method))
    event = next((given for given in entry.arguments.values() if is_a(given, "ToolCall")), None)
    return None if event is None else _ToolRequest(event.tool_name, event.tool_id, event.tool_kwargs)


def open_announced(entry: Entry) -> Step | None:
    """The runtime announces a run from the task that drives it, so its steps inherit its span."""
    if "init_state" in entry.arguments and is_a(entry.instance, "Workflow"):
        return run_of(entry.instance, entry.arguments.get("start_event"))
    if isinstance(entry.parent, RunCall) and _STEP_TAG in entry.tags:
        return step_of(entry.parent.scope, entry)
    return None


def _open_tool(entry: Entry) -> Step | None:
    if not is_a(entry.instance, "BaseTool"):
        return None
    name, above = entry.instance.metadata.name, current_scope()
    # A tool's entry points and adapters call one another.
    return None if isinstance(above, ToolCall) and above.name == name else _Tool(name, entry)


@guarded("Suspending a LlamaIndex step")
def _suspend_step() -> None:
    for block in contexts.open_blocks():
        scope = block.entered_context().get(contexts.SCOPE)
        if isinstance(scope, _StepNode):
            scope.suspend()
        if isinstance(scope, _StepNode | ToolRun):
            return


@contextmanager
def _waiting(*_: object) -> Iterator[Callable[[Any], object]]:
    """The dispatcher reports a step that was left to wait as one that returned."""
    try:
        yield lambda _: None
    except Exception as error:
        if outcomes.classify(error)[0] == c.SUSPENDED:
            _suspend_step()
        raise


OPENERS: dict[str, Opener] = {"call": _open_tool, "acall": _open_tool, "__call__": _open_tool}

_, _WAIT = around("llama_index.core.workflow", "Context.wait_for_event", "Context.wait_for_event", _waiting)

FEATURES = (Feature("the pause of a step that waits for an event", [_WAIT]),)
