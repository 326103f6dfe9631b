import json

import pytest
from opentelemetry.sdk.trace import TracerProvider

from opentelemetry_prism.model.dialects import read_operation
from opentelemetry_prism.timeline import summarize_session
from tests.support.otlp import SAMPLES
from tests.support.replay import replay_spans


@pytest.mark.parametrize(
    ("attributes", "kind", "name", "usage"),
    [
        ({"gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": 3}, "model", "m", {"input_tokens": 3}),
        (
            {"openinference.span.kind": "LLM", "llm.model_name": "m", "llm.token_count.completion": 2.0},
            "model",
            "m",
            {"output_tokens": 2},
        ),
        ({"openinference.span.kind": "AGENT", "agent.name": "a"}, "agent", "a", {}),
        ({"openinference.span.kind": "TOOL", "tool.name": "t"}, "tool", "t", {}),
        ({"traceloop.span.kind": "workflow", "traceloop.entity.name": "w"}, "workflow", "w", {}),
        ({"gen_ai.operation.name": "execute_tool", "gen_ai.agent.name": "a"}, "tool", None, {}),
        ({"gen_ai.operation.name": "create_agent", "gen_ai.request.model": "m"}, "other", None, {}),
        (
            {"gen_ai.operation.name": 5, "gen_ai.usage.input_tokens": True, "gen_ai.usage.output_tokens": -1},
            "other",
            None,
            {},
        ),
    ],
)
def test_kind_name_and_tokens_are_read_in_any_dialect(attributes, kind, name, usage):
    operation = read_operation(attributes)
    assert (operation.kind, operation.name, operation.usage.known()) == (kind, name, usage)


def test_a_count_written_as_text_is_the_same_count():
    attributes = {"gen_ai.usage.input_tokens": "120", "gen_ai.usage.output_tokens": "9" * 5000}
    assert read_operation(attributes).usage.known() == {"input_tokens": 120}


@pytest.mark.skipif(not SAMPLES.exists(), reason="the captured payloads are not here")
@pytest.mark.parametrize(
    ("sample", "runs", "attempts", "input_tokens", "output_tokens"),
    [
        ("official", 7, 7, 6720, 100),
        ("openinference", 7, 7, 6720, 100),
        ("openllmetry", 7, 7, 6720, 101),
        ("logfire", 9, 7, 6720, 100),
        ("logfire-v1", 9, 7, 6720, 100),
        ("anthropic-sdk", 3, 3, 6420, 40),
        ("anthropic-sdk-tool-runner", 1, 2, 6420, 40),
        ("pydantic-ai", 2, 3, 200, 40),
        ("langgraph-langsmith", 1, 0, None, None),
        ("mcp", 0, 0, None, None),
    ],
)
def test_captured_payloads_count_their_tokens_once(sample, runs, attempts, input_tokens, output_tokens):
    document = json.loads((SAMPLES / "dialects" / f"{sample}.json").read_text())
    totals = summarize_session(replay_spans(document, TracerProvider(shutdown_on_exit=False)))
    assert (totals.run_count, totals.provider_attempts) == (runs, attempts)
    assert (totals.usage.input_tokens, totals.usage.output_tokens) == (input_tokens, output_tokens)
