"""mcp 2. Replaces its own spans, which quote error messages and know nothing of the tool span above them."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from opentelemetry.trace import INVALID_SPAN

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.features import resolve
from opentelemetry_prism.instrumentation.mcp import client, server, transports
from opentelemetry_prism.instrumentation.mcp.exchanges import Exchange, within
from opentelemetry_prism.instrumentation.mcp.spans import SentRequest
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.tracing import contexts
from opentelemetry_prism.tracing.scopes import current_scope
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.variables import ContextVar

_DISPATCHER = "mcp.shared.jsonrpc_dispatcher"
_GUARD = Guard("Tracing an MCP request")
_resolve = functools.cache(resolve)
_connection: ContextVar[transports.Connection | None] = ContextVar("prism_mcp_connection", default=None)


@guarded("Tracing an MCP handler")
def _serve(request: Any) -> Exchange | None:
    """`request` is a `ServerRequestContext`. A notification gets no span."""
    if request.request_id is None:
        return None
    exchange = server.serve(
        request.method, request.params or {}, server.caller_of(request.meta), contexts.current()
    )
    exchange.scope.set_attributes(
        {c.MCP_PROTOCOL_VERSION: request.protocol_version, c.JSONRPC_REQUEST_ID: str(request.request_id)}
    )
    if hasattr(request.request, "headers"):
        exchange.scope.set_attributes(transports.of_http_request(request.request))
    elif transports.serving_stdio.get():
        exchange.scope.set_attributes(transports.PIPE)
    return exchange


async def _handle(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    request, call_next = argument(args, kwargs, 0, "ctx"), argument(args, kwargs, 1, "call_next")
    if len(args) + len(kwargs) != 2 or not callable(call_next):
        return await wrapped(*args, **kwargs)
    exchange, on_stdio = _serve(request), transports.serving_stdio.get()
    transports.serving_stdio.set(False)  # The handler may call another server in memory.
    try:
        return await within(exchange, call_next, request)
    finally:
        transports.serving_stdio.set(on_stdio)


def _send(args: Arguments, kwargs: Keywords, connection: transports.Connection | None) -> Exchange:
    method, params = argument(args, kwargs, 0, "method"), argument(args, kwargs, 1, "params")
    return client.send(method, params or {}, connection)


async def _dispatch(
    wrapped: Callable[..., Any], dispatcher: object, args: Arguments, kwargs: Keywords
) -> Any:
    """The SDK opens the span in here, or beforehand if the client has middleware."""
    outer, connection = _connection.get(), transports.connection_of(dispatcher)
    _connection.set(connection)
    try:
        return await wrapped(*args, **kwargs)
    finally:
        _connection.set(outer)
        with _GUARD:
            opened_before = "_span" in (argument(args, kwargs, 2, "opts") or ())
            if connection and opened_before and (scope := current_scope()):
                scope.set_attributes(connection())


def _send_span(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    with _GUARD:
        holder = _resolve("mcp.shared._otel:SendSpan")
        exchange = _send(args, kwargs, _connection.get())
        return _sending(exchange, holder(exchange.scope.span))
    return wrapped(*args, **kwargs)


@contextmanager
def _sending(exchange: Exchange, sent: Any) -> Iterator[Any]:
    """The SDK puts the request's id on the span, and the current trace context into `_meta`."""
    with exchange:
        yield sent
        with _GUARD:
            exchange.read(sent.response)


async def _send_request(
    wrapped: Callable[..., Any], dispatcher: object, args: Arguments, kwargs: Keywords
) -> Any:
    exchange = None
    with _GUARD:
        exchange = _send(args, kwargs, transports.connection_of(dispatcher))
    return await within(exchange, wrapped, *args, **kwargs)


def _no_span(_wrapped: object, _: object, _args: Arguments, kwargs: Keywords) -> Any:
    with _GUARD:
        if isinstance(scope := current_scope(), SentRequest | ToolCall):
            scope.set_attributes({c.JSONRPC_REQUEST_ID: kwargs["attributes"].get(c.JSONRPC_REQUEST_ID)})
    return nullcontext(INVALID_SPAN)


SENDING = (
    Patch("mcp.client.session", "send_span", _send_span),
    Patch(_DISPATCHER, "send_span", _send_span),
    Patch(_DISPATCHER, "JSONRPCDispatcher.send_raw_request", _dispatch),
)
# Before 2.4 the SDK's span ends without having seen the response, so ours goes around the whole request.
SENDING_BEFORE_2_4 = (
    Patch(_DISPATCHER, "otel_span", _no_span),
    Patch(_DISPATCHER, "JSONRPCDispatcher.send_raw_request", _send_request),
)
SERVING = (Patch("mcp.server._otel", "OpenTelemetryMiddleware.__call__", _handle),)
