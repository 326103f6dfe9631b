"""On mcp 1, FastMCP's server puts a second span inside that of each request. On mcp 2 it has the only one."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.mcp.fastmcp_hooks import SILENT_TRACER
from opentelemetry_prism.instrumentation.mcp.spans import ServedRequest, ServedTool
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.tracing.scopes import current_scope


def _get_tracer(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    return (
        SILENT_TRACER if isinstance(current_scope(), ServedRequest | ServedTool) else wrapped(*args, **kwargs)
    )


FEATURES = (
    Feature(
        None,
        (Patch("fastmcp.server.telemetry", "get_tracer", _get_tracer),),
        only_if="mcp.shared.session:RequestResponder",
    ),
)
