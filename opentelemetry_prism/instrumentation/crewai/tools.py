"""One span for each use of a tool. CrewAI tries a failing tool again, and gives the model errors as text."""

from collections.abc import Callable
from types import TracebackType
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.arguments import argument, is_a
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step
from opentelemetry_prism.tracing.scopes import current_scope
from opentelemetry_prism.tracing.tools import ToolCall

_READING = Guard("Reading a CrewAI tool call")


class ToolUse(ToolCall):
    # What it ends with if no exception leaves it.
    failure: BaseException | str | None = None
    # The name of the tool whose code is running.
    running: str | None = None
    # Whether that tool hands work to a coworker.
    delegates = False

    def end(self, error: BaseException | str | None = None, end_time: int | None = None) -> None:
        failure, self.failure = self.failure, None
        super().end(failure if error is None else error, end_time)


class _Use(Call[ToolUse]):
    def __init__(self, scope: ToolUse, arguments: object) -> None:
        super().__init__(scope)
        self._arguments = arguments

    def begin(self) -> None:
        self.scope.set_arguments(self._arguments)

    def observe(self, result: Any) -> None:
        self.scope.set_result(result)


class _NativeUse(_Use):
    """It has failed unless the tool runs or the cache answers."""

    def __init__(self, call_id: str, name: str, arguments: object, offered: Any) -> None:
        is_known = name in offered
        # An unknown tool's name is only the model's text.
        super().__init__(ToolUse(name if is_known else None, call_id), arguments)
        self.scope.failure = c.TOOL_ERROR if is_known else c.TOOL_NOT_FOUND

    def observe(self, result: Any) -> None:
        answer = result if isinstance(result, dict) else vars(result)
        if answer.get("tool_failure") is not None:
            self.scope.failure = self.scope.failure or c.TOOL_ERROR
        elif answer["from_cache"]:
            self.scope.failure = None
        self.scope.set_result(answer["result"])


class _Attempt:
    """The tool's own code runs, within a use that has its span."""

    def __init__(self, use: ToolUse, tool: Any) -> None:
        self._use, self._name = use, tool.name
        self._delegates = is_a(getattr(getattr(tool, "func", None), "__self__", tool), "BaseAgentTool")

    def __enter__(self) -> Callable[[Any], object]:
        self._use.running, self._use.delegates = self._name, self._delegates
        # Until a coworker has done the work: the model may name one that does not exist.
        self._use.failure = c.TOOL_ERROR if self._delegates else None
        return self._observe

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._use.running, self._use.delegates = None, False
        if error is not None and self._use.is_open:
            self._use.failure = error

    def _observe(self, result: object) -> None:
        if is_a(result, "ToolFailure"):
            self._use.failure = c.TOOL_ERROR


class _DirectUse(_Use):
    """A tool that the app, a flow or another tool runs."""

    def __init__(self, tool: Any, arguments: object) -> None:
        super().__init__(ToolUse(tool.name), arguments)
        self._attempt = _Attempt(self.scope, tool)

    def begin(self) -> None:
        super().begin()
        self._check = self._attempt.__enter__()

    def observe(self, result: Any) -> None:
        super().observe(result)
        self._check(result)


def native(executor: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if (offered := kwargs.get("available_functions")) is None:
        offered = executor._available_functions
    if "func_name" in kwargs:
        return _NativeUse(kwargs["call_id"], kwargs["func_name"], kwargs["func_args"], offered)
    from crewai.utilities.agent_utils import extract_tool_call_info  # Not above: older releases lack it.

    asked = extract_tool_call_info(argument(args, kwargs, 0, "tool_call"))
    return _NativeUse(asked[0], asked[1], asked[2], offered) if asked else None


def written(usage: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    """A call that the model wrote as text. Each further try comes through here again."""
    if _waiting() is not None:
        return None
    tool, calling = argument(args, kwargs, 1, "tool"), argument(args, kwargs, 2, "calling")
    return _Use(ToolUse(tool.name), calling.arguments)


def run(tool: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    use = current_scope()
    if isinstance(use, ToolUse):
        if use.running is None:
            return _Attempt(use, tool)
        if use.running == tool.name:  # An override that calls `super()`.
            return None
    return _DirectUse(tool, args[0] if len(args) == 1 and not kwargs else kwargs or args)


def parsed(wrapped: Callable[..., Any], usage: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A written call that names no tool, or whose arguments cannot be read, goes no further."""
    calling = wrapped(*args, **kwargs)
    with _READING:
        if isinstance(calling, Exception):
            asked = _plain(usage.action.tool)
            name = next((tool.name for tool in usage.tools if _plain(tool.name) == asked), None)
            call = ToolCall(name).start()
            call.set_arguments(usage.action.tool_input)
            call.set_result(str(calling))
            call.end(c.TOOL_ERROR if name else c.TOOL_NOT_FOUND)
    return calling


def limit_checked(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    refusal = wrapped(*args, **kwargs)
    if refusal and (use := _waiting()):
        use.failure = c.TOOL_ERROR
    return refusal


def repeat_checked(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    is_repeat = wrapped(*args, **kwargs)
    if is_repeat and (use := _waiting()):
        use.block()
    return is_repeat


def hooks_asked(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    is_blocked = wrapped(*args, **kwargs)
    if is_blocked:
        with _READING:
            if use := _waiting():
                use.block()
            else:  # A written call is blocked before its span would start.
                asked = argument(args, kwargs, 0, "context")
                with ToolCall(asked.tool.name) as call:
                    call.set_arguments(asked.tool_input)
                    call.block()
    return is_blocked


def _waiting() -> ToolUse | None:
    use = current_scope()
    return use if isinstance(use, ToolUse) and use.running is None else None


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
