"""A LangChain tool's call. `invoke` and `ainvoke` both end in `run` or `arun`."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.arguments import argument, is_a
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.langchain import messages
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, around
from opentelemetry_prism.instrumentation.tool_requests import ToolRun
from opentelemetry_prism.tracing import content
from opentelemetry_prism.tracing.scopes import current_scope

_MODULE = "langchain_core.tools.base"


class _Run(ToolRun):
    handled_an_error = False


class _ToolStep(Call[_Run]):
    def __init__(self, tool: Any, args: Arguments, kwargs: Keywords) -> None:
        super().__init__(_Run(tool.name, kwargs.get("tool_call_id")))
        self._tool, self._input = tool, argument(args, kwargs, 0, "tool_input")

    def begin(self) -> None:
        if content.enabled():
            self.scope.set_description(self._tool.description or None)
            given = self._input
            self.scope.set_arguments(_from_model(self._tool, given) if isinstance(given, dict) else given)

    def observe(self, result: Any) -> None:
        if content.enabled():
            self.scope.set_result(result.content if is_a(result, "ToolMessage") else result)
        if self.scope.handled_an_error or self._is_error(result):
            self.scope.end(c.TOOL_ERROR)

    def _is_error(self, result: object) -> bool:
        if is_a(result, "ToolMessage"):
            return bool(getattr(result, "status", None) == "error")
        # A command may also hold the answers to other calls.
        answers = messages.tool_messages(result) if is_a(result, "Command") else ()
        return any(each.status == "error" and each.tool_call_id == self.scope.call_id for each in answers)


def _handle_error(wrapped: Callable[..., Any], _instance: None, args: Arguments, kwargs: Keywords) -> Any:
    """A tool that is called with no call id gives the error's text as if it were a result."""
    if isinstance(run := current_scope(), _Run):
        run.handled_an_error = True
    return wrapped(*args, **kwargs)


def _from_model(tool: Any, given: Keywords) -> object:
    """Leaves out the graph's state and store, which are injected among the model's arguments."""
    if hasattr(tool, "_filter_injected_args"):
        return tool._filter_injected_args(given)
    offered = tool.tool_call_schema
    if isinstance(offered, dict):  # A JSON schema cannot mark an argument as injected.
        return given
    injected = _fields(tool.get_input_schema()) - _fields(offered)
    return {name: value for name, value in given.items() if name not in injected}


def _fields(schema: Any) -> set[str]:
    """Of a model of pydantic 2 or 1."""
    return set(schema.model_fields if hasattr(schema, "model_fields") else schema.__fields__)


FEATURES = (
    Feature("tool calls", around(_MODULE, "BaseTool.run", "BaseTool.arun", _ToolStep)),
    Feature(
        "errors that a tool handles itself",
        [Patch(_MODULE, f"_handle_{kind}_error", _handle_error) for kind in ("tool", "validation")],
    ),
)
