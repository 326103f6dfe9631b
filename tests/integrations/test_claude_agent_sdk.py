import asyncio
import json

import pytest

sdk = pytest.importorskip("claude_agent_sdk")

from opentelemetry import trace

from opentelemetry_prism.instrumentation.claude_agent_sdk import ClaudeAgentSDKInstrumentor
from opentelemetry_prism.instrumentation.mcp import MCPInstrumentor
from opentelemetry_prism.timeline import summarize_run
from tests.integrations.subject import tree_of
from tests.integrations.test_contract import metric_tokens
from tests.support.claude_cli import (
    TOOLS_GO_THROUGH_MCP,
    ScriptedCli,
    client_of,
    is_known,
    mcp_request,
    message,
    result,
    tool_result,
)
from tests.support.otlp import SAMPLES

TEXT = {"type": "text", "text": "Hello."}
RECORDINGS = [
    path for path in sorted(SAMPLES.glob("streams/claude-*.jsonl")) if "transcript" not in path.name
]


def converse(*answers):
    async def prompts():
        async with client_of(ScriptedCli(*answers)) as client:
            for _ in answers:
                await client.query("Go on.")
                assert [item async for item in client.receive_response()]

    asyncio.run(prompts())


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_a_recorded_run_has_the_clis_own_totals_once(tracing, path):
    expected = json.loads((path.parent / "expected.json").read_text())["files"][path.name]
    with tracing(ClaudeAgentSDKInstrumentor) as telemetry:
        converse(filter(is_known, map(json.loads, path.read_bytes().splitlines())))
    summary, sums = summarize_run(telemetry.spans).to_dict(), expected["model_usage_sum"]
    tokens = [sums["input"] + sums["cache_read"] + sums["cache_write"], sums["output"]]
    assert [summary["usage"]["input_tokens"], summary["usage"]["output_tokens"]] == tokens
    assert metric_tokens(telemetry) == tokens
    assert (summary["status"], summary["tool_calls"]) == ("succeeded", expected["tool_calls"])
    assert summary["provider_attempts"] == expected["assistant_turns"]
    assert summary["cost"]["amount"] == pytest.approx(expected["reported"]["cost_usd"], abs=1e-6)
    assert not telemetry.watch.open


def test_each_prompt_is_a_run_with_its_share_of_the_running_totals(tracing):
    with tracing(ClaudeAgentSDKInstrumentor) as telemetry:
        converse(*([*message(number, TEXT), result(total)] for number, total in enumerate((1, 2, 1))))
    runs = [span.attributes for span in telemetry.spans if span.name == "invoke_agent claude"]
    assert [(run["prism.run.usage.input_tokens"], run["prism.cost.amount"]) for run in runs] == [
        (30, 0.25)
    ] * 3
    assert {run["gen_ai.conversation.id"] for run in runs} == {"s1"}


def test_a_crash_that_reports_zeros_is_not_free_and_makes_no_earlier_prompt_count_again(tracing):
    crash = result(0, subtype="error_during_execution", is_error=True)
    with tracing(ClaudeAgentSDKInstrumentor) as telemetry:
        converse([*message(1, TEXT), result(1)], [crash], [*message(2, TEXT), result(2)])
    runs = [span.attributes for span in telemetry.spans if span.name == "invoke_agent claude"]
    assert [run.get("prism.cost.amount") for run in runs] == [0.25, None, 0.25]
    assert metric_tokens(telemetry) == [60, 24]


@pytest.mark.parametrize(
    ("subtype", "is_error", "status"),
    [
        ("error_max_turns", True, "exhausted"),
        ("success", True, "failed"),
        ("error_during_execution", False, "failed"),
    ],
)
def test_an_error_result_is_no_success(tracing, subtype, is_error, status):
    with tracing(ClaudeAgentSDKInstrumentor) as telemetry:
        converse([result(0, subtype=subtype, is_error=is_error)])
    assert summarize_run(telemetry.spans).status == status


