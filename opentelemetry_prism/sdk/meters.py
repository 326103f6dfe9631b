"""The meter provider, and our OTLP metric exporter."""

import os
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
from opentelemetry_prism.sdk.histograms import OwnHistograms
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
    """Over the spans' transport, so the same protocols and rules for credentials hold.

    As a provider's only exporter, it adds up our histograms itself wherever that gives what the SDK would.
    """

    def __init__(self, endpoint: Endpoint, *, alone: bool = False) -> None:
        prefix = "OTEL_EXPORTER_OTLP_METRICS"
        delta = settings.choice(f"{prefix}_TEMPORALITY_PREFERENCE", _DELTA_INSTRUMENTS, "cumulative")
        histogram = settings.choice(
            f"{prefix}_DEFAULT_HISTOGRAM_AGGREGATION", _HISTOGRAMS, "explicit_bucket_histogram"
        )
        super().__init__(dict.fromkeys(delta, AggregationTemporality.DELTA), {Histogram: histogram()})
        self._sender = BestEffortSender(endpoint)
        self.histograms: OwnHistograms | None = None
        by_trace = settings.text("OTEL_METRICS_EXEMPLAR_FILTER") in (None, "trace_based")
        if alone and by_trace and histogram is ExplicitBucketHistogramAggregation:
            kinds = AggregationTemporality
            self.histograms = OwnHistograms(kinds.DELTA if Histogram in delta else kinds.CUMULATIVE)

    def export(
        self, metrics_data: MetricsData, timeout_millis: float = 10_000, **kwargs: Any
    ) -> MetricExportResult:
        with Guard("Exporting metrics"):
            data = self.histograms.merged(metrics_data) if self.histograms else metrics_data
            if data is None:
                return MetricExportResult.SUCCESS
            with importing():
                from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
            if not self._sender.paused and self._sender.send(encode_metrics(data).SerializeToString()):
                return MetricExportResult.SUCCESS
        return MetricExportResult.FAILURE

    def force_flush(self, timeout_millis: float = 10_000) -> bool:
        return True

    def shutdown(self, timeout_millis: float = 30_000, **kwargs: Any) -> None:
        self._sender.close()


class _Provider(JoiningMeterProvider):
    histograms: OwnHistograms | None = None

    if hasattr(MeterProvider, "add_metric_reader"):

        def add_metric_reader(self, metric_reader: MetricReader) -> None:
            if self.histograms:
                self.histograms.has_other_readers = True
            super().add_metric_reader(metric_reader)


def meter_provider(resource: Resource, endpoint: Endpoint | None, others: list[Any]) -> MeterProvider:
    """`others` are exporters or, like Prometheus's, readers."""
    ours = OtlpMetricExporter(endpoint, alone=not others) if endpoint else None
    exporters = [ours, *others] if ours else others
    readers = [
        item if isinstance(item, MetricReader) else forked.build(PeriodicExportingMetricReader, item)
        for item in exporters
    ]
    provider = forked.build(
        _Provider, readers, resource, views=low_cardinality_views(), shutdown_on_exit=False
    )
    forked.watch_instruments(provider)
    if ours and (histograms := ours.histograms):
        provider.histograms = histograms
        histograms.attach(provider)
        metrics.use_points(provider, histograms.point)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=histograms.clear)
    return provider
