"""How a session reaches the other side. Only its transport knows, and they share nothing but two streams."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.clients.attempts import DEFAULT_PORTS
from opentelemetry_prism.instrumentation.features import Feature, Undo, undo_all
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.tracing import values
from opentelemetry_prism.tracing.scopes import Attributes
from opentelemetry_prism.variables import ContextVar

# Asked when a request has ended, since the answer to the first one brings the session's id.
Connection = Callable[[], Attributes]

PIPE: Attributes = {c.NETWORK_TRANSPORT: "pipe"}
_HTTP: Attributes = {c.NETWORK_TRANSPORT: "tcp", c.NETWORK_PROTOCOL: "http"}
_GUARD = Guard("Tracing an MCP transport")

# By the id of the stream that a session writes to, which may allow no weak reference.
_open: dict[int, Connection] = {}
# For mcp 2, whose handlers are not shown their streams.
serving_stdio: ContextVar[bool] = ContextVar("prism_mcp_serving_stdio", default=False)


def connection_of(writer: object) -> Connection | None:
    """`writer` is a session on mcp 1, and a dispatcher on mcp 2."""
    return _open.get(id(getattr(writer, "_write_stream", None)))


def of_http_request(request: Any) -> Attributes:
    """What a server knows of its client. One that came over a Unix socket has no address."""
    host, port = request.client or (None, None)
    return {
        **_HTTP,
        c.NETWORK_TRANSPORT: "tcp" if host else None,
        c.CLIENT_ADDRESS: host or None,
        c.CLIENT_PORT: port or None,
        c.MCP_SESSION_ID: values.identifier(request.headers.get("mcp-session-id")),
    }


@guarded("Tracing an MCP transport")
def _of_url(url: object) -> Attributes:
    try:
        address = urlsplit(str(url))
        port = address.port or DEFAULT_PORTS.get(address.scheme)
    except ValueError:  # The SDK will report it.
        return _HTTP
    return {**_HTTP, c.SERVER_ADDRESS: address.hostname, c.SERVER_PORT: port}


@asynccontextmanager
async def _noting(transport: Any, attributes: Attributes) -> AsyncIterator[Any]:
    async with transport as streams:
        key = 0
        with _GUARD:
            key = id(streams[1])
            _open[key] = lambda: attributes
        try:
            yield streams
        finally:
            _open.pop(key, None)


@asynccontextmanager
async def _serving(transport: Any) -> AsyncIterator[Any]:
    serving_stdio.set(True)
    try:
        async with _noting(transport, PIPE) as streams:
            yield streams
    finally:
        serving_stdio.set(False)


def _stdio_client(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    return _noting(wrapped(*args, **kwargs), PIPE)


def _stdio_server(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    return _serving(wrapped(*args, **kwargs))


def _sse_client(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    return _noting(wrapped(*args, **kwargs), _of_url(argument(args, kwargs, 0, "url")) or {})


def _post_writer(wrapped: Callable[..., Any], transport: Any, args: Arguments, kwargs: Keywords) -> Any:
    """No coroutine function: the first request may be sent before the writer's task has begun."""
    writing = wrapped(*args, **kwargs)
    with _GUARD:
        key, address = id(argument(args, kwargs, 3, "write_stream")), _of_url(transport.url) or {}
        _open[key] = lambda: {**address, c.MCP_SESSION_ID: values.identifier(transport.session_id)}
        return _forgetting(key, writing)
    return writing


async def _forgetting(key: int, writing: Awaitable[Any]) -> Any:
    try:
        return await writing
    finally:
        _open.pop(key, None)


class _Exported:
    """A patch on a function that other modules have imported by name. For pickle, all get the same object."""

    def __init__(self, patch: Patch, *importers: str) -> None:
        self._patch, self._importers = patch, importers

    def apply(self) -> Undo:
        done, name = [self._patch.apply()], self._patch.name
        patched = getattr(sys.modules[self._patch.module], name)
        for module in map(sys.modules.get, self._importers):
            if getattr(module, name, None) is patched.__wrapped__:
                setattr(module, name, patched)
                done.append(partial(_restore, module, name, patched))
        return partial(undo_all, done)


def _restore(module: Any, name: str, patched: Any) -> None:
    original = patched.__wrapped__
    if vars(module).get(name) is patched:
        setattr(module, name, original)


_SERVERS = ("mcp.server.mcpserver.server", "mcp.server.fastmcp.server")

FEATURES = (
    Feature(None, [Patch("mcp.client.streamable_http", "StreamableHTTPTransport.post_writer", _post_writer)]),
    Feature(None, [Patch("mcp.client.sse", "sse_client", _sse_client)]),
    Feature(
        None,
        [_Exported(Patch("mcp.client.stdio", "stdio_client", _stdio_client), "mcp", "mcp.client.client")],
    ),
    Feature(None, [_Exported(Patch("mcp.server.stdio", "stdio_server", _stdio_server), "mcp", *_SERVERS)]),
)
