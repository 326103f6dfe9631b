from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

from opentelemetry_prism.journal.attributes import AttributeEncoder
from opentelemetry_prism.journal.encoding import MAX_VALUE_BYTES, SpanEncoder
from opentelemetry_prism.privacy.filter import GenAIAttributeFilter
from opentelemetry_prism.privacy.masking import register_secret
from opentelemetry_prism.sdk.cached_encoder import CachedEncoder, agrees_with_the_general_way

PROVIDER = TracerProvider(shutdown_on_exit=False)
FILTER = GenAIAttributeFilter(deny=["denied"])
CACHED = CachedEncoder(FILTER, AttributeEncoder(lambda reason: None, MAX_VALUE_BYTES))
KEYS = ["gen_ai.request.model", "gen_ai.input.messages", "gen_ai.usage.input_tokens", "url.full", "metadata"]
TEXTS = ["", "a", "b", "é", "x\udce9", "sk-" + "a1" * 12, "https://user:secret@host/path?query", "y" * 300]

scalars = st.sampled_from([*TEXTS, 0, 1, 2, True, False, 1.0, 0.0, -0.0, -1, 300, 2**63, b"a", None])
spans = st.tuples(
    st.sampled_from(["app", "opentelemetry_prism"]),
    st.sampled_from(TEXTS),
    st.dictionaries(st.sampled_from([*KEYS, "denied", "own"]), scalars | st.tuples(scalars)),
    st.sampled_from(SpanKind),
    st.booleans(),
)


@given(st.lists(spans, max_size=8))
def test_the_quick_way_gives_the_bytes_of_the_general_way(examples):
    parent = None
    for scope, name, attributes, kind, ended in examples:
        span = PROVIDER.get_tracer(scope).start_span(name, parent, kind, attributes)
        parent = set_span_in_context(span)
        if ended:
            span.end()
        assert CACHED.encode(span) == SpanEncoder(lambda reason: None).span(span, FILTER.filter_span(span))


def test_a_secret_is_masked_in_a_value_that_was_seen_before_it_became_one():
    span = PROVIDER.get_tracer("app").start_span(
        "once-harmless-text", attributes={"own": "once-harmless-text"}
    )
    assert CACHED.encode(span).count(b"harmless") == 2
    register_secret("once-harmless-text")
    assert b"harmless" not in CACHED.encode(span)


def test_failures_and_the_rest_of_their_trace_take_the_general_way():
    outer = PROVIDER.get_tracer("app").start_span("request", attributes={"exception.message": "a prompt"})
    assert CACHED.encode(outer) is not None
    call = PROVIDER.get_tracer("opentelemetry_prism").start_span("chat", set_span_in_context(outer))
    call.set_status(StatusCode.ERROR)
    assert CACHED.encode(call) is None
    FILTER.filter_span(call)
    assert CACHED.encode(outer) is None


def test_it_steps_aside_for_an_sdk_that_keeps_something_elsewhere(monkeypatch):
    monkeypatch.setattr(ReadableSpan, "dropped_events", 1)
    agrees_with_the_general_way.cache_clear()
    try:
        fresh = CachedEncoder(FILTER, AttributeEncoder(lambda reason: None, MAX_VALUE_BYTES))
        assert fresh.encode(PROVIDER.get_tracer("app").start_span("plain")) is None
    finally:
        agrees_with_the_general_way.cache_clear()
