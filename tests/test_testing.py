import functools
import re
from pathlib import Path

from opentelemetry import metrics, trace

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.support.model_server import ModelServer

tracer = trace.get_tracer("app")


def test_each_block_sees_only_its_own_telemetry_and_leaves_the_globals_alone():
    before = (trace.get_tracer_provider(), metrics.get_meter_provider())
    for name in ("one", "two"):
        with prism.testing.in_memory_telemetry() as telemetry, prism.tool(name):
            tracer.start_span("own").end()
        with prism.tool("outside"):
            tracer.start_span("outside").end()
        assert [span.name for span in telemetry.spans] == ["own", f"execute_tool {name}"]
        (metric,) = telemetry.metrics
        assert [point.attributes["gen_ai.tool.name"] for point in metric.data.data_points] == [name]
    assert (trace.get_tracer_provider(), metrics.get_meter_provider()) == before


def test_spans_are_filtered_as_in_production():
    attributes = {"gen_ai.input.messages": "CANARY"}
    with prism.testing.in_memory_telemetry() as telemetry, prism.agent("a", attributes=attributes):
        pass
    assert "CANARY" not in telemetry.spans[0].to_json()


def test_the_examples_in_the_manual_run():
    page = (Path(__file__).parents[1] / "docs" / "tracing.md").read_text(encoding="utf-8")
    with prism.testing.in_memory_telemetry() as telemetry:
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert {"invoke_agent planner", "chat gpt-4.1", "execute_tool search"} <= {
        span.name for span in telemetry.spans
    }


def test_model_calls_are_recorded_and_the_client_is_left_as_it_was():
    with ModelServer() as server:
        call = functools.partial(server.openai().chat.completions.create, model="gpt-test", messages=[])
        with prism.testing.in_memory_telemetry() as telemetry:
            call()
        with prism.testing.in_memory_telemetry(instrument=False) as after:
            call()
    assert ([span.name for span in telemetry.spans], after.spans) == (["chat gpt-test"], [])


def test_an_integration_that_was_on_stays_on():
    OpenAIInstrumentor().instrument()
    try:
        with prism.testing.in_memory_telemetry():
            pass
        assert OpenAIInstrumentor().is_instrumented_by_opentelemetry
    finally:
        OpenAIInstrumentor().uninstrument()
