"""The lean ways give what the SDK's public ways give, whether they are on or step aside."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.context import Context
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import DropAggregation, View
from opentelemetry.sdk.trace import SpanLimits, TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import (
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    TraceState,
    set_span_in_context,
)

from opentelemetry_prism.sdk.compat import shortcuts
from opentelemetry_prism.sdk.ids import PrivateIdGenerator
from opentelemetry_prism.sdk.lean_points import LeanPoint
from opentelemetry_prism.sdk.lean_spans import LeanTracer, lean
from opentelemetry_prism.tracing.metrics import Point

TRACE_ID = 0xABC
LINKED = SpanContext(5, 6, False)


def under(flags, remote=False, trace_id=TRACE_ID):
    parent = SpanContext(trace_id, 7, remote, TraceFlags(flags), TraceState([("vendor", "value")]))
    return set_span_in_context(NonRecordingSpan(parent), Context())


def traced(**options):
    exporter = InMemorySpanExporter()
    provider = TracerProvider(shutdown_on_exit=False, **{"id_generator": PrivateIdGenerator(), **options})
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider.get_tracer("scope", "1"), exporter


def facts(span):
    context = span.context
    return (
        (span.name, span.kind, span.parent, span.start_time, span.end_time, span.status.status_code),
        (context.trace_id == TRACE_ID, context.trace_flags, list(context.trace_state), context.is_valid),
        repr(dict(span.attributes)),
        [(event.name, event.timestamp, dict(event.attributes)) for event in span.events],
        [link.context for link in span.links],
        (span.dropped_attributes, span.dropped_events, span.dropped_links),
        (span.resource, span.instrumentation_scope),
    )


scalars = st.sampled_from(["", "a", 0, 2**70, 1.5, True, b"a", None, SpanKind.CLIENT])
values = scalars | st.tuples(scalars, scalars) | st.lists(scalars, max_size=2)
many = st.integers(126, 130).map(lambda size: {f"key{number}": number for number in range(size)})
attributes = st.dictionaries(st.sampled_from(["a", "b", "c", "", 1]), values, max_size=3) | many
parents = st.just(Context()) | st.builds(
    under, st.sampled_from([0, 1, 2, 3, 0x81]), st.booleans(), st.sampled_from([TRACE_ID, 0])
)
steps = st.one_of(
    st.tuples(st.just("set_attributes"), attributes),
    st.tuples(st.just("set_attribute"), st.just("a"), values),
    st.sampled_from(
        [
            ("add_event", "event", {"a": 1}, 15),
            ("add_link", LINKED),
            ("update_name", "renamed"),
            ("set_status", StatusCode.ERROR),
            ("end", 20),
        ]
    ),
)


@given(st.lists(st.tuples(parents, st.sampled_from(SpanKind), attributes, st.lists(steps, max_size=4))))
def test_lean_spans_equal_the_sdks(examples):
    tracer, exporter = traced()
    quick = lean(tracer)
    assert isinstance(quick, LeanTracer) is shortcuts.FIT
    seen = []
    for each in (tracer, quick):
        exporter.clear()
        for parent, kind, first, later in examples:
            span = each.start_span("name", parent, kind, dict(first), start_time=10)
            for method, *arguments in later:
                getattr(span, method)(*arguments)
            span.end(30)
        seen.append([facts(span) for span in exporter.get_finished_spans()])
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    "options",
    [
        {"sampler": sampling.TraceIdRatioBased(0.5)},
        {"id_generator": None},
        {"span_limits": SpanLimits(max_span_attributes=3)},
        {"span_limits": SpanLimits(max_attribute_length=3)},
    ],
)
def test_a_tracer_with_other_settings_is_left_as_it_is(options):
    tracer, _ = traced(**options)
    assert lean(tracer) is tracer


def collected(reader):
    data = reader.get_metrics_data()
    return [
        (
            metric.name,
            dict(point.attributes),
            point.sum,
            point.min,
            point.max,
            tuple(point.bucket_counts),
            [(exemplar.value, exemplar.trace_id, exemplar.span_id) for exemplar in point.exemplars],
        )
        for resource in (data.resource_metrics if data else ())
        for scope in resource.scope_metrics
        if scope.scope.name == "scope"  # SDK 1.41 always measures itself too.
        for metric in scope.metrics
        for point in metric.data.data_points
    ]


SETUPS = {
    "default": ({}, {}),
    "delta": ({"preferred_temporality": {Histogram: AggregationTemporality.DELTA}}, {}),
    "fewer labels": ({}, {"views": [View(instrument_name="time", attribute_keys={"model"})]}),
    "two views": ({}, {"views": [View(instrument_name="time", name=name) for name in ("one", "two")]}),
    "dropped": ({}, {"views": [View(instrument_name="time", aggregation=DropAggregation())]}),
    "no exemplars": ({}, {"exemplar_filter": AlwaysOffExemplarFilter()}),
}
# One amount for each bucket, since the SDK picks at random among a bucket's exemplars.
records = st.tuples(st.integers(0, 2), st.sampled_from([(0, 1), (7, 0), (60.5, 1), (300, None)]))


@pytest.mark.parametrize("setup", SETUPS)
@given(st.lists(st.lists(records, max_size=8), max_size=3))
def test_lean_points_equal_the_sdks(setup, collections):
    reading, providing = SETUPS[setup]
    seen = {Point: [], LeanPoint: []}
    for kind, found in seen.items():
        readers = [InMemoryMetricReader(**reading), InMemoryMetricReader()]
        provider = MeterProvider(readers, shutdown_on_exit=False, **providing)
        instrument = provider.get_meter("scope").create_histogram("time")
        points = [kind(instrument, {"model": "m", "port": port}) for port in range(3)]
        for measurements in collections:
            for which, (amount, flags) in measurements:
                points[which].record(amount, Context() if flags is None else under(flags))
            found.extend(map(collected, readers))
    assert seen[Point] == seen[LeanPoint]


def test_a_repeated_measurement_skips_the_sdks_search_only_where_that_was_checked():
    provider = MeterProvider([InMemoryMetricReader()], shutdown_on_exit=False)
    point = LeanPoint(provider.get_meter("scope").create_histogram("time"), {"model": "m"})
    point.record(1, Context())
    assert len(point._series or ()) == (1 if shortcuts.FIT else 0)
