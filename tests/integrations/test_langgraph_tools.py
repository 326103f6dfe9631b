"""A tool's span has the status of the answer that the model gets."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest

pytest.importorskip("langgraph")

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

import opentelemetry_prism as prism
from tests.integrations.subjects.langchain_agent import HAS_CREATE_AGENT, INPUT, SUBJECT, agent, search
from tests.integrations.subjects.langgraph_graph import one_node
from tests.support.model_server import Reply, ToolCall

CALL = {"type": "tool_call", "id": "c1", "name": "search", "args": {"query": "q"}}


@pytest.fixture
def tools(tracing):
    """Gives the name, call id and error type or status of each tool span so far."""
    with tracing(*SUBJECT.instrumentors) as telemetry:
        yield lambda: [
            (facts.get("gen_ai.tool.name"), facts.get("gen_ai.tool.call.id"), facts.get("error.type", status))
            for facts in (span.attributes for span in telemetry.spans)
            if (status := facts.get("prism.tool.status"))
        ]
        assert not telemetry.watch.open


def answer(request, status):
    return ToolMessage("No.", tool_call_id=request["id"], status=status)


def ask(node, *calls):
    return one_node(node, MessagesState).invoke({"messages": [AIMessage("", tool_calls=list(calls))]})


def test_a_made_up_tool_fails_alone(tools):
    ask(ToolNode([search]), CALL, CALL | {"id": "c2", "name": "made_up"})
    assert set(tools()) == {("search", "c1", "finished"), ("made_up", "c2", "tool_not_found")}


@pytest.mark.parametrize("arguments", [{"query": "q"}, {"wrong": 1}])
def test_a_handled_error_is_one_without_a_call_id_too(tools, arguments):
    @tool
    def broken(query: str):
        """Fails."""
        raise ToolException(query)

    broken.handle_tool_error = broken.handle_validation_error = "Sorry."
    assert broken.invoke(arguments) == "Sorry."
    assert tools() == [("broken", None, "tool_error")]


def test_an_error_inside_a_command_fails_the_tool_and_not_one_that_it_called(tools):
    @tool
    def outer(query: str):
        """Calls another."""
        search.invoke(query)
        return Command(update={"messages": [answer(CALL, "error")]})

    ask(ToolNode([outer]), CALL | {"name": "outer"})
    assert tools() == [("search", None, "finished"), ("outer", "c1", "tool_error")]


def test_a_command_to_the_parent_graph_fails_none_of_our_scopes(tracing):
    @prism.tool
    def delegate(state):
        with prism.agent("inner"):
            return one_node(lambda _: Command(graph=Command.PARENT, update={"drafts": 1})).invoke(state)

    with tracing(*SUBJECT.instrumentors) as telemetry:
        assert one_node(delegate).invoke({"notes": [], "drafts": 0})["drafts"] == 1
    assert {span.attributes.get("prism.run.status") for span in telemetry.spans} == {None, "succeeded"}
    assert all(span.status.is_ok for span in telemetry.spans)


def overrule(request, handler):
    handler(request)
    return answer(request.tool_call, "error")


def trace_by_hand(request, handler):
    with prism.tool("search", "c1"):
        return answer(request.tool_call, "success")


def retry(request, handler):
    handler(request.override(tool_call=request.tool_call | {"args": {}}))
    return handler(request)


# Middleware came with LangChain 1.0.
if HAS_CREATE_AGENT:
    from langchain.agents.middleware import ToolCallLimitMiddleware

    @pytest.mark.parametrize(
        ("middleware", "endings"),
        [
            (lambda request, handler: answer(request.tool_call, "error"), ["tool_error"]),
            (lambda request, handler: answer(request.tool_call, "success"), ["finished"]),
            (lambda request, handler: {}["missing"], ["tool_error"]),
            (overrule, ["tool_error"]),
            (trace_by_hand, ["finished"]),
            (retry, ["pydantic_core._pydantic_core.ValidationError", "finished"]),
        ],
    )
    def test_a_middleware_has_the_last_word(tools, middleware, endings):
        ask(ToolNode([search], wrap_tool_call=middleware, handle_tool_errors=True), CALL)
        assert tools() == [("search", "c1", ending) for ending in endings]

    def test_a_tool_that_outlasts_its_error_in_a_thread_fails_once(tools):
        started, answered = threading.Event(), threading.Event()

        @tool("search")
        def slow(query: str):
            """Returns too late."""
            started.set()
            answered.wait(30)

        def give_up(request, handler):
            pool.submit(copy_context().run, handler, request)
            started.wait(30)
            return answer(request.tool_call, "error")

        with ThreadPoolExecutor(1) as pool:
            ask(ToolNode([slow], wrap_tool_call=give_up), CALL)
            answered.set()
        assert tools() == [("search", "c1", "tool_error")]

    def test_a_call_over_the_limit_is_one_failed_span(server, tools):
        server.script(*(Reply("", [ToolCall("search", CALL["args"], name)]) for name in "abc"), Reply())
        agent([search], middleware=[ToolCallLimitMiddleware(run_limit=1)]).invoke(INPUT)
        assert tools() == [
            ("search", "a", "finished"),
            ("search", "b", "tool_error"),
            ("search", "c", "tool_error"),
        ]
