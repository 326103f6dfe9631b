"""What an `AgentExecutor` has beyond a `Chain`: a stream of its own, and limits that raise nothing."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.langchain.chains import Chain, patches
from opentelemetry_prism.instrumentation.langchain.legacy import PACKAGES
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.tracing.scopes import current_scope

_READING = Guard("Reading an AgentExecutor's limits")
_MODULES = [f"{package}.agents.agent" for package in PACKAGES]


def _should_continue(wrapped: Callable[..., Any], executor: Any, args: Arguments, kwargs: Keywords) -> Any:
    goes_on = wrapped(*args, **kwargs)
    with _READING:
        if not goes_on and isinstance(run := current_scope(), Chain) and run.runnable_id == id(executor):
            used, limit = argument(args, kwargs, 0, "iterations"), executor.max_iterations
            if limit is not None and used >= limit:
                run.exhaust("max_iterations", used, limit)
            else:
                seconds = argument(args, kwargs, 1, "time_elapsed")
                run.exhaust("max_execution_time", seconds, executor.max_execution_time)
    return goes_on


FEATURES = (
    Feature("an `AgentExecutor`'s streams", *(patches(each, "AgentExecutor", "stream") for each in _MODULES)),
    Feature(
        "an `AgentExecutor`'s limits",
        *([Patch(each, "AgentExecutor._should_continue", _should_continue)] for each in _MODULES),
    ),
)
