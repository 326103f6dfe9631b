"""Replaces the SDK's own spans, which quote error messages and know nothing of the tool span above them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mcp.shared._otel import SendSpan
from mcp_types import ErrorData

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.mcp import client, server
from opentelemetry_prism.instrumentation.mcp.exchanges import Exchange
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch

_send = guarded("Tracing an MCP request")(client.send)
_serve = guarded("Tracing an MCP handler")(server.serve)


@guarded("Tracing an MCP tool call")
def _open_call(args: Arguments, kwargs: Keywords) -> Exchange:
    return client.call_tool(argument(args, kwargs, 0, "name"), argument(args, kwargs, 1, "arguments"))


async def _within(exchange: Exchange | None, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if exchange is None:
        return await work(*args, **kwargs)
    with exchange:
        exchange.result = await work(*args, **kwargs)
    return exchange.result


async def _call_tool(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    return await _within(_open_call(args, kwargs), wrapped, *args, **kwargs)


async def _handle(_wrapped: object, _: object, args: Arguments, kwargs: Keywords) -> Any:
    request = argument(args, kwargs, 0, "ctx")
    return await _within(_serve(request), argument(args, kwargs, 1, "call_next"), request)


def _send_span(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    exchange = _send(*args, **kwargs)
    return wrapped(*args, **kwargs) if exchange is None else _sending(exchange)


@contextmanager
def _sending(exchange: Exchange) -> Iterator[Any]:
    """The SDK puts the request's id on the span, and the current trace context into `_meta`."""
    with exchange:
        sent = SendSpan(exchange.scope.span)
        yield sent
        if isinstance(sent.response, ErrorData):
            exchange.code = str(sent.response.code)
        else:
            exchange.result = sent.response


PATCHES = (
    Patch("mcp.client.client", "Client.call_tool", _call_tool),
    Patch("mcp.client.session", "ClientSession.call_tool", _call_tool),
    Patch("mcp.client.session", "send_span", _send_span),
    Patch("mcp.shared.jsonrpc_dispatcher", "send_span", _send_span),
    Patch("mcp.server._otel", "OpenTelemetryMiddleware.__call__", _handle),
)
FEATURES = (Feature("its calls", PATCHES),)
