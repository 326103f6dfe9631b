"""One side of a request, from its start to its answer."""

from collections.abc import Callable
from types import TracebackType
from typing import Any

from opentelemetry.context import Context

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.mcp import results
from opentelemetry_prism.instrumentation.mcp.transports import Connection
from opentelemetry_prism.tracing import content, contexts
from opentelemetry_prism.tracing.scopes import Scope
from opentelemetry_prism.tracing.tools import ToolCall

_GUARD = Guard("Reading an MCP result")


class Exchange:
    """A `with` block around the SDK's work, in which `context` is current. Set `result` before leaving."""

    result: object = None
    # A JSON-RPC error that arrived as a response, not as an exception.
    code: str | None = None
    connection: Connection | None = None

    def __init__(self, scope: Scope, context: Context | None) -> None:
        self.scope = scope
        self._block = contexts.Block(context)

    def __enter__(self) -> None:
        self._block.__enter__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._block.__exit__(kind, error, trace)
        outcome: BaseException | str | None = error
        with _GUARD:
            outcome = self._outcome(error)
            if self.connection is not None:
                self.scope.set_attributes(self.connection())
        with _GUARD:
            self._finish(outcome)

    def read(self, response: Any) -> None:
        """A result, or the `ErrorData` that came in its place."""
        if results.is_error_data(response):
            self.code = str(response.code)
        else:
            self.result = response

    def _outcome(self, error: BaseException | None) -> BaseException | str | None:
        if code := self.code or results.error_code(error):
            self.scope.set_attributes({c.RPC_STATUS: code})
            return code
        if error is None and isinstance(self.scope, ToolCall) and results.is_tool_error(self.result):
            return c.TOOL_ERROR
        return error

    def _finish(self, outcome: BaseException | str | None) -> None:
        if isinstance(self.scope, ToolCall):
            if results.asks_for_input(self.result):
                self.scope.suspend()
            elif content.enabled():
                self.scope.set_result(self.result)
        self.scope.end(outcome)


async def within(exchange: Exchange | None, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if exchange is None:
        return await work(*args, **kwargs)
    with exchange:
        exchange.result = await work(*args, **kwargs)
    return exchange.result
