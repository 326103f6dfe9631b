import asyncio
import gc
import math
import threading
import weakref

import pytest
from opentelemetry import trace
from opentelemetry.trace import SpanKind, StatusCode

import opentelemetry_prism as prism
from opentelemetry_prism.backports import StrEnum
from opentelemetry_prism.tracing import agents, content, names, providers
from tests.support.groups import BaseExceptionGroup
from tests.support.processes import run_app


def test_a_run_is_the_parent_of_its_calls_and_every_span_carries_its_ids(seen):
    identity = prism.Identity(tenant="t1", principal="u1", scopes=["read", "CANARY"])
    with prism.session("c7", identity=identity), prism.agent("planner", attributes={"app.x": 1}) as run:
        with prism.model_call("m", provider="openai"):
            pass
        with prism.tool("search", call_id="call_1"), trace.get_tracer("app").start_as_current_span("GET"):
            pass
    assert seen.tree() == {
        "invoke_agent planner": None,
        "chat m": "invoke_agent planner",
        "execute_tool search": "invoke_agent planner",
        "GET": "execute_tool search",
    }
    stamp = {
        "prism.run.id": run.id,
        "gen_ai.conversation.id": "c7",
        "prism.identity.tenant": "t1",
        "prism.identity.principal": "u1",
        "prism.identity.scope_count": 2,
    }
    for span in seen.spans:
        assert stamp.items() <= span.attributes.items()
        assert span.kind is (SpanKind.CLIENT if span.name == "chat m" else SpanKind.INTERNAL)
        assert span.status.status_code is StatusCode.UNSET
        assert f"{span.context.trace_id:032x}" == run.trace_id
        assert "CANARY" not in span.to_json()
    assert seen["invoke_agent planner"].attributes["app.x"] == 1
    assert seen["execute_tool search"].attributes["prism.tool.status"] == "finished"
    assert seen["execute_tool search"].attributes["gen_ai.tool.call.id"] == "call_1"


def test_a_span_keeps_a_conversation_id_of_its_own(seen):
    with prism.session("ours"):
        trace.get_tracer("app").start_span("own", attributes={"gen_ai.conversation.id": "theirs"}).end()
    assert seen["own"].attributes["gen_ai.conversation.id"] == "theirs"


@pytest.mark.parametrize(
    ("error", "status", "error_type"),
    [
        (ValueError("CANARY"), "failed", "ValueError"),
        (asyncio.InvalidStateError("CANARY"), "failed", "asyncio.exceptions.InvalidStateError"),
        (SystemExit(2), "failed", "SystemExit"),
        (SystemExit(0), "succeeded", None),
        (asyncio.CancelledError(), "cancelled", None),
        (KeyboardInterrupt(), "cancelled", None),
        (BaseExceptionGroup("", [asyncio.CancelledError()]), "cancelled", None),
    ],
)
def test_an_exception_passes_through_and_leaves_only_its_type(seen, error, status, error_type):
    with pytest.raises(type(error)) as raised, prism.agent("a") as run:
        raise error
    assert raised.value is error
    unfiltered = run.span
    assert unfiltered.attributes["prism.run.status"] == status
    assert unfiltered.attributes.get("error.type") == error_type
    assert unfiltered.status.status_code is (StatusCode.ERROR if error_type else StatusCode.UNSET)
    assert "CANARY" not in unfiltered.to_json()


@pytest.mark.parametrize(("verb", "status"), [("suspend", "suspended"), ("deny", "denied")])
def test_a_pause_or_refusal_is_no_error_even_when_an_exception_carries_it(seen, verb, status):
    with pytest.raises(PermissionError), prism.agent("a") as run, prism.tool("t") as tool:
        tool.block()
        getattr(run, verb)()
        run.exhaust("too late")
        raise PermissionError
    assert seen["invoke_agent a"].attributes["prism.run.status"] == status
    assert seen["execute_tool t"].attributes["prism.tool.status"] == "blocked"
    assert all(span.status.is_unset and "error.type" not in span.attributes for span in seen.spans)


def test_an_exhausted_run_names_its_limit(seen):
    with prism.agent("a") as run:
        run.exhaust("maxTurns", used=13, limit=12, closest={"maxToolCalls": 0.625, "odd": math.nan})
    assert {
        "prism.run.status": "exhausted",
        "prism.limit.name": "maxTurns",
        "prism.limit.used": 13,
        "prism.limit.max": 12,
        "prism.limit.closest.names": ("maxToolCalls",),
        "prism.limit.closest.ratios": (0.625,),
    }.items() <= seen["invoke_agent a"].attributes.items()


def test_open_children_outlive_a_success_but_not_a_failure(seen):
    with pytest.raises(ValueError), prism.agent("outer"):
        with prism.agent("inner"):
            stream = prism.model_call("m").start()
        assert stream.is_open
        prism.tool("t").start(parent=prism.agent("hung").start())
        raise ValueError
    stream.end("late")
    assert len(seen.spans) == 5
    assert seen.spans[-1].name == "invoke_agent outer"
    assert seen["execute_tool t"].attributes["prism.tool.status"] == "cancelled"
    assert seen["invoke_agent hung"].attributes["prism.run.status"] == "cancelled"
    assert "error.type" not in seen["chat m"].attributes


def test_a_detached_scope_is_current_only_while_activated_and_keeps_its_times(seen):
    run = prism.agent("a").start(start_time=10**9)
    assert not trace.get_current_span().is_recording()
    with run.activate(), prism.tool("inside"):
        pass
    prism.tool("by context").start(run.context).end()
    assert run.is_open
    run.end("503", end_time=3 * 10**9)
    assert seen.tree()["execute_tool inside"] == seen.tree()["execute_tool by context"] == "invoke_agent a"
    (point,) = seen.points("gen_ai.invoke_agent.duration")
    assert (point.sum, point.attributes["error.type"]) == (2, "503")


