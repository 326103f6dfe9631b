"""docs/telemetry.md, conventions.py and examples/every_span.py say the same."""

import re
import runpy
from pathlib import Path

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import Gauge, Histogram, InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider

import opentelemetry_prism as prism
from opentelemetry_prism import conventions
from opentelemetry_prism.sdk import self_metrics
from opentelemetry_prism.tracing import metrics

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "telemetry.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", PAGE, re.MULTILINE))
CONSTANTS = {value for name, value in vars(conventions).items() if name.isupper() and isinstance(value, str)}
TREE = """\
invoke_workflow triage
  prism.workflow.node prepare
    rag_index
      embedding.index
        embeddings mini
  prism.workflow.node answer
    invoke_agent planner [prism.turn.deterministic] [prism.run.feedback] [gen_ai.evaluation.result]
      prism.guardrail.evaluate
      chat gpt-4.1
      chat gpt-4.1
      execute_tool refund
      prism.message.request
        prism.message.reply
      prism.agent.delegate
        invoke_agent researcher
          execute_tool search
            rag_request [chunk_retrieved] [chunk_retrieved]
              embedding.query
              retrieval.vector_search
              retrieval.lexical
              retrieval.fusion
              retrieval.rerank
              prompt.assembly
      gen_ai.evaluation.result
      prism.run.feedback
  prism.workflow.node polish [prism.workflow.iteration] [prism.workflow.iteration]
  prism.workflow.node escalate
"""


def quoted(text):
    return set(re.findall(r"`([^` ]+)[^`]*`", text))


def rows(section):
    """Each name in a table's first column, with the other cells of its row."""
    lines = [line.strip("| ").split(" | ") for line in SECTIONS[section].splitlines() if line[:3] == "| `"]
    return {name: cells for first, *cells in lines for name in quoted(first)}


def drawn(spans, parent=None, depth=0):
    return "".join(
        "  " * depth
        + " ".join([span.name, *(f"[{event.name}]" for event in span.events)])
        + "\n"
        + drawn(spans, span.context.span_id, depth + 1)
        for span in spans
        if (span.parent and span.parent.span_id) == parent
    )


def assert_described(emitted, section, shared_labels=frozenset()):
    described = rows(section)
    assert {metric.name for metric in emitted} == described.keys()
    for metric in emitted:
        kind, unit, labels, *_ = described[metric.name]
        actual = {Histogram: "histogram", Gauge: "gauge"}.get(type(metric.data))
        actual = actual or ("counter" if metric.data.is_monotonic else "up-down counter")
        assert (actual, metric.unit) == (kind, unit)
        used = {key for point in metric.data.data_points for key in point.attributes}
        assert used <= quoted(labels) | shared_labels


@pytest.fixture
def example():
    with prism.testing.in_memory_telemetry() as telemetry:
        runpy.run_path(str(ROOT / "examples" / "every_span.py"))["main"]()
    return telemetry


def test_the_example_yields_exactly_this_tree(example):
    assert drawn(example.spans) == TREE
    assert len({span.context.trace_id for span in example.spans}) == 1
    stamped = [span for span in example.spans if span.name != "prism.message.reply"]
    assert {span.attributes["gen_ai.conversation.id"] for span in stamped} == {"conversation-7"}


def test_every_name_on_the_page_is_in_the_code():
    assert {name for section in SECTIONS for name in rows(section)} - CONSTANTS == set()


def test_every_name_in_the_code_has_a_row_and_every_value_a_mention():
    with_a_row = {name for section in SECTIONS for name in rows(section)}
    assert {name for name in CONSTANTS - with_a_row if "." in name} == {
        conventions.LOST,
        conventions.COLLECTION_HOOK,
    }
    assert CONSTANTS - quoted(PAGE) == set()


def test_the_page_lists_the_spans_and_events_that_the_example_emits(example):
    assert {span.name.split()[0] for span in example.spans} == rows("Spans").keys()
    only_in_langgraph = {conventions.RETRY_EVENT}
    emitted = {event.name for span in example.spans for event in span.events}
    assert emitted | only_in_langgraph == rows("Events").keys()


def test_the_page_lists_every_attribute_that_the_example_emits(example):
    keys = {key for span in example.spans for part in (span, *span.events) for key in part.attributes}
    assert keys - rows("Attributes").keys() == set()


def test_the_filter_passes_every_listed_attribute():
    attributes = dict.fromkeys(rows("Attributes"), 1)
    assert prism.GenAIAttributeFilter().filter_attributes(attributes) == attributes


def test_the_filter_passes_the_listed_content_only_under_the_switch():
    attributes = dict.fromkeys(rows("Content"), "text")
    assert prism.GenAIAttributeFilter().filter_attributes(attributes) == {}
    assert prism.GenAIAttributeFilter(capture_content=True).filter_attributes(attributes) == attributes


def test_the_page_describes_the_metrics_that_the_example_emits(example):
    assert_described(example.metrics, "Metrics")
    for histogram in vars(metrics).values():
        if isinstance(histogram, metrics.Histogram):
            assert set(histogram.labels) == quoted(rows("Metrics")[histogram.name][2])


def test_the_page_describes_the_delivery_metrics(monkeypatch, receiver):
    reader = InMemoryMetricReader()
    meters, tracers = MeterProvider([reader]), TracerProvider(shutdown_on_exit=False)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
    monkeypatch.setattr(self_metrics, "_meter", None)
    monkeypatch.setattr(self_metrics.metrics, "get_meter", meters.get_meter)
    tracers.add_span_processor(prism.PrismSpanProcessor())
    tracers.get_tracer("app").start_span("work", attributes={"needs.repair": "\ud800"}).end()
    tracers.force_flush()
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    tracers.shutdown()
    meters.shutdown()
    assert_described(scope.metrics, "Delivery metrics", {"otel.component.type", "otel.component.name"})
