"""The `anthropic` tool runner as an agent's run, with a span for each tool call."""

import contextlib
import inspect
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import wrapt
from opentelemetry.instrumentation.utils import is_instrumentation_enabled

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation import unfinished
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.clients.reader import entries, fields
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step, StepOpener, around
from opentelemetry_prism.tracing import values
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.decorators import decorate
from opentelemetry_prism.tracing.tools import ToolCall

_RUNNER = "anthropic.lib.tools._beta_runner"
_TRACING = Guard("Tracing anthropic's tool runner")
_UNTRACED: Step = contextlib.nullcontext(lambda _: None)
_LAST_TURNS = ("end_turn", "stop_sequence", "max_tokens", "refusal")

# Eager tools, and those that the app asks for between turns, run in the app's context and not the run's.
# The runner's generator is what keeps its run alive.
_runs: weakref.WeakKeyDictionary[Any, weakref.ref[Run]] = weakref.WeakKeyDictionary()
# The ids of the calls that have a span.
_traced: weakref.WeakKeyDictionary[Any, set[str | None]] = weakref.WeakKeyDictionary()


def _is_ours(runner: Any) -> bool:
    return is_instrumentation_enabled() and getattr(runner._client, "_tracer", None) is None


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


def _last_reply(runner: Any) -> Any:
    last = getattr(runner, "_last_message", None)
    # A streaming runner keeps its stream's `get_final_message`, which may need an await.
    return getattr(last.__self__, "current_message_snapshot", None) if inspect.ismethod(last) else last


def _tool_uses(reply: Any) -> list[Any]:
    return [block for block in getattr(reply, "content", None) or () if block.type == "tool_use"]


def _has_answered(runner: Any) -> bool:
    reply = _last_reply(runner)
    return getattr(reply, "stop_reason", None) in _LAST_TURNS and not _tool_uses(reply)


def _should_stop(wrapped: Callable[..., Any], runner: Any, args: Arguments, kwargs: Keywords) -> Any:
    stops = wrapped(*args, **kwargs)
    with _TRACING:
        if stops and (run := _run_of(runner)):
            if getattr(runner, "_closed", False):
                run.cancel()
            elif not _has_answered(runner):  # Before 0.73, this is asked after the answer too.
                run.exhaust("max_iterations", used=runner._iteration_count, limit=runner._max_iterations)
    return stops


def _start_call(
    runner: Any, tool: object, name: str | None, call_id: str | None, arguments: object
) -> ToolCall:
    _traced.setdefault(runner, set()).add(call_id)
    call = ToolCall(name, call_id).start(_run_of(runner))
    call.set_description(getattr(tool, "description", None) or None)
    call.set_arguments(arguments)
    return call


@guarded("Tracing anthropic's tool runner")
def _record_refusals(runner: Any, answer: object) -> None:
    """The runner answers some calls with an error and runs nothing: one for an unknown tool, for example."""
    traced = _traced.get(runner, ())
    for result in map(fields, entries(fields(answer).get("content"))):
        call_id = result.get("tool_use_id")
        if result.get("is_error") and call_id not in traced and None not in traced:
            use = next((use for use in _tool_uses(_last_reply(runner)) if use.id == call_id), None)
            # The model made this name up, so it could be any text.
            name = values.identifier(getattr(use, "name", None))
            call = _start_call(runner, None, name, call_id, getattr(use, "input", None))
            call.set_result(result.get("content"))
            call.end(c.TOOL_ERROR)


def _watch_refusals(runner: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    return contextlib.nullcontext(partial(_record_refusals, runner)) if _is_ours(runner) else None


class _ToolUse(Call[ToolCall]):
    def observe(self, result: Any) -> None:
        # The runner has turned the tool's exception into a result for the model.
        self.scope.set_result(fields(result).get("content"))
        if fields(result).get("is_error"):
            self.scope.end(c.TOOL_ERROR)


def _use_tool(runner: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if not _is_ours(runner):
        return None
    use = kwargs.get("tool_use") or args[-1]
    tool = kwargs.get("tool") or next((each for each in args if each is not use), None)
    return _ToolUse(_start_call(runner, tool, use.name, use.id, use.input))


class _BareCall(Call[ToolCall]):
    """Directly around a tool's `call`, so it sees an exception before the runner makes a result of it."""

    def observe(self, result: Any) -> None:
        self.scope.set_result(result)

    def finish(self, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            self.scope.set_result(getattr(error, "content", None) or repr(error))
            self.scope.end(c.TOOL_ERROR)


class _WatchedTool(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, tool: object, name: str, runner: Any) -> None:
        super().__init__(tool)
        self._self_parts = (name, runner)

    def call(self, arguments: object) -> Any:
        with self._self_step(arguments) or _UNTRACED as observe:
            observe(result := self.__wrapped__.call(arguments))
        return result

    @guarded("Tracing anthropic's tool runner")
    def _self_step(self, arguments: object) -> Step:
        name, runner = self._self_parts
        call_id = next((use.id for use in _tool_uses(_last_reply(runner)) if use.input is arguments), None)
        return _BareCall(_start_call(runner, self.__wrapped__, name, call_id, arguments))


class _WatchedAsyncTool(_WatchedTool):
    async def call(self, arguments: object) -> Any:
        with self._self_step(arguments) or _UNTRACED as observe:
            observe(result := await self.__wrapped__.call(arguments))
        return result


class _WatchedTools(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """A runner's tools by name, while it answers a turn. Before 1.9 it has no method for one tool call."""

    def __init__(self, runner: Any) -> None:
        super().__init__(runner._tools_by_name)
        self._self_runner = runner

    def get(self, name: str, default: object = None) -> Any:
        tool, runner = self.__wrapped__.get(name), self._self_runner
        watched = _WatchedAsyncTool if hasattr(runner, "__anext__") else _WatchedTool
        return default if tool is None else watched(tool, name, runner)


def _answer_turn(runner: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if not _is_ours(runner) or type(runner._tools_by_name) is _WatchedTools:
        return None
    return _watching(runner, _WatchedTools(runner))


@contextlib.contextmanager
def _watching(runner: Any, tools: _WatchedTools) -> Iterator[Callable[[Any], object]]:
    runner._tools_by_name = tools
    try:
        yield partial(_record_refusals, runner)
    finally:
        if runner._tools_by_name is tools:
            runner._tools_by_name = tools.__wrapped__


def _around(method: str, opener: StepOpener) -> tuple[Patch, Patch]:
    return around(_RUNNER, f"BaseSyncToolRunner.{method}", f"BaseAsyncToolRunner.{method}", opener)


def _runs_of(*kinds: str) -> list[Patch]:
    return [Patch(_RUNNER, f"{kind}ToolRunner.__run__", _run) for kind in kinds]


FEATURES = (
    Feature(
        "the tool runner's runs",
        # Before 0.73 the base classes' methods are abstract.
        _runs_of("Beta", "BetaStreaming", "BetaAsync", "BetaAsyncStreaming"),
        _runs_of("BaseSync", "BaseAsync"),
    ),
    Feature("why a tool runner stopped", [Patch(_RUNNER, "BaseToolRunner._should_stop", _should_stop)]),
    Feature(
        "the tool runner's tool calls",
        (*_around("_run_tool", _use_tool), *_around("_generate_tool_call_response", _watch_refusals)),
        _around("_generate_tool_call_response", _answer_turn),
    ),
    Feature(
        "the tool runner's calls of toolsets",
        _around("_run_toolset_member", _use_tool),
        only_if=f"{_RUNNER}:BaseToolRunner._toolset_for",
    ),
)
