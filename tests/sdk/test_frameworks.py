"""The corrections to a framework's spans and metrics. tests/frameworks has the real libraries."""

from contextlib import contextmanager

import pytest
from opentelemetry import trace
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import opentelemetry_prism as prism
from opentelemetry_prism.model.dialects import read_operation
from opentelemetry_prism.sdk import framework_spans
from opentelemetry_prism.sdk.framework_meters import JoiningMeterProvider
from opentelemetry_prism.testing import in_memory_telemetry
from tests.frameworks.program import latest_metrics
from tests.support.otlp import attributes
from tests.support.processes import otel_prism_json, run_app

INPUT, OPERATION, KIND = "gen_ai.usage.input_tokens", "gen_ai.operation.name", "openinference.span.kind"
ADK = "gcp.vertex.agent"


@pytest.fixture
def telemetry():
    with in_memory_telemetry(instrument=False) as made:
        yield made


@contextmanager
def theirs(name, tokens=None, scope=ADK, given=None):
    with trace.get_tracer(scope).start_as_current_span(name, attributes=given) as span:
        yield
        if tokens:
            span.set_attribute(INPUT, tokens)


def call(tokens, **options):
    with prism.model_call("m", **options) as made:
        made.set_usage(tokens)


def counts(telemetry):
    return [(span.name, span.attributes[INPUT]) for span in telemetry.spans if INPUT in span.attributes]


def wrappers(telemetry):
    return [span.name for span in telemetry.spans if span.attributes.get("prism.call.wrapper")]


def test_the_innermost_span_keeps_the_tokens(telemetry):
    with theirs("invoke_agent a", 7), theirs("call_llm", 7), theirs("chat x", 7), theirs("POST", scope="app"):
        call(7)
    assert counts(telemetry) == [("chat m", 7)]
    assert wrappers(telemetry) == ["chat x", "call_llm"]


def test_the_frameworks_count_stays_when_the_client_has_none(telemetry):
    with theirs("invoke_agent a", 7), theirs("chat x", 7):
        call(None)
    assert counts(telemetry) == [("chat x", 7)]


def test_an_agents_total_stays_when_no_call_has_tokens(telemetry):
    with theirs("invoke_agent a", 7), theirs("chat x"):
        pass
    assert counts(telemetry) == [("invoke_agent a", 7)]


def test_a_tools_calls_and_embeddings_are_no_attempts_of_the_call_above(telemetry):
    with theirs("call_llm", 7):
        call(2, operation="embeddings")
        with theirs("execute_tool t"):
            call(3)
    assert counts(telemetry) == [("embeddings m", 2), ("chat m", 3), ("call_llm", 7)]
    assert wrappers(telemetry) == []


def test_a_stream_that_outlives_the_frameworks_span_counts_once(telemetry):
    with theirs("chat x", 7):
        late = prism.model_call("m").start()
    late.set_usage(7)
    late.end()
    assert counts(telemetry) == [("chat m", 7)]


def test_other_libraries_spans_are_left_as_they_are(telemetry):
    with theirs("chat x", 7, scope="other"):
        call(7)
    assert counts(telemetry) == [("chat m", 7), ("chat x", 7)]


def test_an_agent_with_two_instrumentations_is_one_but_one_that_calls_itself_is_two(telemetry):
    second = {"scope": "openinference.instrumentation.autogen_agentchat", "given": {KIND: "AGENT"}}
    with theirs("invoke_agent a", scope="autogen-core"), theirs("a.on_messages_stream", **second):
        pass
    with theirs("agent_run [b]"), theirs("agent_run [b]"):
        pass
    agents = [span.attributes for span in telemetry.spans if {OPERATION, KIND} & set(span.attributes)]
    assert [each["gen_ai.agent.name"] for each in agents] == ["a", "b", "b"]


def test_a_chain_inside_a_run_is_a_step(telemetry):
    chain = {"scope": "openinference.instrumentation.dspy", "given": {KIND: "CHAIN"}}
    with theirs("outer", **chain), theirs("inner", **chain):
        pass
    with prism.agent("a"), theirs("in ours", **chain):
        pass
    kinds = [read_operation(span.attributes).kind.value for span in telemetry.spans]
    assert kinds == ["node", "workflow", "node", "agent"]


