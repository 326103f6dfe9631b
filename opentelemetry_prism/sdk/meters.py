"""The meter provider, and our OTLP metric exporter."""

from typing import Any

from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider, ObservableCounter
from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    MetricExporter,
    MetricExportResult,
    MetricReader,
    MetricsData,
    PeriodicExportingMetricReader,
)
from opentelemetry.sdk.metrics.view import (
    Aggregation,
    ExplicitBucketHistogramAggregation,
    ExponentialBucketHistogramAggregation,
)
from opentelemetry.sdk.resources import Resource

from opentelemetry_prism import settings
from opentelemetry_prism.export.best_effort import BestEffortSender
from opentelemetry_prism.export.endpoint import Endpoint
from opentelemetry_prism.forks import importing
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.sdk.compat import forked
from opentelemetry_prism.sdk.framework_meters import JoiningMeterProvider
from opentelemetry_prism.sdk.lean_points import LeanPoint
from opentelemetry_prism.sdk.views import low_cardinality_views
from opentelemetry_prism.tracing import metrics

_DELTA_INSTRUMENTS: dict[str, tuple[type, ...]] = {
    "cumulative": (),
    "delta": (Counter, Histogram, ObservableCounter),
    "lowmemory": (Counter, Histogram),
}
_HISTOGRAMS: dict[str, type[Aggregation]] = {
    "explicit_bucket_histogram": ExplicitBucketHistogramAggregation,
    "base2_exponential_bucket_histogram": ExponentialBucketHistogramAggregation,
}


class OtlpMetricExporter(MetricExporter):
    """Over the spans' transport, so the same protocols and rules for credentials hold."""

    def __init__(self, endpoint: Endpoint) -> None:
        prefix = "OTEL_EXPORTER_OTLP_METRICS"
        delta = settings.choice(f"{prefix}_TEMPORALITY_PREFERENCE", _DELTA_INSTRUMENTS, "cumulative")
        histogram = settings.choice(
            f"{prefix}_DEFAULT_HISTOGRAM_AGGREGATION", _HISTOGRAMS, "explicit_bucket_histogram"
        )
        super().__init__(dict.fromkeys(delta, AggregationTemporality.DELTA), {Histogram: histogram()})
        self._sender = BestEffortSender(endpoint)

    def export(
        self, metrics_data: MetricsData, timeout_millis: float = 10_000, **kwargs: Any
    ) -> MetricExportResult:
        with Guard("Exporting metrics"):
            with importing():
                from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
            if not self._sender.paused and self._sender.send(
                encode_metrics(metrics_data).SerializeToString()
            ):
                return MetricExportResult.SUCCESS
        return MetricExportResult.FAILURE

    def force_flush(self, timeout_millis: float = 10_000) -> bool:
        return True

    def shutdown(self, timeout_millis: float = 30_000, **kwargs: Any) -> None:
        self._sender.close()


def meter_provider(resource: Resource, endpoint: Endpoint | None, others: list[Any]) -> MeterProvider:
    """`others` are exporters or, like Prometheus's, readers."""
    exporters = [OtlpMetricExporter(endpoint), *others] if endpoint else others
    readers = [
        item if isinstance(item, MetricReader) else forked.build(PeriodicExportingMetricReader, item)
        for item in exporters
    ]
    metrics.point_class = LeanPoint
    provider = forked.build(
        JoiningMeterProvider, readers, resource, views=low_cardinality_views(), shutdown_on_exit=False
    )
    forked.watch_instruments(provider)
    return provider
