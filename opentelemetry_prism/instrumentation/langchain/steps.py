"""Streamed calls into LangChain or LangGraph, and what LangGraph's control-flow exceptions mean."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, StepOpener
from opentelemetry_prism.tracing import outcomes
from opentelemetry_prism.tracing.decorators import wrap

# By name, since LangChain is also used without LangGraph.
outcomes.register_pauses("langgraph.errors.GraphBubbleUp")
outcomes.register_returns("langgraph.errors.ParentCommand")


def around_streams(module: str, owner: str, opener: StepOpener) -> tuple[Patch, Patch]:
    """Patches `stream` and `astream`. The step opens at the first item, and is not current between items."""
    open_step = guarded(f"tracing {owner}.stream")(opener)

    def call(wrapped: Callable[..., Any], instance: Any, args: Arguments, kwargs: Keywords) -> Any:
        traced = wrap(wrapped, lambda: open_step(instance, args, kwargs) or nullcontext())
        return traced(*args, **kwargs)

    return Patch(module, f"{owner}.stream", call), Patch(module, f"{owner}.astream", call)
