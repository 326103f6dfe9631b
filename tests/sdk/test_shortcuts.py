"""The lean ways give what the SDK's public ways give, whether they are on or step aside."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.context import Context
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
from opentelemetry_prism.sdk.lean_spans import LeanTracer, lean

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
