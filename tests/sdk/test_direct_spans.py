"""Direct spans give what the SDK's own give, on every release: in the journal, and to whoever holds one."""

import copy
import sys
import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, TracerProvider, sampling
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

from opentelemetry_prism import settings
from opentelemetry_prism.conventions import SCOPE_NAME
from opentelemetry_prism.journal.format import ID_BYTES
from opentelemetry_prism.privacy.masking import register_secret
from opentelemetry_prism.sdk import ids
from opentelemetry_prism.sdk.direct_spans import DirectSpan
from opentelemetry_prism.sdk.direct_tracer import DirectTracer, Processors, direct_tracer
from opentelemetry_prism.sdk.span_processor import ConfiguredSpanProcessor
from tests.support.processes import run_app

LINKED = SpanContext(5, 6, False)


class Tracers:
    """The SDK's tracer and the direct one, on a real processor whose records are kept in a list."""

    def __init__(self, **options):
        self.entries, processors = [], Processors()
        ours = ConfiguredSpanProcessor(replace(settings.load(), directory=None), ())
        ours._recorder.delivery = copy.copy(ours._recorder.delivery)
        ours._recorder.delivery.append = self.entries.append
        options = {"id_generator": ids.PrivateIdGenerator(), **options}
        self.provider = TracerProvider(shutdown_on_exit=False, active_span_processor=processors, **options)
        self.provider.add_span_processor(ours)
        processors.are_ours = True
        self.general = self.provider.get_tracer(SCOPE_NAME, "1")
        self.direct = direct_tracer(processors, ours._recorder, (), self.general)

    def start(self, **attributes):
        return self.direct.start_span("name", Context(), attributes=attributes)


def under(flags, remote, trace_id, state):
    parent = SpanContext(trace_id, 7, remote, TraceFlags(flags), TraceState(state))
    return set_span_in_context(NonRecordingSpan(parent), Context())


def facts(span):
    if not isinstance(span, Span):
        return span.get_span_context().trace_flags
    context = span.context
    return (
        (span.name, span.kind, span.start_time, span.end_time, span.status.status_code, span.is_recording()),
        (span.parent and span.parent[1:], context.trace_id == 0xABC, context[2:]),
        repr(dict(span.attributes)),
        [(event.name, event.timestamp, dict(event.attributes)) for event in span.events],
        [link.context for link in span.links],
        (span.dropped_attributes, span.dropped_events, span.dropped_links),
        (span.resource, span.instrumentation_scope),
    )


KEYS = ["a", "b", "gen_ai.usage.input_tokens", "gen_ai.input.messages", "url.full"]
plain = st.sampled_from(["", "a", "é", "sk-" + "a1" * 12, 0, 1, -1, 70_000, 1.0, -0.0, True, ("a", "b"), ()])
odd = st.sampled_from(["x\udce9", "y" * 5000, 2**70, b"a", None, SpanKind.CLIENT, ("a", 1), (True,), ["a"]])
many = st.integers(126, 130).map(lambda size: {f"key{number}": number for number in range(size)})
attributes = st.one_of(
    st.dictionaries(st.sampled_from(KEYS), plain, max_size=2),
    st.dictionaries(st.sampled_from([*KEYS, "", "error.type", "prism.agent.label"]), plain | odd, max_size=3),
    many,
)
parents = st.just(Context()) | st.builds(
    under,
    st.sampled_from([0, 1, 2, 3, 0x81]),
    st.booleans(),
    st.sampled_from([0xABC, 0]),
    st.sampled_from([[], [], [("vendor", "value")]]),
)
steps = st.one_of(
    st.tuples(st.just("set_attributes"), attributes),
    st.sampled_from(
        [
            ("set_attribute", "a", 2),
            ("add_event", "event", {"a": 1}, 15),
            ("add_link", LINKED),
            ("update_name", "renamed"),
            ("set_status", StatusCode.ERROR),
            ("end", 20),
            ("end", 2**64),
        ]
    ),
)
names = st.sampled_from(["name", "é", "sk-" + "a1" * 12, "x\udce9"])


