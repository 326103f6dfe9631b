"""Runs and tool calls on releases without the `Instrumentation` capability."""

import copy
import functools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from opentelemetry.trace import NoOpTracer

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument, is_a
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.instrumentation.pydantic_ai.steps import (
    READING,
    RunStep,
    ToolStep,
    read_streamed_end,
    traced,
)


class _AppSpansOnly:
    """Drops pydantic-ai's own spans. The app's tools share this tracer, as `RunContext.tracer`."""

    def __init__(self, tracer: Any) -> None:
        self._tracer = tracer

    def start_span(self, *args: Any, **kwargs: Any) -> Any:
        return self._choose(kwargs).start_span(*args, **kwargs)

    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Any:
        return self._choose(kwargs).start_as_current_span(*args, **kwargs)

    def _choose(self, kwargs: Keywords) -> Any:
        return NoOpTracer() if "logfire.msg" in (kwargs.get("attributes") or ()) else self._tracer


def _get_model(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    model = wrapped(*args, **kwargs)
    return _without_own_spans(model) or model


@guarded("Tracing pydantic-ai")
def _without_own_spans(model: Any) -> Any:
    """A run takes its tracer from an instrumented model. The app's model and settings stay as they are."""
    if not is_a(model, "InstrumentedModel"):
        return None
    settings = copy.copy(model.instrumentation_settings)
    settings.tracer = _AppSpansOnly(settings.tracer)
    twin = object.__new__(type(model))  # `copy` recurses without end in a wrapper model's `__getattr__`.
    vars(twin).update(vars(model), instrumentation_settings=settings)
    return twin


def _iter(wrapped: Callable[..., Any], agent: Any, args: Arguments, kwargs: Keywords) -> Any:
    return _traced_run(wrapped(*args, **kwargs), agent, argument(args, kwargs, 0, "user_prompt"))


@asynccontextmanager
async def _traced_run(manager: Any, agent: Any, prompt: object) -> AsyncIterator[Any]:
    step = None
    with READING:
        step = RunStep(agent.name, prompt)
    if step is None:
        async with manager as run:
            yield run
        return
    with step.scope:
        with READING:
            step.began()
        try:
            async with manager as run:
                yield run
        except BaseException as error:
            with READING:
                step.raised(error)
            raise
        with READING:
            _conclude(step, run)


def _conclude(step: RunStep, run: Any) -> None:
    if run.result is not None:
        step.returned(run.result)
    elif not getattr(run.next_node, "_did_stream", False):
        step.scope.cancel()
    else:
        # `run_stream` leaves the run without a result, at the response that it streamed.
        history, tools = run.ctx.state.message_history, run.ctx.deps.tool_manager
        response = next(sent for sent in reversed(history) if sent.kind == "response")
        read_streamed_end(step.scope, response, tools.get_tool_def)


async def _call_tool(wrapped: Callable[..., Any], manager: Any, args: Arguments, kwargs: Keywords) -> Any:
    step, proceed = None, functools.partial(wrapped, *args, **kwargs)
    with READING:
        call: Any = getattr(args[0], "call", args[0])  # Later releases wrap it in its validation.
        step = ToolStep(call, call.args, manager.get_tool_def(call.tool_name))
    return await (proceed() if step is None else traced(step, proceed))


RUNS = (
    Patch("pydantic_ai.agent", "Agent.iter", _iter),
    Patch("pydantic_ai.agent", "Agent._get_model", _get_model),
)
# The method that makes pydantic-ai's own tool span, newest first.
TOOLS = [
    [Patch(f"pydantic_ai.{module}", f"ToolManager.{method}", _call_tool)]
    for module, method in (
        ("tool_manager", "_execute_function_tool_call"),
        ("_tool_manager", "_execute_function_tool_call"),
        ("_tool_manager", "_call_function_tool"),
        ("_tool_manager", "_call_tool_traced"),
    )
]
