"""Instruments whose labels and series are bounded, whatever names the app uses.

Measurements reach their series through `measurements`. The tables take no lock.
Threads that race at a cap may each add one entry past it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from opentelemetry.context import Context, create_key
from opentelemetry.metrics import Counter, Meter, MeterProvider, get_meter_provider
from opentelemetry.metrics import Histogram as _Instrument
from opentelemetry.trace import INVALID_SPAN_CONTEXT, NonRecordingSpan, Span, SpanContext

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.privacy.masking import mask
from opentelemetry_prism.tracing import contexts, endings, measurements, providers
from opentelemetry_prism.version import __version__

# Leaves room for the `other` series under the SDK's own cap of 2,000, past which it drops every label.
MAX_SERIES = 1900
_MAX_CACHED = 4096
_FIXED_LABELS = frozenset({c.TOKEN_TYPE, c.WORKFLOW_STATUS})

# In the context of a measurement: when it was made, since it reaches the SDK later.
MEASURED_AT = create_key("prism-measured-at")

LabelValues = tuple[str | int | None, ...]
Labels = dict[str, str | int]
Instrument = _Instrument
# The span that a measurement is about, and when it was made.
Source = tuple[SpanContext, int] | None


@dataclass(frozen=True, slots=True, eq=False)
class Histogram:
    name: str
    unit: str
    description: str
    buckets: tuple[float, ...]
    labels: tuple[str, ...]


_CALL = (c.OPERATION, c.PROVIDER, c.REQUEST_MODEL, c.RESPONSE_MODEL, c.SERVER_ADDRESS, c.SERVER_PORT)

AGENT_DURATION = Histogram(
    c.AGENT_DURATION,
    "s",
    "How long an agent's run took.",
    c.AGENT_SECONDS_BUCKETS,
    (c.OPERATION, c.AGENT_NAME, c.ERROR_TYPE),
)
TOOL_DURATION = Histogram(
    c.TOOL_DURATION,
    "s",
    "How long a tool call took.",
    c.CALL_SECONDS_BUCKETS,
    (c.TOOL_NAME, c.TOOL_TYPE, c.AGENT_NAME, c.ERROR_TYPE),
)
OPERATION_DURATION = Histogram(
    c.OPERATION_DURATION, "s", "How long a model call took.", c.CALL_SECONDS_BUCKETS, (*_CALL, c.ERROR_TYPE)
)
TOKEN_USAGE = Histogram(
    c.TOKEN_USAGE, "{token}", "Tokens that a model call used.", c.TOKEN_BUCKETS, (*_CALL, c.TOKEN_TYPE)
)
WORKFLOW_DURATION = Histogram(
    c.WORKFLOW_DURATION,
    "s",
    "How long a workflow took.",
    c.AGENT_SECONDS_BUCKETS,
    (c.WORKFLOW_ID, c.WORKFLOW_STATUS),
)
INVOKE_WORKFLOW_DURATION = Histogram(
    c.INVOKE_WORKFLOW_DURATION,
    "s",
    "How long a workflow took.",
    c.WORKFLOW_SECONDS_BUCKETS,
    (c.WORKFLOW_NAME, c.ERROR_TYPE),
)
FIRST_CHUNK_DURATION = Histogram(
    c.FIRST_CHUNK_DURATION, "s", "How long a stream took to begin its output.", c.CALL_SECONDS_BUCKETS, _CALL
)
# Each counter's unit and description.
_COUNTERS = {
    c.FEEDBACK_COUNT: ("{feedback}", "Feedback given on runs."),
    c.EVALUATION_COUNT: ("{evaluation}", "Evaluations of runs."),
}


class Point:
    """One instrument with one set of labels."""

    def __init__(self, histogram: Histogram, instrument: Instrument, labels: Labels) -> None:
        self.histogram, self.instrument, self.labels = histogram, instrument, labels

    def record(self, amount: float, source: Source) -> None:
        self.instrument.record(amount, self.labels, _context(source))


MakePoint = Callable[[Histogram, Instrument, Labels], Point]


def _context(source: Source) -> Context:
    """Never empty, or the SDK would take the span of the thread that happens to collect."""
    span, at = source or (INVALID_SPAN_CONTEXT, None)
    return Context({contexts.SPAN: NonRecordingSpan(span), MEASURED_AT: at})


class _Series:
    """One instrument, and the label sets that it has been given."""

    def __init__(
        self, histogram: Histogram, meter: Meter, kept: dict[str, set[str | int]], make: MakePoint
    ) -> None:
        instrument = meter.create_histogram(
            histogram.name,
            histogram.unit,
            histogram.description,
            explicit_bucket_boundaries_advisory=histogram.buckets,
        )
        self.cache: dict[LabelValues, Point] = {}
        self._make = partial(make, histogram, instrument)
        self._keys = histogram.labels
        self._kept = kept
        self._admitted: dict[tuple[tuple[str, str | int], ...], Point] = {}

    def admit(self, values: LabelValues) -> Point:
        pairs = zip(self._keys, values, strict=True)
        labels = {key: self._bounded(key, value) for key, value in pairs if value is not None}
        if len(self._admitted) >= MAX_SERIES and tuple(labels.items()) not in self._admitted:
            labels = {key: value if key in _FIXED_LABELS else c.OTHER for key, value in labels.items()}
        point = self._admitted.setdefault(tuple(labels.items()), self._make(labels))
        if len(self.cache) >= _MAX_CACHED:
            self.cache.clear()
        self.cache[values] = point
        return point

    def _bounded(self, key: str, value: str | int) -> str | int:
        if key in _FIXED_LABELS:
            return value
        if isinstance(value, str):
            # A lone surrogate would fail the encoding of every later export.
            value = mask(value).encode(errors="replace").decode()
        kept = self._kept.setdefault(key, set())
        if len(kept) < settings.current().max_label_values:
            kept.add(value)
        return value if value in kept else c.OTHER


class Recorder:
    """Our instruments on one provider. They share each label's values, so their series can be joined."""

    def __init__(self, provider: MeterProvider, make_point: MakePoint = Point) -> None:
        # Queues `record_now`, with no Python call of its own.
        self.record: Callable[[Histogram, float, LabelValues, Source], None] = partial(
            measurements.add, self.record_now
        )
        self.is_collected = False
        self._make_point = make_point
        self.provider = provider
        self._meter: Meter | None = None
        self._kept: dict[str, set[str | int]] = {}
        self._series: dict[Histogram, _Series] = {}
        self._counters: dict[str, Counter] = {}

    @property
    def meter(self) -> Meter:
        self._meter = self._meter or self.provider.get_meter(c.SCOPE_NAME, __version__)
        return self._meter

    def count(self, name: str, labels: dict[str, str | bool], source: Source) -> None:
        """Adds one. Each label must come from a fixed set of values."""
        measurements.add(self._count, name, labels, source)

    def _count(self, name: str, labels: dict[str, str | bool], source: Source) -> None:
        if name not in self._counters:
            self._counters[name] = self.meter.create_counter(name, *_COUNTERS[name])
        self._counters[name].add(1, labels, _context(source))

    def record_now(self, histogram: Histogram, amount: float, values: LabelValues, source: Source) -> None:
        """Only for a function that `measurements` calls. `values` are in the order of `histogram.labels`."""
        series = self._series.get(histogram)
        if series is None:
            series = _Series(histogram, self.meter, self._kept, self._make_point)
            series = self._series.setdefault(histogram, series)
        (series.cache.get(values) or series.admit(values)).record(amount, source)


