"""What is particular to LangGraph: loops, branches, sessions and pauses."""

import asyncio
import operator
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, TypedDict

import pytest

pytest.importorskip("langgraph")

from langchain_core.runnables.config import set_config_context
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt
from opentelemetry import trace

import opentelemetry_prism as prism
from tests.integrations.subject import sorted_tree, tree_of
from tests.integrations.subjects.langchain_agent import (
    HAS_CREATE_AGENT,
    INPUT,
    SUBJECT,
    agent,
    react_agent,
    search,
)
from tests.support.model_server import Reply, ToolCall
from tests.support.processes import otel_prism, run_app

THREAD = {"configurable": {"thread_id": "t-1"}}
EXAMPLE = Path(__file__).parents[2] / "examples" / "langgraph_workflow.py"


class State(TypedDict):
    n: Annotated[int, operator.add]


class Unaware(MessagesState):
    remaining_steps: int


@pytest.fixture
def telemetry(tracing):
    with tracing(*SUBJECT.instrumentors) as telemetry:
        yield telemetry
        assert not telemetry.watch.open


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda graph, *arguments: graph.invoke(*arguments)
    return lambda graph, *arguments: asyncio.run(graph.ainvoke(*arguments))


def add(state):
    return {"n": 1}


def ask(state, config):
    # On Python 3.10, LangGraph cannot put its config in the context of an async run's node.
    with set_config_context(config) as context:
        return {"n": context.run(interrupt, "How many?")}


def line(**nodes):
    return StateGraph(State).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


def statuses(telemetry):
    keys = ("prism.run.status", "prism.node.status", "prism.tool.status")
    found = ((span.name, span.attributes.get(key)) for span in telemetry.spans for key in keys)
    return {name.split()[-1]: status for name, status in found if status}


def named(telemetry, name):
    return [span for span in telemetry.spans if span.name.endswith(f" {name}")]


def passes(telemetry, name):
    keys = ("prism.iteration.index", "prism.iteration.status")
    return [tuple(map(span.attributes.get, keys)) for span in named(telemetry, name)]


def errors(telemetry):
    return [span.name for span in telemetry.spans if not span.status.is_ok]


def test_each_pass_of_a_loop_is_a_span(telemetry, invoke):
    graph = line(first=add, again=add).add_node("last", add)
    graph.add_conditional_edges("again", lambda state: "again" if state["n"] < 4 else "last")
    assert invoke(graph.compile(), {"n": 0}) == {"n": 5}
    assert passes(telemetry, "again") == [(0, "finished"), (1, "finished"), (2, "finished")]
    assert passes(telemetry, "first") == passes(telemetry, "last") == [(0, "finished")]
    for span in named(telemetry, "again"):
        assert span.attributes["prism.iteration.duration"] == (span.end_time - span.start_time) / 1e9
        assert not span.events


def failing(*kinds):
    left = list(kinds)

    def fetch(state):
        if left:
            raise left.pop(0)("The text of a prompt")
        return {"n": 1}

    return fetch


def quickly(retry_on):
    return RetryPolicy(initial_interval=0.001, jitter=False, max_attempts=3, retry_on=retry_on)


@pytest.mark.parametrize(
    ("raised", "retried", "last"),
    [
        ([], [], None),
        ([OSError, KeyError], ["OSError", "KeyError"], None),
        ([OSError, KeyError, IndexError], ["OSError", "KeyError"], "IndexError"),
        ([KeyError, TypeError], ["KeyError"], "TypeError"),
    ],
)
def test_each_attempt_that_is_retried_leaves_an_event(telemetry, invoke, raised, retried, last):
    policies = [quickly(OSError), quickly(LookupError)]
    graph = StateGraph(State).add_node(failing(*raised), retry_policy=policies).add_edge(START, "fetch")
    with pytest.raises(raised[-1]) if last else nullcontext():
        invoke(graph.compile(), {"n": 0})
    (span,) = named(telemetry, "fetch")
    assert span.attributes.get("error.type") == last
    assert [(event.name, dict(event.attributes)) for event in span.events] == [
        ("prism.workflow.retry", {"prism.attempt": number, "error.type": kind})
        for number, kind in enumerate(retried, 1)
    ]


def test_tasks_that_run_side_by_side_each_have_their_own_attempts(telemetry):
    tasks = [task(failing(*[OSError] * n), retry_policy=quickly(OSError)) for n in range(3)]
    entrypoint()(lambda state: [each.result() for each in [start(state) for start in tasks]]).invoke({})
    attempts = ([x.attributes["prism.attempt"] for x in span.events] for span in named(telemetry, "fetch"))
    assert sorted(attempts) == [[], [1], [1, 2]]


def test_a_pass_has_ended_when_the_next_node_runs(telemetry):
    ended = []
    graph = line(plan=add, fetch=lambda state: ended.append(len(named(telemetry, "plan"))) or {})
    graph.add_conditional_edges("fetch", lambda state: "plan" if state["n"] < 3 else END)
    graph.compile().invoke({"n": 0})
    assert ended == [1, 2, 3]


