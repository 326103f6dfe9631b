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
            # The graph's state and store are injected among the model's arguments.
            self.scope.set_arguments(
                self._tool._filter_injected_args(given) if isinstance(given, dict) else given
            )

    def observe(self, result: Any) -> None:
        is_message = any(kind.__name__ == "ToolMessage" for kind in type(result).__mro__)
        if content.enabled():
            self.scope.set_result(result.content if is_message else result)
        if is_message and result.status == "error":
            self.scope.end(c.TOOL_ERROR)


PATCHES = around("langchain_core.tools.base", "BaseTool.run", "BaseTool.arun", _ToolStep)
FEATURES = (Feature("its calls", PATCHES),)