_known: tuple[MeterProvider | None, Recorder | None] = (None, None)
_distros: Recorder | None = None
# The same, once its provider is seen to be the global one, which the API lets no one replace.
_settled: Recorder | None = None


def use_points(provider: MeterProvider, make_point: MakePoint) -> None:
    """For the distro's own provider."""
    global _distros
    _distros = Recorder(provider, make_point)


def recorder() -> Recorder | None:
    """None while the provider is one of the API's placeholders, which record nothing."""
    global _known, _settled
    if _settled and not providers._swapped:
        return _settled
    provider, (known, found) = providers.meter_provider(), _known
    if _distros and _distros.provider is provider:
        found = _distros
        if found.is_collected and provider is get_meter_provider():
            _settled = found
    elif known is not provider:
        placeholder = type(provider).__module__.startswith("opentelemetry.metrics")
        _, found = _known = provider, None if placeholder else Recorder(provider)
    # This takes the SDK's locks, so a call that has interrupted the SDK leaves it to the next.
    if found is not None and not found.is_collected and not endings.interrupts("opentelemetry.sdk.metrics"):
        measurements.record_before_collections(found.meter)
        found.is_collected = True
    return found


def exemplar(span: Span, at: int | None) -> Source:
    """For a span's measurements. It does not keep the span alive while they wait."""
    return span.get_span_context(), at or time.time_ns()
