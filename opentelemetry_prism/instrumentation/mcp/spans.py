"""The spans of an MCP request, on the side that sends it and on the side that answers."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.trace import SpanKind

from opentelemetry_prism import conventions as c
from opentelemetry_prism.tracing import metrics, values
from opentelemetry_prism.tracing.scopes import Scope, span_name
from opentelemetry_prism.tracing.tools import ToolCall

TOOL_TYPE = "extension"


class SentRequest(Scope):
    """Any request but a tool call. Of its parameters, only a prompt's name is read."""

    _kind = SpanKind.CLIENT

    def __init__(self, method: str, params: Mapping[str, Any]) -> None:
        super().__init__()
        self._arguments = (method, params.get("name") if method == "prompts/get" else None)

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        method, prompt = map(values.text, self._arguments)
        return span_name(method or c.OTHER, prompt), {c.MCP_METHOD: method, c.PROMPT_NAME: prompt}


class ServedRequest(SentRequest):
    _kind = SpanKind.SERVER


class SentTool(ToolCall):
    _kind = SpanKind.CLIENT

    def __init__(self, name: str | None) -> None:
        super().__init__(name, tool_type=TOOL_TYPE, attributes={c.MCP_METHOD: c.MCP_CALL_TOOL})


class ServedTool(ToolCall):
    _kind = SpanKind.SERVER
    is_served = True

    def __init__(self, name: str | None, *, caller_is_local: bool) -> None:
        attributes = {c.MCP_METHOD: c.MCP_CALL_TOOL, c.TOOL_SERVED: True}
        super().__init__(name, tool_type=TOOL_TYPE, attributes=attributes)
        self._caller_is_local = caller_is_local

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        _, attributes = super()._describe(parent)
        return span_name(c.MCP_CALL_TOOL, self.name), attributes

    def _measure(self, recorder: metrics.Recorder, seconds: float, source: metrics.Source) -> None:
        # A caller in this process measures the call itself. One that is asked for input calls again.
        if not self._caller_is_local and self.status != c.SUSPENDED:
            super()._measure(recorder, seconds, source)