def test_direct_spans_equal_the_sdks(monkeypatch):
    tracers, stayed_direct = Tracers(), set()
    assert isinstance(tracers.direct, DirectTracer)
    monkeypatch.setattr(ids, "draw", lambda bits: bits)
    monkeypatch.setattr(sys.modules[DirectTracer.__module__], "draw", ids.draw)
    monkeypatch.setattr("time.time_ns", lambda: 99)

    @given(parents, names, st.sampled_from(SpanKind), attributes, st.lists(steps, max_size=3))
    def check(parent, name, kind, first, later):
        seen = []
        for tracer in (tracers.general, tracers.direct):
            tracers.entries.clear()
            span = tracer.start_span(name, parent, kind, dict(first), start_time=10)
            child = tracer.start_span("child", set_span_in_context(span), kind, {}, start_time=11)
            child.end(12)
            for method, *arguments in later:
                getattr(span, method)(*arguments)
            span.end(30)
            stayed_direct.add(type(span) is DirectSpan)
            seen.append((list(tracers.entries), facts(span), facts(child)))
        assert seen[0] == seen[1]

    check()
    assert stayed_direct == {True, False}


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        ({"sampler": sampling.TraceIdRatioBased(0.5)}, {}),
        ({"id_generator": None}, {}),
        ({}, {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "3"}),
        ({}, {"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "300"}),
        ({}, {"OTEL_PYTHON_SDK_INTERNAL_METRICS_ENABLED": "true"}),
    ],
)
def test_a_tracer_with_other_settings_is_left_as_it_is(options, variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    tracers = Tracers(**options)
    assert tracers.direct is tracers.general


def test_an_sdk_that_behaves_otherwise_is_left_as_it_is(monkeypatch):
    set_attributes = Span.set_attributes
    monkeypatch.setattr(Span, "set_attributes", lambda span, given: set_attributes(span, {**given, "new": 1}))
    tracers = Tracers()
    assert tracers.direct is tracers.general


def test_a_processor_that_is_added_later_gets_the_open_spans_too():
    tracers, exporter = Tracers(), InMemorySpanExporter()
    span = tracers.start(a=1)
    assert type(span) is DirectSpan
    tracers.provider.add_span_processor(SimpleSpanProcessor(exporter))
    span.end()
    tracers.start(a=2).end()
    assert [dict(each.attributes) for each in exporter.get_finished_spans()] == [{"a": 1}, {"a": 2}]
    assert len(tracers.entries) == 4


def test_a_value_that_becomes_a_secret_while_its_span_is_open_is_masked_at_the_end():
    tracers = Tracers()
    span = tracers.start(own="harmless-at-the-start")
    register_secret("harmless-at-the-start")
    span.end()
    assert [b"harmless" in entry.payload for entry in tracers.entries] == [True, False]


def test_a_fault_in_the_journal_is_counted_and_does_not_reach_the_caller(internal_errors):
    tracers = Tracers()
    dropped = tracers.direct.recorder.delivery.process().drop_counts.own.dropped
    before, tracers.direct.append = dropped["internal_error"], lambda entry: 1 / 0
    tracers.start().end()
    assert dropped["internal_error"] == before + 1
    assert [type(error) for error in internal_errors].count(ZeroDivisionError) == 2
    internal_errors.clear()


def test_threads_that_change_a_span_at_once_lose_nothing():
    tracers, interval = Tracers(), sys.getswitchinterval()
    spans = [tracers.start() for _ in range(1500)]
    changes = [
        lambda span: span.set_attributes({"first": 1}),
        lambda span: span.set_attributes({"second": 2}),
        lambda span: span.add_event("third"),
    ]
    together = threading.Barrier(len(changes), timeout=10)

    def change_all(change):
        for span in spans:
            together.wait()
            change(span)

    threads = [threading.Thread(target=change_all, args=[change]) for change in changes]
    sys.setswitchinterval(1e-6)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    for span in spans:
        span.end()
        payload = tracers.entries[-1].payload[ID_BYTES:]
        assert [payload.count(word) for word in (b"first", b"second", b"third")] == [1, 1, 1]


@pytest.mark.parametrize("version", ["", "9.99.0"])
def test_the_distro_takes_the_quick_ways_whatever_the_sdks_version_number(version):
    app = f"""
        from opentelemetry.sdk import version
        version.__version__ = {version!r} or version.__version__
        import opentelemetry_prism as prism
        from opentelemetry_prism.sdk.cached_encoder import agrees_with_the_general_way

        prism.configure()
        with prism.session("s"), prism.agent("a") as run, prism.model_call("m") as call:
            call.set_usage(1, 2)
        print(type(run.span).__name__, type(call.span).__name__, agrees_with_the_general_way())
    """
    result = run_app(app, instrument=False)
    assert result.stdout.split() == ["DirectSpan", "DirectSpan", "True"]
    assert len(result.stderr.splitlines()) == 1  # That no endpoint is set.