def test_a_span_that_gets_its_kind_after_its_start_is_corrected_too(telemetry):
    scope = "openinference.instrumentation.haystack"
    with prism.agent("a"):
        with theirs("Generator.run", 7, scope):
            call(7)
            trace.get_current_span().set_attribute(KIND, "LLM")
        for name, kind in (("ToolInvoker.run", "CHAIN"), ("PromptBuilder.run", "LLM")):
            with theirs(name, scope=scope):
                trace.get_current_span().set_attribute(KIND, kind)
    assert (counts(telemetry), wrappers(telemetry)) == ([("chat m", 7)], ["Generator.run"])
    kinds = [read_operation(span.attributes).kind.value for span in telemetry.spans]
    assert kinds == ["model", "model", "node", "node", "agent"]


def test_a_sentence_in_a_spans_name_does_not_become_the_agents_name(telemetry):
    with theirs("invoke_agent find the CANARY in this long text"):
        pass
    assert dict(telemetry.spans[0].attributes) == {OPERATION: "invoke_agent"}


def test_the_apps_own_processor_sees_the_original():
    provider, corrected, original = TracerProvider(), InMemorySpanExporter(), InMemorySpanExporter()
    provider.add_span_processor(prism.GenAIFilterProcessor(SimpleSpanProcessor(corrected)))
    provider.add_span_processor(SimpleSpanProcessor(original))
    start = provider.get_tracer(ADK).start_as_current_span
    with start("call_llm", attributes={INPUT: 7}), start("chat x", attributes={INPUT: 7}):
        pass
    totals = [
        sum(span.attributes.get(INPUT, 0) for span in each.get_finished_spans())
        for each in (corrected, original)
    ]
    assert totals == [7, 14]


def test_spans_that_never_end_are_forgotten(monkeypatch):
    monkeypatch.setattr(framework_spans, "MAX_OPEN", 3)
    frameworks, tracer = framework_spans.FrameworkSpans(), TracerProvider().get_tracer(ADK)
    for _ in range(5):
        frameworks.start(tracer.start_span("call_llm"))
    assert len(frameworks.open) == 3


def test_a_frameworks_metric_keeps_no_arguments_in_its_labels():
    reader = InMemoryMetricReader()
    meter = JoiningMeterProvider([reader], views=prism.low_cardinality_views()).get_meter("agent_framework")
    labels = {"agent_framework.function.name": "t"}
    histogram = meter.create_histogram("agent_framework.function.invocation.duration", "s")
    histogram.record(1, labels | {"gen_ai.tool.call.arguments": "CANARY"})
    (metric,) = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert [dict(point.attributes) for point in metric.data.data_points] == [labels]


def test_metrics_count_once_and_an_agent_with_no_attributes_yet_is_lost_in_its_lane(receiver):
    source = """
        import os
        import opentelemetry_prism as prism
        from opentelemetry import metrics, trace

        start = trace.get_tracer("gcp.vertex.agent").start_as_current_span
        meter = metrics.get_meter("gcp.vertex.agent")
        tokens = meter.create_histogram("gen_ai.client.token.usage", unit="{token}")
        with prism.agent("ours"):
            for count, traced in ((100, True), (20, False)):
                with start("call_llm", attributes={"gen_ai.usage.input_tokens": count}):
                    if traced:
                        with prism.model_call("m") as call:
                            call.set_usage(count)
                    tokens.record(count, {"gen_ai.token.type": "input"})
        durations = meter.create_histogram(name="gen_ai.invoke_agent.duration", unit="s")
        durations.record(2, {"gen_ai.agent.name": "a"})
        metrics.get_meter_provider().force_flush()
        with start("invoke_agent guide"):
            os._exit(0)
    """
    assert run_app(source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url).stderr == ""
    found = [
        (scope, metric) for scope, metric in latest_metrics(receiver) if metric.name.startswith("gen_ai.")
    ]
    assert {scope for scope, _ in found} == {"opentelemetry_prism"}
    points = {metric.name: metric.histogram.data_points for _, metric in found}
    assert sum(point.sum for point in points["gen_ai.client.token.usage"]) == 120
    assert sum(point.count for point in points["gen_ai.client.operation.duration"]) == 2
    assert {attributes(point)["gen_ai.agent.name"] for point in points["gen_ai.invoke_agent.duration"]} == {
        "ours",
        "a",
    }
    assert ("agent:guide", "lost") in [
        (run["lane"], run["status"]) for run in otel_prism_json("window")["runs"]
    ]
