"""Patches on the run loop. The library's trace processors get nothing once its tracing is disabled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from agents.tool import FunctionToolResult

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.openai_agents.models import traced_response, traced_stream
from opentelemetry_prism.instrumentation.openai_agents.teams import Team, current_team
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step, StepOpener, around
from opentelemetry_prism.tracing.guardrails import Guardrail
from opentelemetry_prism.tracing.scopes import Scope, current_scope
from opentelemetry_prism.tracing.tools import ToolCall

_LOOP = "agents.run_internal.run_loop"
_ACTIONS = {"allow": "allow", "reject_content": "block", "raise_exception": "tripwire"}
_Observer = Callable[[Any], object]


def _awaiting(module: str, name: str, opener: StepOpener) -> Patch:
    return around(module, name, name, opener)[1]


def _run(_: Any, args: Arguments, kwargs: Keywords) -> Step:
    given = dict(zip(("starting_agent", "input"), args, strict=False)) | kwargs
    prompt = given.get("input", given.get("starting_input"))
    # A resumed run goes on with the agent that was interrupted.
    resumed = getattr(given.get("run_state") or prompt, "_current_agent", None)
    return Team(resumed or given["starting_agent"], prompt, given)


def _turn(_: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    team = current_team.get()
    bindings = args[1] if len(args) > 1 else kwargs["bindings"]
    return team and _within(team.turn_of(bindings.public_agent).activate(), lambda _: None)


def _function_tool(_: Any, args: Arguments, kwargs: Keywords) -> Step:
    call = kwargs["tool_call"]
    tool = ToolCall(kwargs["func_tool"].name, call.call_id).start()
    tool.set_arguments(call.arguments)
    return _within(tool, partial(_read_tool_result, tool))


def _other_tool(_: Any, args: Arguments, kwargs: Keywords) -> Step:
    return _within(ToolCall(kwargs["tool_name"]), lambda _: None)


def _guardrail(stage: str, instance: Any, args: Arguments, kwargs: Keywords) -> Step:
    team, parent = current_team.get(), current_scope()
    check = Guardrail(instance.get_name(), stage)
    # Output is checked by the Runner itself, after the last agent's turn.
    check.start(team.run if team and stage == "output" else None)
    return _within(check, partial(_read_decision, check, team, parent))


@contextmanager
def _within(block: Any, observe: _Observer) -> Iterator[_Observer]:
    with block:
        yield observe


@guarded("Reading an openai-agents tool result")
def _read_tool_result(tool: ToolCall, result: Any) -> None:
    if not isinstance(result, FunctionToolResult):
        tool.set_result(result)
    elif result.run_item.type == "tool_approval_item":
        tool.suspend()
    else:
        tool.block()


@guarded("Reading an openai-agents guardrail")
def _read_decision(check: Guardrail, team: Team | None, parent: Scope | None, result: Any) -> None:
    if hasattr(result, "behavior"):
        action = _ACTIONS[result.behavior["type"]]
    else:
        action = "tripwire" if result.output.tripwire_triggered else "allow"
    check.decide(action)
    if action != "allow" and hasattr(result, "behavior") and isinstance(parent, ToolCall):
        parent.block()
    if action == "tripwire" and team:
        team.tripped = True


def _handled_error(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A tool's exception is turned into text for the model, and this is the only sign of it."""
    _fail_current_tool()
    return wrapped(*args, **kwargs)


@guarded("Reading an openai-agents tool error")
def _fail_current_tool() -> None:
    if isinstance(tool := current_scope(), ToolCall):
        tool.end(c.TOOL_ERROR)


def _model(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    model = wrapped(*args, **kwargs)
    if team := current_team.get():
        team.model = model
    return model


def _attempts(name: str, keyword: str, traced: Callable[..., Any]) -> Patch:
    def call(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
        if keyword in kwargs:
            kwargs = kwargs | {keyword: partial(traced, kwargs[keyword])}
        return wrapped(*args, **kwargs)

    return Patch(_LOOP, name, call)


PATCHES = (
    _awaiting("agents.run", "AgentRunner.run", _run),
    _awaiting("agents.run", "start_streaming", _run),
    _awaiting("agents.run", "run_single_turn", _turn),
    _awaiting(_LOOP, "run_single_turn_streamed", _turn),
    Patch(_LOOP, "get_model", _model),
    _attempts("get_response_with_retry", "get_response", traced_response),
    _attempts("stream_response_with_retry", "get_stream", traced_stream),
    _awaiting(
        "agents.run_internal.tool_execution", "_FunctionToolBatchExecutor._run_single_tool", _function_tool
    ),
    _awaiting("agents.run_internal.tool_actions", "with_tool_function_span", _other_tool),
    Patch("agents.util._error_tracing", "attach_error_to_current_span", _handled_error),
    _awaiting("agents.guardrail", "InputGuardrail.run", partial(_guardrail, "input")),
    _awaiting("agents.guardrail", "OutputGuardrail.run", partial(_guardrail, "output")),
    _awaiting("agents.tool_guardrails", "ToolInputGuardrail.run", partial(_guardrail, "tool_input")),
    _awaiting("agents.tool_guardrails", "ToolOutputGuardrail.run", partial(_guardrail, "tool_output")),
)
FEATURES = (Feature("its calls", PATCHES),)