@pytest.mark.parametrize("name", ["Bash", "Task"])
@pytest.mark.parametrize(
    ("said", "blocked"), [("The user doesn't want to proceed with this tool use.", True), ("No file", False)]
)
def test_a_tool_that_the_user_rejects_is_blocked_and_no_error(tracing, name, said, blocked):
    use = {"type": "tool_use", "id": "t1", "name": name, "input": {}}
    with tracing(ClaudeAgentSDKInstrumentor) as telemetry:
        converse([*message(1, use), tool_result("t1", said, is_error=True), result(1)])
    summary = summarize_run(telemetry.spans)
    assert (summary.blocked_tools, summary.errors) == ((1, 0) if blocked else (0, 1))


def test_a_span_that_an_in_process_tool_opens_lies_under_that_tool(tracing):
    @sdk.tool("search", "Searches.", {})
    async def search(arguments):
        with trace.get_tracer("app").start_as_current_span("query"):
            return {"content": [TEXT]}

    client = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "c", "version": "1"},
    }
    use = {"type": "tool_use", "id": "t1", "name": "mcp__docs__search", "input": {}}
    cli = ScriptedCli(
        [mcp_request(1, "docs", "initialize", **client)],
        [*message(1, use), mcp_request(2, "docs", "tools/call", name="search", arguments={})],
        [tool_result("t1", "Hello."), result(1)],
    )

    async def ask():
        options = sdk.ClaudeAgentOptions(
            mcp_servers={"docs": sdk.create_sdk_mcp_server("docs", tools=[search])}
        )
        async with client_of(cli, options) as session:
            await session.query("Go on.")
            assert [item async for item in session.receive_response()]

    with tracing(ClaudeAgentSDKInstrumentor, MCPInstrumentor) as telemetry:
        asyncio.run(ask())
    below = "    tools/call search\n      query\n" if TOOLS_GO_THROUGH_MCP else "    query\n"
    assert f"  execute_tool mcp__docs__search\n{below}" in tree_of(telemetry.spans)
    assert summarize_run(telemetry.spans).tool_calls == 1
    (durations,) = [metric for metric in telemetry.metrics if metric.name == "gen_ai.execute_tool.duration"]
    assert [point.count for point in durations.data.data_points] == [1]


def test_a_connection_that_outlives_the_instrumentor_is_traced_no_further(tracing):
    async def prompts():
        async with client_of(ScriptedCli([result(0)], [*message(1, TEXT), result(1)])) as client:
            for _ in range(2):
                await client.query("Go on.")
                assert [item async for item in client.receive_response()]
                ClaudeAgentSDKInstrumentor().uninstrument()

    with tracing(ClaudeAgentSDKInstrumentor) as telemetry:
        asyncio.run(prompts())
    assert tree_of(telemetry.spans) == "invoke_agent claude\n"


def test_a_call_has_the_revised_usage_and_an_advisor_counts_once(tracing):
    opening, closing = message(1, TEXT)
    split = {"ephemeral_1h_input_tokens": 7}
    opening["message"]["usage"] |= {
        "cache_creation_input_tokens": 7,
        "cache_creation": split,
        "speed": "fast",
    }
    advice = {"type": "advisor_message", "model": "claude-wise", "input_tokens": 100, "output_tokens": 5}
    searches = {"web_search_requests": 2}
    closing["event"]["usage"] |= {"input_tokens": 50, "server_tool_use": searches, "iterations": [advice]}
    totals = {
        "claude-test": {"inputTokens": 77, "outputTokens": 12},
        "claude-wise": {"inputTokens": 100, "outputTokens": 5},
    }
    with tracing(ClaudeAgentSDKInstrumentor) as telemetry:
        converse([opening, closing, result(1, modelUsage=totals)])
    advisor, call, _ = (span.attributes for span in telemetry.spans)
    keys = ("gen_ai.usage.input_tokens", "prism.usage.cache_write_1h_tokens", "prism.usage.web_searches")
    assert [*map(call.get, keys), call["prism.speed"]] == [77, 7, 2, "fast"]
    assert (advisor["gen_ai.request.model"], advisor[keys[0]]) == ("claude-wise", 100)
    assert metric_tokens(telemetry) == [177, 17]


def test_an_error_event_fails_its_call(tracing):
    opening, closing = message(1, TEXT)
    closing["event"] = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    with tracing(ClaudeAgentSDKInstrumentor) as telemetry:
        converse([opening, closing, result(1)])
    assert telemetry.spans[0].attributes["error.type"] == "overloaded_error"
