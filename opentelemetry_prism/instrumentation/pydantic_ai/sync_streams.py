"""Ends the runs of `run_stream_sync`, which the library never leaves unless its result has `__exit__`."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.features import exists
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.instrumentation.pydantic_ai import steps
from opentelemetry_prism.instrumentation.unfinished import cancel_at_exit
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.fallback import FallbackCall
from opentelemetry_prism.tracing.scopes import current_scope

RESULT = "pydantic_ai.result:StreamedRunResultSync"

# By the id of a streamed result, which is not hashable.
_runs: WeakValueDictionary[int, Run] = WeakValueDictionary()


def _result_made(wrapped: Callable[..., Any], result: Any, args: Arguments, kwargs: Keywords) -> None:
    """This runs inside the run. The sync result that wraps it is made outside."""
    wrapped(*args, **kwargs)
    with steps.READING:
        if isinstance(run := current_scope(), Run):
            _runs[id(result)] = run
        else:
            _runs.pop(id(result), None)


def _sync_result_made(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> None:
    wrapped(*args, **kwargs)
    with steps.READING:
        if run := _runs.pop(id(args[0]), None):
            _end_when_read(run, args[0])


def _end_when_read(run: Run, result: Any) -> None:
    if result._run_result is not None:
        steps.read_result(run, result._run_result)
        run.end()
        return
    finish = result._on_complete

    async def on_complete() -> None:
        _read_stream(run, result)
        try:
            if finish is not None:
                with run.activate():  # The last tools run here.
                    await finish()
        except BaseException as error:
            run.end(error)
            raise
        run.end()

    result._on_complete = on_complete
    cancel_at_exit(run)


@guarded("Tracing pydantic-ai")
def _read_stream(run: Run, result: Any) -> None:
    response = result.response
    for call in list(run._children):
        if isinstance(call, FallbackCall):
            steps.read_response(call, response, streamed=True)
            call.end()
    steps.read_streamed_end(run, response, result._stream_response._tool_manager.get_tool_def)


PATCHES = (
    ()
    if exists(f"{RESULT}.__exit__")
    else (
        Patch("pydantic_ai.result", "StreamedRunResult.__init__", _result_made),
        Patch("pydantic_ai.result", "StreamedRunResultSync.__init__", _sync_result_made),
    )
)
