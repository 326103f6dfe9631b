"""The `anthropic` tool runner as an agent's run, with a span for each tool call."""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from opentelemetry.instrumentation.utils import is_instrumentation_enabled

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation import unfinished
from opentelemetry_prism.instrumentation.clients.reader import fields
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.tracing import values
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.decorators import decorate
from opentelemetry_prism.tracing.tools import ToolCall

_RUNNER = "anthropic.lib.tools._beta_runner"
_TRACING = Guard("Tracing anthropic's tool runner")

# Eager tools, and those that the app asks for between turns, run in the app's context and not the run's.
# The runner's generator is what keeps its run alive.
_runs: weakref.WeakKeyDictionary[Any, weakref.ref[Run]] = weakref.WeakKeyDictionary()


def _is_ours(runner: Any) -> bool:
    return is_instrumentation_enabled() and runner._client._tracer is None


def _run_of(runner: Any) -> Run | None:
    reference = _runs.get(runner)
    run = reference and reference()
    return run if run and run.is_open else None


def _run(wrapped: Callable[..., Any], runner: Any, args: Arguments, kwargs: Keywords) -> Any:
    def open_run(_: str | None) -> AbstractContextManager[object]:
        with _TRACING:
            if _is_ours(runner):
                run = Run(attributes={c.REQUEST_MODEL: values.text(runner._params.get("model"))})
                _runs[runner] = weakref.ref(run)
                unfinished.cancel_at_exit(run)
                return run
        return contextlib.nullcontext()

    return decorate(wrapped, open_run)(*args, **kwargs)


def _should_stop(wrapped: Callable[..., Any], runner: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Asked only when the model has more to do, so a yes means that the runner was cut short."""
    stops = wrapped(*args, **kwargs)
    with _TRACING:
        if stops and (run := _run_of(runner)):
            if runner._closed:
                run.cancel()
            else:
                run.exhaust("max_iterations", used=runner._iteration_count, limit=runner._max_iterations)
    return stops


def _use_tool(wrapped: Callable[..., Any], runner: Any, args: Arguments, kwargs: Keywords) -> Any:
    block = wrapped(*args, **kwargs)
    with _TRACING:
        if _is_ours(runner):
            use = args[2]
            call = ToolCall(use.name, use.id).start(_run_of(runner))
            call.set_arguments(use.input)
            return _traced(block, call)
    return block


@contextlib.contextmanager
def _traced(block: AbstractContextManager[Any], call: ToolCall) -> Iterator[Any]:
    with call, block as outcome:
        yield outcome
        with _TRACING:
            # The runner has turned the tool's exception into a result for the model.
            result = fields(outcome.result)
            call.set_result(result.get("content"))
            if result.get("is_error"):
                call.end(c.TOOL_ERROR)


PATCHES = (
    Patch(_RUNNER, "BaseSyncToolRunner.__run__", _run),
    Patch(_RUNNER, "BaseAsyncToolRunner.__run__", _run),
    Patch(_RUNNER, "BaseToolRunner._should_stop", _should_stop),
    Patch(_RUNNER, "BaseToolRunner._tool_use_span", _use_tool),
)
FEATURES = (Feature("its calls", PATCHES),)