def test_a_loop_with_no_declared_edge_is_numbered_too(telemetry):
    line(
        jump=lambda state: Command(update={"n": 1}, goto="jump" if state["n"] < 2 else END)
    ).compile().invoke({"n": 0})
    assert passes(telemetry, "jump") == [(0, "finished"), (1, "finished"), (2, "finished")]


def test_a_failed_pass_fails_its_node_and_no_other(telemetry):
    graph = line(good=add, bad=lambda state: {"n": 0 // (2 - state["n"])}).add_edge("bad", "good")
    with pytest.raises(ZeroDivisionError):
        graph.compile(name="g").invoke({"n": 0})
    assert statuses(telemetry) == {"good": "finished", "bad": "failed", "g": "failed"}
    assert passes(telemetry, "bad") == [(0, "finished"), (1, "failed")]


def test_the_recursion_limit_is_exhaustion(telemetry, invoke):
    with pytest.raises(GraphRecursionError):
        invoke(line(spin=add).add_edge("spin", "spin").compile(name="g"), {"n": 0}, {"recursion_limit": 3})
    assert statuses(telemetry) == {"spin": "finished", "g": "exhausted"}
    assert named(telemetry, "g")[0].attributes["prism.limit.max"] == 3


def test_sends_to_one_node_are_overlapping_siblings(telemetry, invoke):
    together = threading.Barrier(3, timeout=20)
    graph = StateGraph(State).add_node("work", lambda state: {"n": together.wait()})
    graph.add_conditional_edges(START, lambda state: [Send("work", state)] * 3)
    invoke(graph.compile(name="g"), {"n": 0})
    assert tree_of(telemetry.spans) == "invoke_workflow g\n" + "  prism.workflow.node work\n" * 3
    spans = named(telemetry, "work")
    assert max(span.start_time for span in spans) < min(span.end_time for span in spans)


def test_the_thread_is_the_session_unless_the_app_has_one(telemetry, invoke):
    graph = line(outer=line(inner=add).compile()).compile(checkpointer=InMemorySaver())
    invoke(graph, {"n": 0}, THREAD)
    with prism.session("mine"):
        invoke(graph, {"n": 0}, THREAD)
    assert [span.attributes["gen_ai.conversation.id"] for span in telemetry.spans] == ["t-1"] * 4 + [
        "mine"
    ] * 4


def test_an_interrupt_suspends_all_above_it_and_resuming_succeeds(telemetry, invoke):
    graph = line(outer=line(ask=ask).compile(name="sub")).compile(InMemorySaver(), name="g")
    assert "__interrupt__" in invoke(graph, {"n": 0}, THREAD)
    assert statuses(telemetry) == dict.fromkeys(("ask", "sub", "outer", "g"), "suspended")
    assert invoke(graph, Command(resume=2), THREAD) == {"n": 2}
    assert statuses(telemetry) == {
        "ask": "finished",
        "sub": "succeeded",
        "outer": "finished",
        "g": "succeeded",
    }
    assert errors(telemetry) == []


def test_a_breakpoint_is_suspension(telemetry, invoke):
    invoke(line(a=add, b=add).compile(InMemorySaver(), name="g", interrupt_before=["b"]), {"n": 0}, THREAD)
    assert statuses(telemetry) == {"a": "finished", "g": "suspended"}


def test_leaving_a_stream_at_its_interrupt_is_suspension(telemetry):
    for update in line(ask=ask).compile(InMemorySaver(), name="g").stream({"n": 0}, THREAD):
        if "__interrupt__" in update:
            break
    assert statuses(telemetry) == {"ask": "suspended", "g": "suspended"}


def test_a_streamed_graph_is_not_current_in_its_reader(telemetry):
    stream = line(a=add, b=add).compile().stream({"n": 0}, THREAD)
    assert [trace.get_current_span() for _ in stream] == [trace.INVALID_SPAN] * 2


def test_a_span_opened_in_a_node_is_its_child_however_the_graph_is_run(telemetry):
    def work(state):
        trace.get_tracer("app").start_span("own work").end()

    async def work_async(state):
        work(state)

    async def run(graph):
        await graph.ainvoke({"n": 0})
        assert [event async for event in graph.astream_events({"n": 0}, version="v2")]

    line(work=work).compile(name="g").batch([{"n": 0}] * 2)
    for function in (work, work_async):
        asyncio.run(run(line(work=function).compile(name="g")))
    assert tree_of(telemetry.spans) == "invoke_workflow g\n  prism.workflow.node work\n    own work\n" * 6


def test_a_command_to_the_parent_graph_is_no_error(telemetry, invoke):
    inner = line(leave=lambda state: Command(graph=Command.PARENT, goto="next")).compile(name="sub")
    invoke(line(outer=inner).add_node("next", add).compile(name="g"), {"n": 0})
    assert set(statuses(telemetry).values()) == {"finished", "succeeded"}
    assert named(telemetry, "next")


def test_tasks_of_the_functional_api_are_nodes(telemetry):
    @task
    def double(number):
        return number * 2

    @entrypoint()
    def main(number):
        return double(double(number).result()).result()

    assert main.invoke(1) == 4
    assert tree_of(telemetry.spans) == sorted_tree("""
        invoke_workflow LangGraph
          prism.workflow.node main
            prism.workflow.node double
            prism.workflow.node double
    """)


@pytest.mark.parametrize("name", ["helper", None])
def test_the_prebuilt_agent_has_the_same_tree_on_every_release(server, telemetry, invoke, name):
    server.script(Reply("", [ToolCall("search", {"query": "q"})]), Reply())
    invoke(agent([search], name=name).with_config(tags=["copy"]), INPUT)
    assert tree_of(telemetry.spans) == sorted_tree(SUBJECT.tree.replace(" helper", " helper" if name else ""))


def test_an_agent_with_no_tools_is_an_agent(server, telemetry):
    agent([], name="a").invoke(INPUT)
    assert tree_of(telemetry.spans) == "invoke_agent a\n  chat gpt-test\n"


def test_the_react_agent_is_a_workflow_once_create_agent_has_replaced_it(server, telemetry):
    react_agent([], name="a").invoke(INPUT)
    assert telemetry.spans[-1].name == ("invoke_workflow a" if HAS_CREATE_AGENT else "invoke_agent a")


def test_a_graph_whose_nodes_are_named_like_an_agents_is_a_workflow(telemetry):
    line(model=add, agent=add, tools=add).compile(name="g").invoke({"n": 0})
    assert [span.name for span in telemetry.spans if span.parent is None] == ["invoke_workflow g"]


def test_an_agent_that_waits_for_approval_is_suspended(server, telemetry):
    server.script(Reply("", [ToolCall("search", {"query": "q"})]))
    approval = {"interrupt_before": ["tools"]}
    if HAS_CREATE_AGENT:
        from langchain.agents.middleware import HumanInTheLoopMiddleware

        approval = {"middleware": [HumanInTheLoopMiddleware({"search": True})]}
    agent([search], checkpointer=InMemorySaver(), name="a", **approval).invoke(INPUT, THREAD)
    assert statuses(telemetry) == {"a": "suspended"}


def test_an_interrupt_in_a_tool_suspends_it_and_an_agent_nests_in_its_node(server, telemetry):
    @tool
    def confirm():
        """Asks."""
        return interrupt("Sure?")

    server.script(Reply("", [ToolCall("confirm")]))
    asker = agent([confirm], name="a")
    line(work=lambda state: asker.invoke(INPUT)).compile(InMemorySaver(), name="g").invoke({"n": 0}, THREAD)
    assert statuses(telemetry) == dict.fromkeys(("confirm", "a", "work", "g"), "suspended")
    assert tree_of(telemetry.spans) == sorted_tree("""
        invoke_workflow g
          prism.workflow.node work
            invoke_agent a
              chat gpt-test
              execute_tool confirm
    """)
    assert errors(telemetry) == []


def test_a_call_limit_is_exhaustion(server, telemetry):
    server.script(Reply("", [ToolCall("search", {"query": "q"})]))
    if HAS_CREATE_AGENT:
        from langchain.agents.middleware import model_call_limit as limits

        limit = limits.ModelCallLimitMiddleware(run_limit=1, exit_behavior="error")
        limited, error = agent([search], middleware=[limit], name="a"), limits.ModelCallLimitExceededError
    else:
        # With no count of the remaining steps, the agent does not stop itself ahead of the limit.
        limited = agent([search], name="a", state_schema=Unaware).with_config(recursion_limit=2)
        error = GraphRecursionError
    with pytest.raises(error):
        limited.invoke(INPUT)
    assert statuses(telemetry) == {"search": "finished", "a": "exhausted"}


def test_the_example_shows_its_loop_branches_and_model_calls(server):
    server.script(Reply("Ride it, fold it, love it!"), Reply("Ride, fold, go."))
    result = run_app(f"import runpy; runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')")
    assert result.stdout == "Ride, fold, go.\n"
    assert "- `slogan (workflow)`: 1 run" in otel_prism("digest").stdout
    shown = otel_prism("show").stdout
    rows = [line.split() for line in shown.splitlines() if "─" in line]
    names = [row[row.index("node") + 1] if "node" in row else "chat" for row in rows]
    assert names[0] == "brief"
    for one_round in (names[1:6], names[6:]):
        assert one_round[:2] == ["draft", "chat"]
        assert sorted(one_round[2:]) == ["check_length", "check_tone", "review"]
    for fact in ("slogan succeeded", "session slogans", "2 model calls", "Tokens: 60 in, 24 out"):
        assert fact in shown
