"""Tool calls, and the guardrails that can refuse one."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument, is_a
from opentelemetry_prism.instrumentation.openai_agents.teams import Team, current_team
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step
from opentelemetry_prism.tracing import content
from opentelemetry_prism.tracing.guardrails import Guardrail
from opentelemetry_prism.tracing.scopes import Scope, current_scope
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.variables import ContextVar

_ACTIONS = {"allow": "allow", "reject_content": "block", "raise_exception": "tripwire"}
_Observer = Callable[[Any], object]

# The calls of one turn that have yet to begin.
_waiting: ContextVar[list[Any] | None] = ContextVar("prism_agents_waiting_tools", default=None)


class Within:
    """A step that is a `with` block and nothing more."""

    def __init__(self, block: Any, observe: _Observer = lambda _: None) -> None:
        self._block, self._observe = block, observe

    def __enter__(self) -> _Observer:
        self._block.__enter__()
        return self._observe

    def __exit__(self, *error: object) -> None:
        self._block.__exit__(*error)


def function_tool(_: Any, args: Arguments, kwargs: Keywords) -> Step:
    tool = _start(argument(args, kwargs, 0, "func_tool"), argument(args, kwargs, 1, "tool_call"))
    return Within(tool, partial(_read_result, tool))


def other_tool(_: Any, args: Arguments, kwargs: Keywords) -> Step:
    return Within(ToolCall(kwargs["tool_name"]))


def action(keyword: str, field: str, _: Any, args: Arguments, kwargs: Keywords) -> Step:
    return Within(ToolCall(getattr(kwargs[keyword], field).name))


def batch(_: Any, args: Arguments, kwargs: Keywords) -> Step:
    """Before 0.10.4 one call is a local function, which no patch can wrap. See `context_made`."""
    return _offering(list(kwargs["tool_runs"]))


def context_made(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Each call of a batch is a task that begins by making its context. The span ends with the task."""
    _follow_task(argument(args, kwargs, 1, "tool_call_id"))
    return wrapped(*args, **kwargs)


def handled_error(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A tool's exception is turned into text for the model, and this is the only sign of it."""
    _read_error(argument(args, kwargs, 0, "error"))
    return wrapped(*args, **kwargs)


def timed_out(wrapped: Callable[..., Any], error: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The library makes this exception for each time-out, also when it gives the model text instead."""
    _fail_current_tool(error)
    return wrapped(*args, **kwargs)


def action_failed(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A shell, patch, computer or custom tool's exception is being worded for the model."""
    _fail_current_tool(argument(args, kwargs, 0, "error"))
    return wrapped(*args, **kwargs)


def unknown_tools(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The model is told that it has no such tools. The library calls this in each turn, mostly with none."""
    if calls := kwargs.get("calls"):
        _record_unknown(calls)
    return wrapped(*args, **kwargs)


def guardrail(stage: str, instance: Any, args: Arguments, kwargs: Keywords) -> Step:
    team, parent = current_team.get(), current_scope()
    check = Guardrail(instance.get_name(), stage)
    # Output is checked by the Runner itself, after the last agent's turn.
    check.start(team.run if team and stage == "output" else None)
    if team and stage in ("input", "output"):
        team.checks.append(check)
    return Within(check, partial(_read_decision, check, team, parent))


def _start(function: Any, call: Any) -> ToolCall:
    tool = ToolCall(function.name, call.call_id).start()
    if content.enabled():
        tool.set_arguments(call.arguments)
        tool.set_description(function.description or None)
    return tool


@guarded("Reading an openai-agents tool error")
def _record_unknown(calls: list[Any]) -> None:
    """Their names are only the model's text, so are left out."""
    for missing in calls:
        tool = ToolCall(None, missing.tool_call.call_id).start()
        tool.set_arguments(missing.tool_call.arguments)
        tool.end(c.TOOL_NOT_FOUND)


@contextmanager
def _offering(runs: list[Any]) -> Iterator[_Observer]:
    outer = _waiting.get()
    _waiting.set(runs)
    try:
        yield lambda _: None
    finally:
        _waiting.set(outer)


@guarded("Starting an openai-agents tool call")
def _follow_task(call_id: str) -> None:
    runs = _waiting.get() or []
    index = next((index for index, run in enumerate(runs) if run.tool_call.call_id == call_id), None)
    if index is not None and (task := asyncio.current_task()):
        run = runs.pop(index)
        tool = _start(run.function_tool, run.tool_call)
        task.add_done_callback(partial(_end_with_task, tool))
        tool.activate().__enter__()  # The task's context ends with it.


@guarded("Ending an openai-agents tool call")
def _end_with_task(tool: ToolCall, task: "asyncio.Task[Any]") -> None:
    if task.cancelled():
        tool.cancel()
        return
    if task.exception() is None:
        _read_result(tool, task.result())
    tool.end(task.exception())


@guarded("Reading an openai-agents tool result")
def _read_result(tool: ToolCall, result: Any) -> None:
    if not is_a(result, "FunctionToolResult"):
        if content.enabled():
            tool.set_result(result)
    elif result.run_item.type == "tool_approval_item":
        tool.suspend()
    else:
        tool.block()


@guarded("Reading an openai-agents tool error")
def _read_error(error: Any) -> None:
    team = current_team.get()
    if error["message"] != "Tool not found":
        _fail_current_tool(c.TOOL_ERROR)
    elif team and getattr(team.config, "tool_not_found_behavior", None) != "return_error_to_model":
        # The run is about to fail, so `unknown_tools` will not see this call.
        ToolCall().start().end(c.TOOL_NOT_FOUND)


@guarded("Reading an openai-agents tool error")
def _fail_current_tool(error: BaseException | str) -> None:
    if isinstance(tool := current_scope(), ToolCall):
        tool.end(error)


@guarded("Reading an openai-agents guardrail")
def _read_decision(check: Guardrail, team: Team | None, parent: Scope | None, result: Any) -> None:
    if hasattr(result, "behavior"):
        decision = _ACTIONS[result.behavior["type"]]
    else:
        decision = "tripwire" if result.output.tripwire_triggered else "allow"
    check.decide(decision)
    if decision != "allow" and hasattr(result, "behavior") and isinstance(parent, ToolCall):
        parent.block()
    if decision == "tripwire" and team:
        team.tripped = True
