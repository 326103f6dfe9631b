"""FastMCP's client, which pydantic-ai uses, puts a second span around each of the SDK's requests."""

from contextlib import nullcontext
from typing import Any

from opentelemetry.trace import INVALID_SPAN, NoOpTracer

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Patch


class _SilentTracer(NoOpTracer):
    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Any:
        """Unlike the API's own, it leaves the current span current."""
        return nullcontext(INVALID_SPAN)


SILENT_TRACER = _SilentTracer()

FEATURES = (Feature(None, (Patch("fastmcp.client.telemetry", "get_tracer", lambda *_: SILENT_TRACER),)),)
