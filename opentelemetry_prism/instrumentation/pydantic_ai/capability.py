"""Replaces the hooks of the `Instrumentation` capability, which every run gets."""

import functools
from collections.abc import Callable
from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.trace import NoOpTracerProvider

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.instrumentation.pydantic_ai.steps import (
    READING,
    ModelStep,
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


def model_step(context: Any, given: Keywords) -> Step:
    return ModelStep(given["request_context"].model, given["request_context"].messages)


def tool_step(context: Any, given: Keywords) -> Step:
    return ToolStep(given["call"], given["args"])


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


@guarded("Tracing pydantic-ai")
@functools.cache
def _silent() -> Any:
    from pydantic_ai.models.instrumented import InstrumentationSettings

    return InstrumentationSettings(
        tracer_provider=NoOpTracerProvider(), meter_provider=NoOpMeterProvider(), include_content=False
    )


def _always_on(wrapped: Callable[..., Any], agent: Any, args: Arguments, kwargs: Keywords) -> Any:
    return wrapped(*args, **kwargs) or _silent()


ALWAYS_ON = Patch("pydantic_ai.agent", "Agent._resolve_instrumentation_settings", _always_on)
