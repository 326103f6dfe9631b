"""Patches on the run loop. The library's trace processors get nothing once its tracing is disabled.

The loop is in `AgentRunner` and `_run_impl` before 0.8, and in `run_internal` from then on.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from opentelemetry.context import get_current

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.openai_agents import models, prompts, tools, workflow_names
from opentelemetry_prism.instrumentation.openai_agents.teams import Team, current_team
from opentelemetry_prism.instrumentation.patches import (
    Arguments,
    Keywords,
    Patch,
    Step,
    StepOpener,
    around,
    for_content,
)

_RUN = "agents.run"
_IMPL = "agents._run_impl"
_LOOP = "agents.run_internal.run_loop"
_TOOLS = "agents.run_internal.tool_execution"
_RESOLUTION = "agents.run_internal.turn_resolution"
_ACTIONS = "agents.run_internal.tool_actions"


def _feature(
    records: str | None, *ways: Sequence[Patch], only_if: str = "agents:OpenAIResponsesModel"
) -> Feature:
    """Many an app has an `agents` package of its own, and none of its modules may be imported by us."""
    return Feature(records, *ways, only_if=only_if)


def _awaiting(module: str, name: str, opener: StepOpener) -> Patch:
    return around(module, name, name, opener)[1]


def _run(_: Any, args: Arguments, kwargs: Keywords) -> Step:
    given = dict(zip(("starting_agent", "input"), args, strict=False)) | kwargs
    prompt = given.get("input", given.get("starting_input"))
    # A resumed run goes on with the agent that was interrupted.
    resumed = getattr(given.get("run_state") or prompt, "_current_agent", None)
    return Team(resumed or given["starting_agent"], prompt, given)


def _agent(args: Arguments, kwargs: Keywords) -> Any:
    """From 0.14 a turn's agent comes inside its bindings."""
    given = args[1] if len(args) > 1 else kwargs.get("bindings") or kwargs.get("agent")
    return getattr(given, "public_agent", given)


def _turn(_: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    team = current_team.get()
    return team and tools.Within(team.turn_of(_agent(args, kwargs)).activate())


def _turns(module: str, name: str) -> Patch:
    """Most turns are the first agent's, whose run is current already. They need no coroutine of ours."""
    traced = _awaiting(module, name, _turn).wrapper

    def call(wrapped: Callable[..., Any], instance: Any, args: Arguments, kwargs: Keywords) -> Any:
        team = current_team.get()
        if team and team.context is get_current() and team.agent is _agent(args, kwargs):
            return wrapped(*args, **kwargs)
        return traced(wrapped, instance, args, kwargs)

    return Patch(module, name, call)


def _actions(module: str) -> list[Patch]:
    return [
        _awaiting(module, "ComputerAction.execute", partial(tools.action, "action", "computer_tool")),
        _awaiting(module, "ShellAction.execute", partial(tools.action, "call", "shell_tool")),
        _awaiting(module, "ApplyPatchAction.execute", partial(tools.action, "call", "apply_patch_tool")),
    ]


def _guardrails(module: str, **stages: str) -> list[Patch]:
    return [
        _awaiting(module, f"{kind}.run", partial(tools.guardrail, stage)) for stage, kind in stages.items()
    ]


_TOOL_CONTEXT = Patch("agents.tool_context", "ToolContext.from_agent_context", tools.context_made)

FEATURES = (
    _feature("agent runs", [_awaiting(_RUN, "AgentRunner.run", _run)]),
    _feature(
        "streamed runs",
        [_awaiting(_RUN, "start_streaming", _run)],
        [_awaiting(_RUN, "AgentRunner._start_streaming", _run)],
    ),
    _feature(
        "hand-offs",
        [_turns(_RUN, "run_single_turn"), _turns(_LOOP, "run_single_turn_streamed")],
        [_turns(_RUN, "AgentRunner._run_single_turn"), _turns(_RUN, "AgentRunner._run_single_turn_streamed")],
    ),
    _feature(
        "calls of models whose client is not traced",
        [
            Patch(_LOOP, "get_model", models.note_model),
            Patch(_LOOP, "get_response_with_retry", models.each_response),
            Patch(_LOOP, "stream_response_with_retry", models.each_stream),
        ],
        [Patch(_LOOP, "get_model", models.trace_model)],
        [Patch(_RUN, "AgentRunner._get_model", models.trace_model)],
    ),
    _feature(
        "function tool calls",
        [_awaiting(_TOOLS, "_FunctionToolBatchExecutor._run_single_tool", tools.function_tool)],
        [
            _awaiting(_TOOLS, "execute_function_tool_calls", tools.batch),
            _awaiting("agents.run_internal.tool_planning", "execute_function_tool_calls", tools.batch),
            _TOOL_CONTEXT,
        ],
        [_awaiting(_IMPL, "RunImpl.execute_function_tool_calls", tools.batch), _TOOL_CONTEXT],
    ),
    _feature(
        "computer, shell and patch tool calls",
        [_awaiting(_ACTIONS, "with_tool_function_span", tools.other_tool)],
        _actions(_ACTIONS),
        _actions(_IMPL),
        _actions(_IMPL)[:1],  # The first releases have only the computer.
    ),
    _feature(
        "tool errors that the model is told of",
        [Patch("agents.util._error_tracing", "attach_error_to_current_span", tools.handled_error)],
    ),
    _feature(
        "tool time-outs",
        [Patch("agents.exceptions", "ToolTimeoutError.__init__", tools.timed_out)],
        only_if="agents:ToolTimeoutError",
    ),
    _feature(
        None,
        [Patch(_ACTIONS, "format_shell_error", tools.action_failed)],
        [Patch(_IMPL, "_format_shell_error", tools.action_failed)],
    ),
    _feature(None, [Patch(_RESOLUTION, "_build_tool_not_found_output_items", tools.unknown_tools)]),
    _feature(
        "workflow names",
        [Patch("agents.tracing.provider", "DefaultTraceProvider.create_trace", workflow_names.trace_made)],
    ),
    *(
        _feature(None, for_content(_awaiting(module, name, partial(prompts.gather, parameter))))
        for module, name, parameter in (
            (_LOOP, "maybe_filter_model_input", "input"),
            (_LOOP, "get_handoffs", "handoffs"),
            (_LOOP, "get_all_tools", "tools"),
            (_RUN, "get_all_tools", "tools"),
        )
    ),
    _feature(None, for_content(Patch(_LOOP, "maybe_reset_tool_choice", prompts.gather_settings))),
    _feature("guardrails", _guardrails("agents.guardrail", input="InputGuardrail", output="OutputGuardrail")),
    _feature(
        "tool guardrails",
        _guardrails(
            "agents.tool_guardrails", tool_input="ToolInputGuardrail", tool_output="ToolOutputGuardrail"
        ),
        only_if="agents:ToolInputGuardrail",
    ),
)
