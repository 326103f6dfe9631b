import asyncio
import gc

import anthropic
import pytest
from opentelemetry import trace

import opentelemetry_prism as prism
from opentelemetry_prism.testing import in_memory_telemetry
from opentelemetry_prism.tracing import content
from tests.support.model_apis import CLOSES_TOOL_RUNNER, RUNS_TOOLS_EAGERLY, token_totals
from tests.support.model_server import Reply, ToolCall

REQUEST = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "CANARY"}]}
CALLS = Reply("", [ToolCall("search", {"q": "CANARY"}, "c1"), ToolCall("search", {"q": ""}, "c2")])
EAGER = [{"stream": True, "run_tools_eagerly": True}] if RUNS_TOOLS_EAGERLY else []


def search(q: str) -> str:
    """CANARY description."""
    if not q:
        raise ValueError("CANARY")
    with prism.tool("inner"):
        return "CANARY result"


def tree(spans):
    names = {span.context.span_id: span.name for span in spans}
    return sorted((span.name, span.parent and names[span.parent.span_id]) for span in spans)


@pytest.mark.parametrize("options", [{}, {"stream": True}, *EAGER])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_runner_is_a_run_with_its_calls_and_tools(server, traced, options, asynchronous):
    server.script(CALLS)
    messages = server.anthropic(asynchronous).beta.messages

    async def search_later(q: str) -> str:
        return search(q)

    async def main():
        tool = anthropic.beta_async_tool(search_later, name="search")
        async for turn in messages.tool_runner(**REQUEST, **options, tools=[tool]):
            assert not trace.get_current_span().is_recording()
            if options:
                await turn.until_done()

    if asynchronous:
        asyncio.run(main())
    else:
        for turn in messages.tool_runner(**REQUEST, **options, tools=[anthropic.beta_tool(search)]):
            assert not trace.get_current_span().is_recording()
            if options:
                turn.until_done()
    assert tree(traced.spans) == [
        *[("chat m", "invoke_agent")] * 2,
        ("execute_tool inner", "execute_tool search"),
        *[("execute_tool search", "invoke_agent")] * 2,
        ("invoke_agent", None),
    ]
    tools = [span.attributes for span in traced.spans if span.name == "execute_tool search"]
    assert [(tool["gen_ai.tool.call.id"], tool.get("error.type")) for tool in tools] == [
        ("c1", None),
        ("c2", "tool_error"),
    ]
    assert traced.spans[-1].attributes["prism.run.status"] == "succeeded"
    assert token_totals(traced.metrics) == {"input": 60, "output": 24}


@pytest.mark.parametrize("status", ["exhausted", "cancelled", "failed"])
def test_runner_that_stops_early_says_why(server, traced, status):
    server.script(Reply(status=400) if status == "failed" else CALLS)
    tools = [anthropic.beta_tool(search)]
    runner = server.anthropic().beta.messages.tool_runner(**REQUEST, tools=tools, max_iterations=1)
    if status == "failed":
        with pytest.raises(anthropic.BadRequestError):
            runner.until_done()
    elif status == "cancelled":
        next(runner)
        if CLOSES_TOOL_RUNNER:
            runner.close()
        else:
            del runner
            gc.collect()
    else:
        runner.until_done()
    assert traced.spans[-1].attributes["prism.run.status"] == status


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("limit", "status"), [(1, "exhausted"), (2, "succeeded")])
def test_answer_in_the_last_allowed_turn_is_a_success(server, traced, stream, limit, status):
    server.script(CALLS)
    options = {"tools": [anthropic.beta_tool(search)], "max_iterations": limit, "stream": stream}
    server.anthropic().beta.messages.tool_runner(**REQUEST, **options).until_done()
    assert traced.spans[-1].attributes["prism.run.status"] == status


def test_tools_that_the_app_asks_for_between_turns_belong_to_the_run(server, traced, monkeypatch):
    seen = []
    monkeypatch.setattr(content, "_consumers", [lambda _, kind, value: seen.append((kind.name, value))])
    server.script(CALLS)
    runner = server.anthropic().beta.messages.tool_runner(**REQUEST, tools=[anthropic.beta_tool(search)])
    next(runner)
    results = [result["content"] for result in runner.generate_tool_call_response()["content"]]
    runner.until_done()
    assert tree(traced.spans).count(("execute_tool search", "invoke_agent")) == 2
    assert [value for kind, value in seen if kind == "ARGUMENTS"] == [{"q": "CANARY"}, {"q": ""}]
    assert [value for kind, value in seen if kind == "RESULT"] == results


def test_runner_sends_the_same_requests(server, instrumentors):
    def bodies():
        server.requests.clear()
        server.script(CALLS)
        tools = [anthropic.beta_tool(search)]
        server.anthropic().beta.messages.tool_runner(**REQUEST, tools=tools).until_done()
        return [request.body for request in server.requests]

    expected = bodies()
    for instrumentor in instrumentors:
        instrumentor.instrument()
    with in_memory_telemetry(instrument=False) as telemetry:
        assert bodies() == expected
    assert telemetry.spans[-1].name == "invoke_agent"


@pytest.mark.filterwarnings("ignore:Tool .* not found")
@pytest.mark.parametrize("options", [{}, {"stream": True}, *EAGER])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_each_call_that_the_runner_refuses_is_one_failed_span(server, traced, options, asynchronous):
    calls = [ToolCall("absent", {}, "c1"), ToolCall("search", {"z": 1}, "c2"), ToolCall("CANARY x", {}, "c3")]
    server.script(Reply("", calls))

    async def search_later(q: str) -> str:
        return search(q)

    tool = (
        anthropic.beta_async_tool(search_later, name="search")
        if asynchronous
        else anthropic.beta_tool(search)
    )
    runner = server.anthropic(asynchronous).beta.messages.tool_runner(**REQUEST, **options, tools=[tool])
    if asynchronous:
        asyncio.run(runner.until_done())
    else:
        runner.until_done()
    tools = [span for span in traced.spans if span.name.startswith("execute_tool")]
    assert sorted((span.attributes["gen_ai.tool.call.id"], span.name) for span in tools) == [
        ("c1", "execute_tool absent"),
        ("c2", "execute_tool search"),
        ("c3", "execute_tool"),
    ]
    assert {span.attributes["error.type"] for span in tools} == {"tool_error"}
    assert {span.parent.span_id for span in tools} == {traced.spans[-1].context.span_id}


def test_a_tools_description_is_content(server, traced, monkeypatch):
    seen = []
    monkeypatch.setattr(content, "_consumers", [lambda _, kind, value: seen.append((kind.name, value))])
    server.script(CALLS)
    server.anthropic().beta.messages.tool_runner(**REQUEST, tools=[anthropic.beta_tool(search)]).until_done()
    assert [value for kind, value in seen if kind == "DESCRIPTION"] == [search.__doc__] * 2
