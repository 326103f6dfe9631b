"""Metric views that keep ids and free text out of GenAI metrics, ours and other libraries'."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from opentelemetry.context import Context
from opentelemetry.sdk.metrics import (
    Exemplar,
    ExemplarReservoir,
    SimpleFixedSizeExemplarReservoir,
)
from opentelemetry.sdk.metrics.view import View
from opentelemetry.trace import INVALID_SPAN
from opentelemetry.util.types import Attributes

from opentelemetry_prism import conventions as names
from opentelemetry_prism.sdk.compat import series_cap
from opentelemetry_prism.sdk.histograms import Latest, exemplars
from opentelemetry_prism.tracing.contexts import SPAN
from opentelemetry_prism.tracing.metrics import MEASURED_AT

MAX_SERIES = 2000

_SERVER = (names.SERVER_ADDRESS, names.SERVER_PORT, names.ERROR_TYPE)
_GENAI = (
    *_SERVER,
    names.OPERATION,
    names.PROVIDER,
    names.REQUEST_MODEL,
    names.RESPONSE_MODEL,
    names.TOKEN_TYPE,
    names.AGENT_NAME,
    names.TOOL_NAME,
    names.TOOL_TYPE,
    "gen_ai.system",
    "gen_ai.token.modality",
    names.WORKFLOW_NAME,
    "gen_ai.response.finish_reason",
    "openai.response.service_tier",
    "llm.response.finish_reason",
    "llm.response.stop_reason",
    "llm.usage.token_type",
    "stream",
)
_MCP = (
    *_SERVER,
    names.OPERATION,
    names.TOOL_NAME,
    "gen_ai.prompt.name",
    "mcp.method.name",
    "mcp.protocol.version",
    "jsonrpc.protocol.version",
    "rpc.status_code",
    "rpc.response.status_code",
    "network.transport",
    "network.protocol.name",
    "network.protocol.version",
)
# The SDK makes a stream for every view that matches, so no name may match two of these patterns.
_LABELS = {
    "gen_ai.*": _GENAI,
    "llm.*": _GENAI,
    "operation.cost": _GENAI,
    "mcp.*": _MCP,
    # Their own labels can hold a tool's arguments, or an id for each call.
    "agent_framework.*": (*_GENAI, "agent_framework.function.name"),
    "strands.*": (*_GENAI, "tool_name"),
    names.WORKFLOW_DURATION: (names.WORKFLOW_ID, names.WORKFLOW_STATUS),
    names.FEEDBACK_COUNT: (names.FEEDBACK_RATING_BUCKET, names.FEEDBACK_LINKED),
    names.EVALUATION_COUNT: (names.EVALUATION_STATUS,),
}


def low_cardinality_views() -> list[View]:
    """Views for `MeterProvider(views=...)`. They set no aggregation, so each instrument keeps its buckets."""
    return [_view(pattern, labels) for pattern, labels in _LABELS.items()]


def _view(pattern: str, labels: Iterable[str]) -> View:
    return View(
        instrument_name=pattern,
        attribute_keys=set(labels),
        exemplar_reservoir_factory=_reservoir_for,
        **series_cap.view_arguments(MAX_SERIES),
    )


def _reservoir_for(aggregation: type) -> Callable[..., ExemplarReservoir]:
    """The SDK's reservoirs export the labels that a view removed. Ours keep value, time and span."""
    return lambda **shape: (
        _LatestInBucket(shape["boundaries"]) if "boundaries" in shape else _Unlabelled(**shape)
    )


def _time(context: Context, offered_at: int) -> int:
    return cast("int | None", context.get(MEASURED_AT)) or offered_at


class _Unlabelled(SimpleFixedSizeExemplarReservoir):
    def offer(self, value: float, time_unix_nano: int, attributes: Attributes, context: Context) -> None:
        super().offer(value, _time(context, time_unix_nano), None, context)


class _LatestInBucket(ExemplarReservoir):
    def __init__(self, boundaries: Sequence[float]) -> None:
        self._boundaries = boundaries
        self._latest: Latest = {}

    def offer(self, value: float, time_unix_nano: int, attributes: Attributes, context: Context) -> None:
        span: Any = context.get(SPAN) or INVALID_SPAN
        at = _time(context, time_unix_nano)
        self._latest[bisect_left(self._boundaries, value)] = (value, at, span.get_span_context())

    def collect(self, point_attributes: Attributes) -> list[Exemplar]:
        latest, self._latest = self._latest, {}
        return exemplars(latest)
