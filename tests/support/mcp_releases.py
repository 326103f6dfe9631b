"""What differs between mcp 1 and mcp 2, so that one test runs on both."""

from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta

import anyio
import mcp
from mcp import types

if hasattr(mcp, "Client"):
    from mcp.server.mcpserver import Context
    from mcp.server.mcpserver import MCPServer as Server

    Error = mcp.MCPError
    # The protocol's eras, the default first, and the request with which that one opens a connection.
    MODES, GREETING = ("auto", "legacy"), "server/discover"
    MISSING_RESOURCE = "-32602"
    seconds = float

    def connect(target, mode="legacy"):
        on_stdio = isinstance(target, mcp.StdioServerParameters)  # Which 2.0 does not take as it is.
        return mcp.Client(mcp.stdio_client(target) if on_stdio else target, mode=mode)

    def refuse_calls(server, name, code, message):
        @server.tool(name)
        async def refuse(query: str) -> str:
            raise Error(code=code, message=message)

    async def call_with_meta(client, name, meta):
        return await client.call_tool(name, meta=meta)

else:
    from mcp.client import streamable_http
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as Server
    from mcp.shared.memory import create_client_server_memory_streams

    Error = mcp.McpError
    MODES, GREETING = ("legacy",), "initialize"
    MISSING_RESOURCE = "0"
    _http = getattr(streamable_http, "streamable_http_client", None) or streamable_http.streamablehttp_client

    def seconds(count):
        return timedelta(seconds=count)

    @asynccontextmanager
    async def connect(target, mode="legacy"):
        async with AsyncExitStack() as stack:
            if isinstance(target, Server):
                streams, served = await stack.enter_async_context(create_client_server_memory_streams())
                group, server = await stack.enter_async_context(anyio.create_task_group()), target._mcp_server
                stack.callback(group.cancel_scope.cancel)
                group.start_soon(server.run, *served, server.create_initialization_options())
            else:
                transport = _http(target) if isinstance(target, str) else mcp.stdio_client(target)
                streams = await stack.enter_async_context(transport)
            session = await stack.enter_async_context(mcp.ClientSession(*streams[:2]))
            await session.initialize()
            yield session

    def refuse_calls(server, name, code, message):
        """A tool's own exception would become a result with `isError`."""
        handlers = server._mcp_server.request_handlers
        call_tool = handlers[types.CallToolRequest]

        async def refuse(request):
            if request.params.name == name:
                raise Error(types.ErrorData(code=code, message=message))
            return await call_tool(request)

        handlers[types.CallToolRequest] = refuse

    async def call_with_meta(client, name, meta):
        request = types.CallToolRequest(params=types.CallToolRequestParams(name=name, _meta=meta))
        return await client.send_request(
            request=types.ClientRequest(request), result_type=types.CallToolResult
        )


__all__ = [
    "GREETING",
    "MISSING_RESOURCE",
    "MODES",
    "Context",
    "Error",
    "Server",
    "call_with_meta",
    "connect",
    "refuse_calls",
    "seconds",
]
