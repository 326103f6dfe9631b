"""LangGraph's `ToolNode`, whose checks and middleware stand between a model's call and the tool."""

from typing import Any

from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.langchain import LangChainInstrumentor, messages
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, around
from opentelemetry_prism.instrumentation.tool_requests import ToolRequest

_MODULE = "langgraph.prebuilt.tool_node"


class _Request(ToolRequest):
    def read(self, result: Any) -> None:
        for message in messages.tool_messages(result):
            if message.tool_call_id == self.call_id:
                self.answer(message.content, is_error=message.status == "error")


def traces_tools() -> bool:
    """Tools belong to `prism_langchain`, and have no spans while that is off."""
    return bool(LangChainInstrumentor().is_instrumented_by_opentelemetry)


def _open(node: Any, args: Arguments, kwargs: Keywords) -> _Request | None:
    if not traces_tools():
        return None
    call = argument(args, kwargs, 0, "call")
    return _Request(call["name"], call["id"], call["args"], is_known=call["name"] in node.tools_by_name)


FEATURES = (
    Feature(
        "tool calls that LangGraph or a middleware answers",
        around(_MODULE, "ToolNode._run_one", "ToolNode._arun_one", _open),
    ),
)
