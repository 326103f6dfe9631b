import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    TraceState,
    set_span_in_context,
)

from opentelemetry_prism.export.request import build_request
from opentelemetry_prism.journal.encoding import MAX_VALUE_BYTES, SpanEncoder, close_as_lost
from opentelemetry_prism.privacy.filtered import FilteredEvent, FilteredLink, FilteredSpan
from tests.support.otlp import attributes

PROVIDER = TracerProvider(
    resource=Resource({"service.name": "s"}, "https://schema/1"),
    span_limits=SpanLimits(max_attributes=4, max_events=2, max_links=2),
    shutdown_on_exit=False,
)
TRACER = PROVIDER.get_tracer("scope", "1.2", "https://schema/2", {"of": "scope"})
REMOTE = SpanContext(2**127 + 1, 2**63 + 1, True, TraceFlags(1), TraceState([("vendor", "x")]))

scalars = (
    st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.binary()
)
keys = st.text(min_size=1, max_size=3)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)
attribute_maps = st.dictionaries(keys, values, max_size=6)
SHARED_ENCODER = SpanEncoder(pytest.fail)


def unfiltered(span):
    return FilteredSpan(
        span.name,
        dict(span.attributes),
        [FilteredEvent(it.name, it.timestamp, it.attributes, it.dropped_attributes) for it in span.events],
        [FilteredLink(it.context, it.attributes, it.dropped_attributes) for it in span.links],
        span.status.description,
    )


def encoded(span):
    repairs = []
    return Span.FromString(SpanEncoder(repairs.append).span(span, unfiltered(span))), repairs


@given(
    st.text(),
    attribute_maps,
    st.lists(attribute_maps, max_size=3),
    st.sampled_from(SpanKind),
    st.sampled_from(StatusCode),
    st.booleans(),
)
def test_a_request_says_what_the_stock_encoder_says(name, own, extras, kind, code, has_parent):
    parent = set_span_in_context(NonRecordingSpan(REMOTE)) if has_parent else None
    span = TRACER.start_span(name, parent, kind, own, [Link(REMOTE, each) for each in extras])
    for each in extras:
        span.add_event(name, each)
    span.set_status(code, name if code is StatusCode.ERROR else None)
    span.end()
    # An old SDK turns undecodable bytes in a list into None, which its own encoder then refuses.
    held = [value for item in (span, *span.events, *span.links) for value in item.attributes.values()]
    assume(not any(isinstance(value, tuple) and None in value for value in held))
    source = SHARED_ENCODER.source(span, dict, sampled=False)
    body = build_request([(source, SHARED_ENCODER.span(span, unfiltered(span)))])

    mine, theirs = ExportTraceServiceRequest.FromString(body), encode_spans([span])

    # The stock encoder leaves out the W3C trace flags and a link's trace state, and writes an empty status.
    expected = theirs.resource_spans[0].scope_spans[0].spans[0]
    expected.flags |= span.context.trace_flags
    for link in expected.links:
        link.flags |= 1
        link.trace_state = "vendor=x"
    if code is StatusCode.UNSET:
        expected.ClearField("status")
    assert mine == theirs


def test_equal_values_of_different_types_keep_their_types():
    found = []
    for value in (1, True, 1.0, (1,), (True,), (1.0,), 0.0, -0.0) * 2:
        span = TRACER.start_span("s", attributes={"key": value})
        found.append(repr(attributes(Span.FromString(SHARED_ENCODER.span(span, unfiltered(span))))["key"]))
    assert found == ["1", "True", "1.0", "[1]", "[True]", "[1.0]", "0.0", "-0.0"] * 2


@pytest.mark.parametrize(
    ("value", "expected", "reason"),
    [
        ("caf\udce9", "caf\\udce9", "invalid_unicode"),
        (2**64, str(2**64), "integer_too_large"),
        ([1, -(2**70)], [1, str(-(2**70))], "integer_too_large"),
        (2**20000, hex(2**20000), "integer_too_large"),
        ("a" + "é" * 3_000_000, "a" + "é" * (MAX_VALUE_BYTES // 2 - 1), "value_too_long"),
    ],
    ids=["surrogate", "integer", "in a list", "huge integer", "cut between characters"],
)
def test_an_odd_value_is_repaired_and_counted(value, expected, reason):
    message, repairs = encoded(TRACER.start_span("s", attributes={"odd": value, "plain": 1}))
    assert attributes(message) == {"odd": expected, "plain": 1}
    assert repairs == [reason]


def test_a_surrogate_is_escaped_in_every_text_field():
    span = TRACER.start_span("n\udce9", attributes={"k\udce9": 1})
    span.add_event("e\udce9")
    span.set_status(StatusCode.ERROR, "s\udce9")
    message, _ = encoded(span)
    texts = (message.name, message.attributes[0].key, message.events[0].name, message.status.message)
    assert texts == ("n\\udce9", "k\\udce9", "e\\udce9", "s\\udce9")


def test_a_time_out_of_range_becomes_the_other_end():
    span = TRACER.start_span("s", start_time=2**64)
    span.end(1234)
    message, repairs = encoded(span)
    assert (message.start_time_unix_nano, message.end_time_unix_nano, repairs) == (
        1234,
        1234,
        ["invalid_time"],
    )


def test_a_start_record_closes_as_a_lost_failure():
    span = TRACER.start_span("open", attributes={"kept": 1}, start_time=5)
    message = Span.FromString(close_as_lost(SHARED_ENCODER.span(span, unfiltered(span)), 9))
    assert (message.start_time_unix_nano, message.end_time_unix_nano, message.status.code) == (5, 9, 2)
    assert attributes(message) == {"kept": 1, "error.type": "prism.lost"}
