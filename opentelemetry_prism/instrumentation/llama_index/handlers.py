"""Runs of `llama-index-workflows` before 2.16, traced from `Workflow.run` to the end of its handler.

Those releases announce a run in its caller's context, report a failed one as a return, and tag no step.
"""

import asyncio
import functools
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.arguments import argument, is_a
from opentelemetry_prism.instrumentation.llama_index.dispatcher import Entry
from opentelemetry_prism.instrumentation.llama_index.workflows import RunCall, run_of, step_of
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step
from opentelemetry_prism.tracing.scopes import Scope, current_scope

_RUN_OPTIONS = ("ctx", "start_event", "run_id")
# The library's own methods that are given an event.
_NOT_STEPS = ("run", "_done")
_READING = Guard("Reading a LlamaIndex run's result")

_runs: WeakSet[Scope] = WeakSet()


def open_step(entry: Entry) -> Step | None:
    """A step is a call directly below a run that is given an event."""
    run = current_scope()
    if run is None or run not in _runs or entry.method in _NOT_STEPS:
        return None
    return step_of(run, entry) if any(is_a(given, "Event") for given in entry.arguments.values()) else None


@guarded("Tracing a LlamaIndex run")
def _start(flow: object, args: Arguments, kwargs: Keywords) -> RunCall:
    event = argument(args, kwargs, 1, "start_event")
    fields = {name: value for name, value in kwargs.items() if name not in _RUN_OPTIONS}
    call = run_of(flow, fields if event is None else event)
    _runs.add(call.scope.start())
    call.begin()
    return call


@guarded("Watching a LlamaIndex run")
def _watch(call: RunCall, handler: Any) -> None:
    # Until 2.14 the handler is itself the future of the result, and a separate task drives the run.
    result = handler if asyncio.isfuture(handler) else handler._result_task
    driver = getattr(handler, "_run_task", None) or result
    for future in {result, driver}:
        future.add_done_callback(functools.partial(_settle, call, result, driver))


@guarded("Ending a LlamaIndex run")
def _settle(call: RunCall, result: asyncio.Future[Any], driver: asyncio.Future[Any], _done: object) -> None:
    if not call.scope.is_open:
        return
    if not result.done() or result.cancelled():
        # Cancelling the handler alone leaves the steps running.
        if driver.done():
            call.scope.cancel()
    elif is_a(error := result.exception(), "WorkflowCancelledByUser"):
        call.scope.cancel()
    else:
        with _READING:
            if error is None:
                call.observe(result.result())
            call.finish(error)
        call.scope.end(error)


def _run(wrapped: Callable[..., Any], flow: Any, args: Arguments, kwargs: Keywords) -> Any:
    if (call := _start(flow, args, kwargs)) is None:
        return wrapped(*args, **kwargs)
    try:
        # The tasks that this starts inherit the run, and the caller does not keep it.
        with call.scope.activate():
            handler = wrapped(*args, **kwargs)
    except BaseException as error:
        call.scope.end(error)
        raise
    _watch(call, handler)
    return handler


PATCH = Patch("llama_index.core.workflow", "Workflow.run", _run)
