"""Replaces the hooks of the `Instrumentation` capability, which every run gets."""

import functools
import time
from collections.abc import Callable
from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.trace import NoOpTracerProvider

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.instrumentation.pydantic_ai.steps import (
    READING,
    RunStep,
    Step,
    ToolStep,
    traced,
)

# What each hook hands on to its handler.
_PASSED = {
    "wrap_run": (),
    "wrap_model_request": ("request_context",),
    "wrap_tool_execute": ("args",),
    "wrap_output_process": ("output",),
}


def run_step(context: Any, given: Keywords) -> Step:
    return RunStep(context.agent.name if context.agent else None, context.prompt)


def tool_step(context: Any, given: Keywords) -> Step:
    return ToolStep(given["call"], given["args"], given["tool_def"])


def replace(hook: str, kind: Callable[[Any, Keywords], Step] | None) -> Patch:
    async def call(wrapped: Callable[..., Any], instance: Any, args: Arguments, kwargs: Keywords) -> Any:
        step = proceed = None
        with READING:
            context = args[0] if args else kwargs["ctx"]
            if not getattr(context, "realtime", False):
                proceed = functools.partial(kwargs["handler"], *(kwargs[key] for key in _PASSED[hook]))
                step = kind(context, kwargs) if kind else None
        if proceed is None:
            return await wrapped(*args, **kwargs)
        return await (proceed() if step is None else traced(step, proceed))

    return Patch("pydantic_ai.capabilities.instrumentation", f"Instrumentation.{hook}", call)


async def _validate(wrapped: Callable[..., Any], manager: Any, args: Arguments, kwargs: Keywords) -> Any:
    """No hook sees a call of an unknown tool, and one with invalid arguments never reaches execution."""
    call, began_at = argument(args, kwargs, 0, "call"), time.time_ns()
    try:
        validated = await wrapped(*args, **kwargs)
    except Exception as error:
        _reject(manager, call, began_at, error)
        raise
    with READING:
        if not validated.args_valid:
            _reject(manager, call, began_at, validated.validation_error)
    return validated


@guarded("Tracing pydantic-ai")
def _reject(manager: Any, call: Any, began_at: int, error: Exception) -> None:
    definition = manager.get_tool_def(call.tool_name)
    if definition is None or definition.kind != "output":
        step = ToolStep(call, call.args, definition)
        step.scope.start(start_time=began_at)
        step.began()
        step.scope.end(error)


async def _pass_on(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    if "error" in kwargs:
        raise kwargs["error"]
    return await wrapped(*args, **kwargs)


@guarded("Tracing pydantic-ai")
@functools.cache
def _silent() -> Any:
    from pydantic_ai.models.instrumented import InstrumentationSettings

    return InstrumentationSettings(
        tracer_provider=NoOpTracerProvider(), meter_provider=NoOpMeterProvider(), include_content=False
    )


def _always_on(wrapped: Callable[..., Any], agent: Any, args: Arguments, kwargs: Keywords) -> Any:
    return wrapped(*args, **kwargs) or _silent()


VALIDATION = Patch("pydantic_ai.tool_manager", "ToolManager.validate_tool_call", _validate)
OWN_REJECTION_SPAN = Patch(
    "pydantic_ai.capabilities.instrumentation", "Instrumentation.on_tool_validate_error", _pass_on
)
ALWAYS_ON = Patch("pydantic_ai.agent", "Agent._resolve_instrumentation_settings", _always_on)
