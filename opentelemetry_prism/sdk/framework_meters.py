"""The metrics of a framework that traces itself, where they have the names of ours.

Two instruments of one name make the SDK warn of conflicting identities, and a backend add them up.
"""

from typing import Any

from opentelemetry import metrics as api
from opentelemetry.context import Context
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.trace import get_current_span
from opentelemetry.util.types import Attributes
from wrapt import ObjectProxy

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.sdk.framework_spans import SCOPES
from opentelemetry_prism.tracing import metrics, values

# A traced client measures its calls, and `framework_spans` measures the rest.
_DROPPED = {
    each.name for each in (metrics.TOKEN_USAGE, metrics.OPERATION_DURATION, metrics.FIRST_CHUNK_DURATION)
}
_JOINED = {
    each.name: each
    for each in (metrics.AGENT_DURATION, metrics.TOOL_DURATION, metrics.INVOKE_WORKFLOW_DURATION)
}


class JoiningMeterProvider(MeterProvider):
    def get_meter(self, name: str, *args: Any, **kwargs: Any) -> Any:
        meter = super().get_meter(name, *args, **kwargs)
        return _FrameworkMeter(meter) if isinstance(name, str) and name.startswith(SCOPES) else meter


class _FrameworkMeter(ObjectProxy):  # type: ignore[type-arg]
    def create_histogram(self, name: str, unit: str = "", *args: Any, **kwargs: Any) -> Any:
        if name in _DROPPED:
            return api.NoOpHistogram(name)
        if name in _JOINED and unit == _JOINED[name].unit:
            return _Joined(_JOINED[name])
        return self.__wrapped__.create_histogram(name, unit, *args, **kwargs)


class _Joined(api.Histogram):
    """Records on our instrument."""

    def __init__(self, ours: metrics.Histogram) -> None:
        self._ours = ours

    @guarded("Recording a framework's metric")
    def record(self, amount: float, attributes: Attributes = None, context: Context | None = None) -> None:
        seconds = values.number(amount)
        if seconds is not None and seconds >= 0 and (recorder := metrics.recorder()):
            labels = tuple(values.text((attributes or {}).get(key)) for key in self._ours.labels)
            recorder.record(self._ours, seconds, labels, metrics.exemplar(get_current_span(context), None))
