"""Our spans take the place of those of pydantic-ai's `Instrumentation` capability, which every run gets."""

import functools
from collections.abc import Callable
from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.trace import NoOpTracerProvider
from pydantic_ai.models.instrumented import InstrumentationSettings

from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.instrumentation.pydantic_ai.steps import ModelStep, RunStep, Step, ToolStep

_READING = Guard("Tracing pydantic-ai")


@guarded("Tracing pydantic-ai")
@functools.cache
def _silent() -> Any:
    return InstrumentationSettings(
        tracer_provider=NoOpTracerProvider(), meter_provider=NoOpMeterProvider(), include_content=False
    )


def _always_on(wrapped: Callable[..., Any], agent: Any, args: Arguments, kwargs: Keywords) -> Any:
    return wrapped(*args, **kwargs) or _silent()


def _replace(hook: str, kind: Callable[..., Step] | None) -> Patch:
    async def call(wrapped: Callable[..., Any], instance: Any, args: Arguments, kwargs: Keywords) -> Any:
        step = proceed = None
        with _READING:
            context = args[0] if args else kwargs["ctx"]
            if not context.realtime:
                proceed = functools.partial(kwargs["handler"], *(kwargs[key] for key in _PASSED[hook]))
                step = kind(context, kwargs) if kind else None
        if proceed is None:
            return await wrapped(*args, **kwargs)
        if step is None:
            return await proceed()
        with step.scope:
            with _READING:
                step.began()
            try:
                result = await proceed()
            except BaseException as error:
                with _READING:
                    step.raised(error)
                raise
            with _READING:
                step.returned(result)
            return result

    return Patch("pydantic_ai.capabilities.instrumentation", f"Instrumentation.{hook}", call)


# What each hook hands on to its handler.
_PASSED = {
    "wrap_run": (),
    "wrap_model_request": ("request_context",),
    "wrap_tool_execute": ("args",),
    "wrap_output_process": ("output",),
}

PATCHES = (
    _replace("wrap_run", RunStep),
    _replace("wrap_model_request", ModelStep),
    _replace("wrap_tool_execute", ToolStep),
    _replace("wrap_output_process", None),
    Patch("pydantic_ai.agent", "Agent._resolve_instrumentation_settings", _always_on),
)
FEATURES = (Feature("its calls", PATCHES),)
