"""Our own histograms, added up here for our own exporter.

For each measurement the SDK cleans, filters, sorts and hashes the labels, to find the series. Ours come in a
few known sets, and each set has a point that knows its series.
"""

import math
import time
from bisect import bisect_left
from dataclasses import replace
from threading import Lock

from opentelemetry.metrics import MeterProvider
from opentelemetry.sdk.metrics import Exemplar
from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    Histogram,
    HistogramDataPoint,
    Metric,
    MetricsData,
    ScopeMetrics,
)
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, TraceFlags

from opentelemetry_prism import conventions as c
from opentelemetry_prism.tracing import metrics
from opentelemetry_prism.version import __version__

_SCOPE = InstrumentationScope(c.SCOPE_NAME, __version__)

# For each bucket, its latest amount from a sampled span, with the time and that span.
Latest = dict[int, tuple[float, int, SpanContext]]


def exemplars(latest: Latest) -> list[Exemplar]:
    return [
        Exemplar(None, value, at, span.span_id or None, span.trace_id or None)
        for _, (value, at, span) in sorted(latest.items())
    ]


class _Series:
    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.started_at = time.time_ns()
        self.counts = [0] * (len(bounds) + 1)
        self.sum: float = 0
        self.min, self.max = math.inf, -math.inf
        self.latest: Latest = {}


class _OwnPoint(metrics.Point):
    owner: "OwnHistograms"

    def record(self, amount: float, source: metrics.Source) -> None:
        owner, bounds = self.owner, self.histogram.buckets
        if 0 <= amount < math.inf:
            bucket = bisect_left(bounds, amount)
            with owner.lock:
                series = owner.series.get(self) or owner.series.setdefault(self, _Series(bounds))
                series.counts[bucket] += 1
                series.sum += amount
                if amount < series.min:
                    series.min = amount
                if amount > series.max:
                    series.max = amount
                if source and source[0].trace_flags & TraceFlags.SAMPLED:
                    series.latest[bucket] = (amount, source[1], source[0])
        if owner.has_other_readers:
            super().record(amount, source)


class OwnHistograms:
    """What the SDK would give with our views, explicit buckets and the `trace_based` exemplar filter."""

    def __init__(self, temporality: AggregationTemporality) -> None:
        # They get each measurement through the SDK, while our exporter's series go on here.
        self.has_other_readers = False
        self._temporality = temporality
        self._made_at: dict[metrics.Histogram, int] = {}
        self.clear()

    def clear(self) -> None:
        """Also for a forked child: its parent reports what came before."""
        self.lock = Lock()
        self.series: dict[_OwnPoint, _Series] = {}
        self._collected_at = time.time_ns()

    def attach(self, provider: MeterProvider) -> None:
        """A reader calls no exporter while the SDK has no data, so it gets a series that `merged` removes."""
        self._marker = provider.get_meter(__name__).create_up_down_counter(c.COLLECTION_HOOK)

    def point(
        self, histogram: metrics.Histogram, instrument: metrics.Instrument, labels: metrics.Labels
    ) -> metrics.Point:
        if not self._made_at and not self.has_other_readers:
            self._marker.add(0)
        self._made_at.setdefault(histogram, time.time_ns())
        point = _OwnPoint(histogram, instrument, labels)
        point.owner = self
        return point

    def merged(self, data: MetricsData) -> MetricsData | None:
        """Collects, and adds the result to what the SDK has collected. None if there is nothing to send."""
        (resource,) = data.resource_metrics
        ours, scopes = self._collect(), []
        replaced = {each.name for each in list(self._made_at)} if self.has_other_readers else ()
        for entry in resource.scope_metrics:
            if entry.scope == _SCOPE:
                ours += [metric for metric in entry.metrics if metric.name not in replaced]
            elif entry.scope.name != __name__:
                scopes.append(entry)
        if ours:
            scopes.append(ScopeMetrics(_SCOPE, ours, schema_url=""))
        return MetricsData([replace(resource, scope_metrics=scopes)]) if scopes else None

    def _collect(self) -> list[Metric]:
        delta = self._temporality is AggregationTemporality.DELTA
        points: dict[metrics.Histogram, list[HistogramDataPoint]] = {}
        with self.lock:
            since, now = self._collected_at, time.time_ns()
            for point, series in self.series.items():
                histogram = point.histogram
                found = HistogramDataPoint(
                    attributes=point.labels,
                    start_time_unix_nano=max(since, self._made_at[histogram]) if delta else series.started_at,
                    time_unix_nano=now,
                    count=sum(series.counts),
                    sum=series.sum,
                    bucket_counts=tuple(series.counts),
                    explicit_bounds=histogram.buckets,
                    min=series.min,
                    max=series.max,
                    exemplars=exemplars(series.latest),
                )
                points.setdefault(histogram, []).append(found)
                series.latest.clear()
            self._collected_at = now
            if delta:
                self.series.clear()
        return [
            Metric(each.name, each.description, each.unit, Histogram(found, self._temporality))
            for each, found in points.items()
        ]
