"""A LangChain tool's call. `invoke` and `ainvoke` both end in `run` or `arun`."""

from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.langchain.steps import Step
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, around
from opentelemetry_prism.tracing import content
from opentelemetry_prism.tracing.tools import ToolCall


class _ToolStep(Step[ToolCall]):
    def __init__(self, tool: Any, args: Arguments, kwargs: Keywords) -> None:
        super().__init__(ToolCall(tool.name, kwargs.get("tool_call_id")))
        self._tool, self._input = tool, argument(args, kwargs, 0, "tool_input")

    def begin(self) -> None:
        if content.enabled():
            given = self._input
            self.scope.set_arguments(_from_model(self._tool, given) if isinstance(given, dict) else given)

    def observe(self, result: Any) -> None:
        is_message = any(kind.__name__ == "ToolMessage" for kind in type(result).__mro__)
        if content.enabled():
            self.scope.set_result(result.content if is_message else result)
        if is_message and result.status == "error":
            self.scope.end(c.TOOL_ERROR)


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
    Feature("tool calls", around("langchain_core.tools.base", "BaseTool.run", "BaseTool.arun", _ToolStep)),
)
