"""The side that sends a request.

A tool call is seen up to four times on its way down: by a framework, `Client`, `ClientSession` and the
code that sends any request. The outermost has the span, and the others add to it.
"""

import re
from collections.abc import Mapping
from typing import Any
from weakref import WeakSet

from opentelemetry.context import Context, create_key
from opentelemetry.trace import StatusCode, set_span_in_context

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.mcp import results
from opentelemetry_prism.instrumentation.mcp.exchanges import Exchange
from opentelemetry_prism.instrumentation.mcp.spans import SentRequest, SentTool, ServedTool
from opentelemetry_prism.instrumentation.mcp.transports import Connection
from opentelemetry_prism.privacy import failed_traces
from opentelemetry_prism.tracing import content, contexts
from opentelemetry_prism.tracing.scopes import Scope
from opentelemetry_prism.tracing.tools import ToolCall

_CALL = create_key("prism-mcp-call")
_PUNCTUATION = re.compile(r"[\W_]+")

# The span ids of this process's tool calls that await an answer.
waiting: set[int] = set()
# Others' tool scopes that already stand for a call.
_taken: WeakSet[Scope] = WeakSet()


class _Call(Exchange):
    def __init__(self, scope: Scope, name: object, context: Context | None) -> None:
        super().__init__(scope, context and Context({**context, _CALL: (scope, name)}))
        self._span_id = scope.span.get_span_context().span_id
        waiting.add(self._span_id)

    def _finish(self, outcome: BaseException | str | None) -> None:
        waiting.discard(self._span_id)
        self._report(outcome)

    def _report(self, outcome: BaseException | str | None) -> None:
        super()._finish(outcome)


class _CallInScope(_Call):
    """The scope is a framework's or the app's, which ends it."""

    def _report(self, outcome: BaseException | str | None) -> None:
        scope = self.scope
        if outcome is c.TOOL_ERROR:
            if scope.is_open and scope.status is None:
                # Not FAILED: under that, an exception that the owner raises next would replace the type.
                scope.status, scope.error_type = c.ERROR, c.TOOL_ERROR
                scope.set_attributes({c.ERROR_TYPE: c.TOOL_ERROR})
                scope.span.set_status(StatusCode.ERROR)
                failed_traces.add(scope.span.get_span_context().trace_id)
        elif outcome is not None or results.asks_for_input(self.result):
            _taken.discard(scope)  # A retry or a further round is still this call.


class _InnerLayer(Exchange):
    def _finish(self, outcome: BaseException | str | None) -> None:
        """The outer layer reports how the call ended."""

    def _outcome(self, error: BaseException | None) -> None:
        return None


def call_tool(name: Any, arguments: object) -> Exchange:
    context = contexts.current()
    scope = context.get(contexts.SCOPE)
    if isinstance(scope, ToolCall) and scope.is_open:
        if context.get(_CALL) == (scope, name):
            return _InnerLayer(scope, None)
        if _stands_for(scope, name):
            _taken.add(scope)
            scope.set_attributes({c.MCP_METHOD: c.MCP_CALL_TOOL})
            return _CallInScope(scope, name, set_span_in_context(scope.span, context))
    tool = SentTool(name).start(context)
    if content.enabled():
        tool.set_arguments(arguments)
    return _Call(tool, name, tool.context)


def send(method: str, params: Mapping[str, Any], connection: Connection | None) -> Exchange:
    if method == c.MCP_CALL_TOOL:
        exchange = call_tool(params.get("name"), params.get("arguments"))
    else:
        request = SentRequest(method, params).start()
        exchange = Exchange(request, request.context)
    exchange.connection = connection
    return exchange


def _stands_for(scope: ToolCall, name: object) -> bool:
    """Frameworks put a server's name before a tool's, and change its punctuation to suit the model."""
    if scope in _taken or isinstance(scope, SentTool | ServedTool) or not isinstance(name, str):
        return False
    return scope.name is None or _words(scope.name).endswith(_words(name))


def _words(name: str) -> str:
    return _PUNCTUATION.sub("_", f"_{name}")
