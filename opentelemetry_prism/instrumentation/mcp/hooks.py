"""What is recorded, and the ways to it in each series of the SDK."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.mcp import client, dispatchers, sessions, transports
from opentelemetry_prism.instrumentation.mcp.exchanges import Exchange, within
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch


@guarded("Tracing an MCP tool call")
def _open_call(args: Arguments, kwargs: Keywords) -> Exchange:
    return client.call_tool(argument(args, kwargs, 0, "name"), argument(args, kwargs, 1, "arguments"))


async def _call_tool(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    return await within(_open_call(args, kwargs), wrapped, *args, **kwargs)


_SESSION_CALL = Patch("mcp.client.session", "ClientSession.call_tool", _call_tool)

FEATURES = (
    Feature(
        "a client's tool calls",
        (Patch("mcp.client.client", "Client.call_tool", _call_tool), _SESSION_CALL),
        (_SESSION_CALL,),
    ),
    Feature(
        "a client's other requests", dispatchers.SENDING, dispatchers.SENDING_BEFORE_2_4, sessions.SENDING
    ),
    Feature("the requests that a server answers", dispatchers.SERVING, sessions.SERVING),
    *transports.FEATURES,
)
