"""The histograms that we add up ourselves equal the SDK's."""

import math
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.sdk.metrics import Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.trace import SpanContext, TraceFlags

import opentelemetry_prism as prism
from opentelemetry_prism import conventions as c
from opentelemetry_prism.sdk.histograms import OwnHistograms
from opentelemetry_prism.tracing import metrics
from tests.support.processes import run_app
from tests.support.wiring import CALL

CUMULATIVE, DELTA = AggregationTemporality.CUMULATIVE, AggregationTemporality.DELTA
HISTOGRAMS = [each for each in vars(metrics).values() if isinstance(each, metrics.Histogram)]
FLUSH = "from opentelemetry import metrics; metrics.get_meter_provider().force_flush()\n"


class Pipeline:
    def __init__(self, temporality, *, own):
        self._reader = InMemoryMetricReader({Histogram: temporality})
        provider = MeterProvider([self._reader], views=prism.low_cardinality_views(), shutdown_on_exit=False)
        self.histograms = OwnHistograms(temporality) if own else None
        if own:
            self.histograms.attach(provider)
        self.recorder = metrics.Recorder(provider, self.histograms.point if own else metrics.Point)

    def collect(self):
        """Each point of our scope, by its metric and labels."""
        data = self._reader.get_metrics_data()
        data = self.histograms.merged(data) if data and self.histograms else data
        entries = data.resource_metrics[0].scope_metrics if data else []
        # SDK 1.41 always measures itself too.
        entries = [entry for entry in entries if entry.scope.name.startswith("opentelemetry_prism")]
        assert len(entries) <= 1
        points = [
            ((entry.scope, *identity(metric), frozenset(point.attributes.items())), point)
            for entry in entries
            for metric in entry.metrics
            for point in metric.data.data_points
        ]
        assert len(dict(points)) == len(points)
        return dict(points)


def identity(metric):
    return metric.name, metric.unit, metric.description, metric.data.aggregation_temporality


def facts(point):
    times = ("start_time_unix_nano", "time_unix_nano")
    return {name: value for name, value in vars(point).items() if name not in times}


def span_context(flags, number):
    return SpanContext(number, number + 1, False, TraceFlags(flags))


# Sums of these are exact, in whatever order they are added.
amounts = st.integers(0, 2**27) | st.integers(0, 2**16).map(lambda n: n / 64) | st.sampled_from([0, 1, 4, -1])
numbers = st.integers(1, 2**40)
sources = st.none() | st.tuples(st.builds(span_context, st.sampled_from([0, 1, 2, 3]), numbers), numbers)
labels = st.sampled_from([None, "a", 443])
records = st.tuples(st.sampled_from(HISTOGRAMS), amounts, labels, sources)


@pytest.mark.parametrize("temporality", [CUMULATIVE, DELTA])
@pytest.mark.parametrize("shared_from", [1, math.inf])
@given(st.lists(st.tuples(st.lists(records, max_size=12), st.booleans()), min_size=2, max_size=4))
def test_our_histograms_equal_the_sdks(temporality, shared_from, collections):
    ours, _ = both = Pipeline(temporality, own=True), Pipeline(temporality, own=False)
    for number, (measured, counted) in enumerate(collections):
        ours.histograms.has_other_readers = number >= shared_from
        for each in both:
            for histogram, amount, label, source in measured * 2:
                each.recorder.record_now(histogram, amount, (label,) * len(histogram.labels), source)
            if counted:
                each.recorder.meter.create_counter(c.EVALUATION_COUNT).add(1)
        got, expected = ({key: facts(point) for key, point in each.collect().items()} for each in both)
        assert got == expected
        assert bool(got) or not any(record[1] >= 0 for record in measured)


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize("temporality", [CUMULATIVE, DELTA])
def test_a_series_starts_when_it_was_made_or_for_delta_at_the_last_collection(temporality, own):
    pipeline, points, began = Pipeline(temporality, own=own), [], time.time_ns()
    for amount in (0.01, 0.02):  # Each is a bucket's upper bound.
        pipeline.recorder.record_now(metrics.TOOL_DURATION, amount, ("t", None, None, None), None)
        points += pipeline.collect().values()
    first, second = points
    assert began <= first.start_time_unix_nano <= first.time_unix_nano <= second.time_unix_nano
    start = first.time_unix_nano if temporality is DELTA else first.start_time_unix_nano
    assert second.start_time_unix_nano == start
    assert second.bucket_counts[:3] == (temporality is CUMULATIVE, 1, 0)


def token_usage(receiver):
    """Of each request."""
    return [
        metric
        for request in receiver.kept
        if request.path.endswith("/metrics")
        for resource in ExportMetricsServiceRequest.FromString(request.body).resource_metrics
        for scope in resource.scope_metrics
        for metric in scope.metrics
        if metric.name == c.TOKEN_USAGE
    ]


def totals(receiver):
    return [sum(point.sum for point in metric.histogram.data_points) for metric in token_usage(receiver)]


@pytest.mark.parametrize(("preference", "expected"), [("cumulative", 21), ("delta", 14)])
def test_a_child_reports_only_its_own_and_the_exit_reports_the_rest(receiver, preference, expected):
    child = f"import os, sys\nif not os.fork():\n    exec({CALL!r})\n    sys.exit()\nos.wait()\n"
    run_app(
        CALL + FLUSH + CALL + child + CALL,
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
        OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=preference,
        OTEL_TRACES_SAMPLER="always_off",  # So the SDK has no metric of delivery to report.
        PYTHONWARNINGS="ignore:This process",
    )
    assert totals(receiver) == [7, 7, expected]


def test_a_program_that_measures_nothing_sends_nothing(receiver):
    run_app(FLUSH, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert receiver.requests == []


def test_a_reader_that_is_added_later_gets_what_follows_and_ours_goes_on(receiver):
    source = f"""{CALL}{FLUSH}
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
reader, provider = InMemoryMetricReader(), metrics.get_meter_provider()
if can_add := hasattr(provider, "add_metric_reader"):
    provider.add_metric_reader(reader)
{CALL}
for entry in reader.get_metrics_data().resource_metrics[0].scope_metrics if can_add else ():
    for metric in entry.metrics:
        if metric.name in ("{c.TOKEN_USAGE}", "{c.COLLECTION_HOOK}"):
            print([point.sum for point in metric.data.data_points])
"""
    result = run_app(source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert result.stdout == ("[3, 4]\n" if hasattr(MeterProvider, "add_metric_reader") else "")
    assert totals(receiver) == [7, 14]


@pytest.mark.parametrize(
    ("variable", "value", "kind", "exemplars"),
    [
        ("METRICS_EXEMPLAR_FILTER", "trace_based", "histogram", 1),
        ("METRICS_EXEMPLAR_FILTER", "always_off", "histogram", 0),
        ("METRICS_EXPORTER", "otlp,console", "histogram", 1),
        (
            "EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION",
            "base2_exponential_bucket_histogram",
            "exponential_histogram",
            1,
        ),
    ],
)
def test_the_standard_variables_hold(receiver, variable, value, kind, exemplars):
    result = run_app(CALL, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, **{f"OTEL_{variable}": value})
    (metric,) = token_usage(receiver)
    points = getattr(metric, kind).data_points
    assert [(point.sum, len(point.exemplars)) for point in points] == [(3, exemplars), (4, exemplars)]
    assert (c.TOKEN_USAGE in result.stdout) is ("console" in value)