def test_racing_endings_count_once(seen):
    tools = [prism.tool("t").start() for _ in range(200)]
    racers = [threading.Thread(target=lambda: [tool.end() for tool in tools]) for _ in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert len(seen.spans) == seen.points("gen_ai.execute_tool.duration")[0].count == 200


class Role(StrEnum):
    PLANNER = "planner"


def test_an_enum_member_is_a_name(seen):
    with prism.agent(Role.PLANNER):
        pass
    assert type(seen["invoke_agent planner"].attributes["gen_ai.agent.name"]) is str


@pytest.mark.parametrize(
    "odd", [None, -1, math.nan, 10**5000, b"CANARY", ["CANARY"], object(), "\ud800"], ids=type
)
def test_odd_arguments_still_give_spans(seen, odd):
    with prism.session(odd, prism.Identity(odd, odd, odd)), prism.agent(odd, odd, odd, odd) as run:
        with prism.model_call(odd, odd, odd) as call:
            call.set_usage(odd, odd, odd, odd)
            call.set_response(odd)
            call.set_attributes(odd)
        prism.tool(odd, odd).start(odd, odd).end(odd, odd)
        run.exhaust(odd, odd, odd, odd)
    assert len(seen.spans) == 3
    assert not any("CANARY" in span.to_json() or "gen_ai.usage" in span.to_json() for span in seen.spans)


def test_a_failing_span_processor_does_not_reach_the_app(seen, internal_errors, monkeypatch):
    monkeypatch.setattr(providers.tracer().span_processor, "on_end", lambda span: 1 / 0)
    assert prism.tool(lambda: "result")() == "result"
    assert [type(error) for error in internal_errors] == [ZeroDivisionError]
    assert seen.points("gen_ai.execute_tool.duration")[0].count == 1
    internal_errors.clear()


def test_chosen_names_are_hashed_and_can_be_looked_up_locally(seen):
    for _ in range(2):
        with prism.agent("a", label="Ada's planner", group="Team"):
            pass
    (stand_in,) = {span.attributes["prism.agent.label"] for span in seen.spans}
    assert names.local_name(stand_in) == "Ada's planner"
    assert "Ada" not in seen.spans[0].to_json() and "Team" not in seen.spans[0].to_json()


def test_chosen_names_are_exported_on_request(monkeypatch):
    monkeypatch.setenv("OTEL_PRISM_EXPORT_NAMES", "true")
    with prism.testing.in_memory_telemetry() as telemetry, prism.agent("a", label="Ada"):
        pass
    assert telemetry.spans[0].attributes["prism.agent.label"] == "Ada"


def test_the_table_of_names_is_bounded():
    stand_ins = [names.for_span(f"name {number}") for number in range(names.MAX_NAMES + 50)]
    assert sum(names.local_name(stand_in) is not None for stand_in in stand_ins) == names.MAX_NAMES
    assert names.local_name(stand_ins[-1])


def test_runs_and_children_that_never_end_are_not_kept():

    run = prism.agent("endless").start()
    children = [weakref.ref(prism.tool("t").start(run)) for _ in range(3 * agents.MAX_OPEN_CHILDREN)]
    assert sum(child() is not None for child in children) == agents.MAX_OPEN_CHILDREN
    del run
    gc.collect()
    assert not any(child() for child in children)


def test_content_reaches_a_consumer_and_no_span(seen, internal_errors):
    received = []

    def consumer(scope, kind, value):
        received.append((kind.name, value))

    def broken(scope, kind, value):
        raise ValueError

    assert not content.enabled()
    content.subscribe(broken)
    content.subscribe(consumer)
    try:
        assert content.enabled()
        with prism.agent("a") as run:
            run.set_input("CANARY in")
            with prism.model_call("m") as call:
                call.set_request(messages=["CANARY ask"], system="CANARY system")
                call.set_reply(["CANARY reply"])
            with prism.tool("t") as tool:
                tool.set_arguments({"q": "CANARY"})
                tool.set_result("CANARY result")
            run.set_output("CANARY out")
    finally:
        content.unsubscribe(consumer)
        content.unsubscribe(broken)
    order = "START INPUT START SYSTEM MESSAGES REPLY END START ARGUMENTS RESULT END OUTPUT END"
    assert " ".join(kind for kind, _ in received) == order
    assert dict(received)["ARGUMENTS"] == {"q": "CANARY"}
    assert not any("CANARY" in scope.span.to_json() for scope in (run, call, tool))
    assert len(internal_errors) == len(received)
    internal_errors.clear()


def test_a_disabled_sdk_gets_no_span_and_functions_stay_as_they_are(monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    monkeypatch.setattr(providers, "tracer", lambda: pytest.fail("a span was started"))
    assert prism.tool(print) is prism.agent("a")(print) is prism.session("s")(print) is print
    with prism.session("s"), prism.agent("a") as run, prism.model_call("m") as call, prism.tool("t") as tool:
        call.set_usage(1, 2)
        tool.block()
        run.exhaust("turns")
    assert run.trace_id is None
    assert prism.tool("other") is tool and tool.status is None


def test_scopes_work_without_loading_the_sdk():
    source = """
        import sys, opentelemetry_prism as prism
        with prism.session("s"), prism.agent("a"), prism.model_call("m") as call, prism.tool("t"):
            call.set_usage(1, 2)
        print([name for name in sys.modules if name.startswith("opentelemetry.sdk")])
    """
    result = run_app(source, instrument=False)
    assert (result.stdout, result.stderr) == ("[]\n", "")
