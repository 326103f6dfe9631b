"""FastMCP's client, which pydantic-ai uses, puts a second span around each of the SDK's requests."""

from collections.abc import Callable
from typing import Any

from fastmcp.telemetry import suppress_fastmcp_telemetry

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch


def _silent_tracer(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    with suppress_fastmcp_telemetry():
        return wrapped(*args, **kwargs)


PATCHES = (Patch("fastmcp.client.telemetry", "get_tracer", _silent_tracer),)
FEATURES = (Feature("its calls", PATCHES),)
