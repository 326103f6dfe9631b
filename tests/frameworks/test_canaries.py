"""Each framework as the real library, with its own content capture on. One process serves all checks."""

from collections import Counter
from importlib.metadata import distributions

import pytest

from opentelemetry_prism.model.dialects import Kind, read_operation
from tests.frameworks.program import latest_metrics, replies, running
from tests.support.model_server import ModelServer, Reply, Usage
from tests.support.otlp import attributes
from tests.support.processes import otel_prism_json

NEWEST_CONVENTIONS = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental,gen_ai_tool_definitions"}
CASES = {
    "adk": ("google-adk", ("run", "stream"), {}),
    "adk_schema_1": ("google-adk", ("run",), {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"}),
    "strands": ("strands-agents", ("run", "stream"), {}),
    "strands_newest_conventions": ("strands-agents", ("run",), NEWEST_CONVENTIONS),
    "agent_framework": ("agent-framework-core", ("run", "stream"), {}),
    "semantic_kernel": ("semantic-kernel", ("run", "stream"), {}),
    "smolagents": ("smolagents", ("run", "stream"), {}),
    "dspy": ("dspy", ("run", "run_async"), {}),
    "haystack": ("haystack-ai", ("run", "run_async", "pipeline"), {}),
    "agno": ("agno", ("run", "stream"), {}),
    "autogen": ("autogen-agentchat", ("run", "stream"), {}),
}
SELF_TRACING = ("google-adk", "strands-agents", "agent-framework-core", "semantic-kernel")
LANES = {"dspy": (), "haystack-ai": ("Agent",), "smolagents": ("guide", "ToolCallingAgent")}
USAGE = (Usage(100, 10), Usage(200, 20))


def tokens(spans, *keys):
    return sum(attributes(span).get(key, 0) for span in spans for key in keys)


def measured_tokens(receiver):
    totals = Counter()
    for _, metric in latest_metrics(receiver):
        if metric.name == "gen_ai.client.token.usage":
            for point in metric.histogram.data_points:
                totals[attributes(point)["gen_ai.token.type"]] += point.sum
    return totals["input"], totals["output"]


def check_one_run(spans, name):
    # AutoGen's agents and Haystack's start-up have a span of their own, before any run.
    spans = [span for span in spans if not span.name.startswith(("create_agent", "haystack.tracing"))]
    ids = {span.span_id for span in spans}
    assert len([span.name for span in spans if span.parent_span_id not in ids]) == 1
    assert tokens(spans, "gen_ai.usage.input_tokens", "llm.token_count.prompt") == 300
    assert tokens(spans, "gen_ai.usage.output_tokens", "llm.token_count.completion") == 30
    operations = [read_operation(attributes(span), span.name) for span in spans]
    assert [
        each.usage.input_tokens for each in operations if each.kind is Kind.MODEL and not each.wrapper
    ] == [100, 200]
    assert len([each for each in operations if each.kind is Kind.TOOL and "look_up" in each.name]) == 1
    assert len([each for each in operations if each.kind is Kind.WORKFLOW]) <= 1
    assert len([each for each in operations if each.kind is Kind.AGENT]) == (name != "dspy")


def agents():
    return [(run["lane"].removeprefix("agent:"), run["status"]) for run in otel_prism_json("window")["runs"]]


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("name", "ways", "variables"), CASES.values(), ids=CASES)
def test_one_tree_with_tokens_once_and_no_content(name, ways, variables, receiver, journal_dir, tmp_path):
    if not any(distributions(name=name)):
        pytest.skip(f"{name} is not installed")
    with ModelServer() as server, running(name, server, receiver, tmp_path, **variables) as program:

        def run(way):
            before = len(receiver.spans)
            server.script(*replies(name, "CANARY_ARGUMENT", *USAGE))
            assert "CANARY_REPLY" in program.do(way), program.stderr
            assert b"CANARY_RESULT" in server.requests[-1].body
            check_one_run(receiver.spans[before:], name)

        for way in ways:
            run(way)
        runs = len(ways)
        summary = otel_prism_json("show")
        assert (summary["usage"]["input_tokens"], summary["usage"]["output_tokens"]) == (300, 30)

        server.respond = lambda request: Reply(status=400, error="Bad: CANARY_ERROR")
        before = len(receiver.spans)
        program.do("run")
        assert any(span.status.code == span.status.STATUS_CODE_ERROR for span in receiver.spans[before:])

        if name in SELF_TRACING:  # As with a model whose client we do not trace.
            program.do("untrace")
            run("run")
            runs += 1
        assert measured_tokens(receiver) == (300 * runs, 30 * runs)
        names = [metric.name for _, metric in latest_metrics(receiver) if metric.name.startswith("gen_ai.")]
        assert len(names) == len(set(names))

        server.script(*replies(name, "wait", *USAGE))
        program.do("run")
        lanes = LANES.get(name, ("guide",))
        if lanes:
            (lane,) = {lane for lane, status in agents() if status == "running"}
            assert lane in lanes
        assert otel_prism_json("show")["status"] == "running"
        program.process.kill()
        program.process.wait()
        assert otel_prism_json("show")["status"] == "lost"
        if lanes:
            assert (lane, "lost") in agents()

    sent = b"".join(request.body for request in receiver.requests)
    for unwanted in ("conflicting metrics", "opentelemetry-prism: "):
        assert unwanted not in program.stderr
    assert b"conflicting metrics" not in sent
    assert any(request.path.endswith("logs") for request in receiver.requests)
    assert [
        key for span in receiver.spans for key, value in attributes(span).items() if "CANARY" in repr(value)
    ] == []
    assert b"CANARY" not in sent
    assert not any(b"CANARY" in file.read_bytes() for file in journal_dir.rglob("*") if file.is_file())
