import asyncio
import dataclasses
import json
from contextlib import nullcontext
from pathlib import Path

import pytest

agents = pytest.importorskip("agents")

from agents import Agent, Runner, function_tool
from agents.tracing import TracingProcessor
from openai import AsyncOpenAI
from openai.types import responses
from opentelemetry import context, trace

from opentelemetry_prism.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from tests.integrations.subject import sorted_tree, tree_of
from tests.integrations.subjects.agents_team import HAS, SUBJECT, search, team
from tests.integrations.test_contract import tokens
from tests.support.model_server import Reply, ToolCall, Usage
from tests.support.processes import otel_prism, otel_prism_json, run_app

both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])


@pytest.fixture
def subject(server, tmp_path):
    return SUBJECT(server, tmp_path)


@pytest.fixture
def telemetry(subject, tracing):
    with tracing(*subject.instrumentors) as traced:
        yield traced


def run(streamed, tools=(search,), prompt="A question.", **options):
    async def go():
        async with AsyncOpenAI() as client:
            if not streamed:
                return await Runner.run(team(client, tools), prompt, **options)
            result = Runner.run_streamed(team(client, tools), prompt, **options)
            assert [event async for event in result.stream_events()]
            return result

    return asyncio.run(go())


def values(telemetry, key):
    return [span.attributes[key] for span in telemetry.spans if key in span.attributes]


@both_ways
def test_max_turns_is_exhaustion(telemetry, streamed):
    with pytest.raises(agents.MaxTurnsExceeded):
        run(streamed, max_turns=2)
    assert values(telemetry, "prism.run.status") == ["exhausted"] * 2
    assert values(telemetry, "prism.limit.max") == [2, 2]


@both_ways
def test_a_tripwire_denies_the_run(telemetry, streamed):
    with pytest.raises(agents.InputGuardrailTripwireTriggered):
        run(streamed, prompt="off topic")
    assert values(telemetry, "prism.guardrail.action") + values(telemetry, "prism.run.status") == [
        "tripwire",
        "denied",
    ]


@both_ways
def test_waiting_for_approval_is_suspension(telemetry, streamed):
    @function_tool
    def erase(query: str) -> str:
        return "erased"

    erase.needs_approval = True  # A release without approvals runs the tool.
    assert bool(getattr(run(streamed, [erase]), "interruptions", None)) == HAS.approvals
    assert values(telemetry, "prism.tool.status") + values(telemetry, "prism.run.status") == (
        ["suspended"] * 3 if HAS.approvals else ["finished", "succeeded", "succeeded"]
    )
    assert all(span.status.is_ok for span in telemetry.spans)


@both_ways
@pytest.mark.parametrize(("trips", "status"), [(True, "denied"), (False, "failed")], ids=["trips", "raises"])
def test_a_guardrail_that_is_slower_than_the_model_decides_the_run(
    telemetry, server, streamed, trips, status
):
    class Answered(agents.AgentHooks):
        async def on_llm_end(self, context, agent, response):
            answered.append(True)

    @agents.input_guardrail
    async def slow(context, agent, text):
        while not answered:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        if not trips:
            raise LookupError
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=True)

    async def go():
        async with AsyncOpenAI() as client:
            model = agents.OpenAIResponsesModel("gpt-test", client)
            agent = Agent("checked", model=model, input_guardrails=[slow], hooks=Answered())
            if streamed:
                return [event async for event in Runner.run_streamed(agent, "Hi.").stream_events()]
            return await Runner.run(agent, "Hi.")

    answered, server.respond = [], lambda request: Reply()
    with pytest.raises(agents.InputGuardrailTripwireTriggered if trips else LookupError):
        asyncio.run(go())
    assert values(telemetry, "prism.run.status") == [status]


def test_parallel_tools_each_have_their_own_span_and_end_when_they_finish(telemetry, server):
    @function_tool
    async def quick(query: str) -> str:
        with trace.get_tracer("app").start_as_current_span("inside quick"):
            return "done"

    @function_tool
    async def patient(query: str) -> str:
        while "execute_tool quick" not in [span.name for span in telemetry.spans]:
            await asyncio.sleep(0.01)
        with trace.get_tracer("app").start_as_current_span("inside patient"):
            return "done"

    server.respond = lambda request: Reply()
    server.script(Reply("", [ToolCall(name, {"query": "x"}, f"id-{name}") for name in ("patient", "quick")]))
    asyncio.run(Runner.run(Agent("both", model="gpt-test", tools=[quick, patient]), "Hi."))
    assert tree_of(telemetry.spans).endswith(
        "  execute_tool patient\n    inside patient\n  execute_tool quick\n    inside quick\n"
    )
    assert values(telemetry, "gen_ai.tool.call.id") == ["id-quick", "id-patient"]


def test_a_tool_guardrail_that_refuses_blocks_the_call(telemetry):
    @agents.tool_input_guardrail
    def refuse(data):
        return agents.ToolGuardrailFunctionOutput.reject_content("No.")

    run(False, [dataclasses.replace(search, tool_input_guardrails=[refuse])])
    assert "execute_tool search\n        prism.guardrail.evaluate\n" in tree_of(telemetry.spans)
    assert values(telemetry, "prism.tool.status") == ["blocked"]


def test_a_computer_action_is_a_tool_call(telemetry):
    call = responses.ResponseComputerToolCall(
        type="computer_call",
        id="item",
        call_id="call",
        action={"type": "screenshot"},
        pending_safety_checks=[],
        status="completed",
    )
    methods = dict.fromkeys(agents.Computer.__abstractmethods__, lambda self: "")
    tool = agents.ComputerTool(type("Screen", (agents.Computer,), methods)())
    asyncio.run(Runner.run(Agent("viewer", model=Scripted(call), tools=[tool]), "Look."))
    assert values(telemetry, "prism.tool.status") == ["finished"]
    assert "  execute_tool computer" in tree_of(telemetry.spans)


@both_ways
def test_a_run_with_the_librarys_tracing_off_is_traced_and_it_stays_off(subject, telemetry, streamed):
    provider = agents.tracing.get_trace_provider()
    processors = provider._multi_processor._processors
    run(streamed, run_config=agents.RunConfig(tracing_disabled=True))
    assert tree_of(telemetry.spans) == sorted_tree(subject.tree)
    assert provider._multi_processor._processors == processors
    assert not any("prism" in type(processor).__module__ for processor in processors)
    assert isinstance(agents.trace("probe"), agents.tracing.traces.NoOpTrace)


def test_an_apps_own_agents_package_is_left_alone(tmp_path):
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents" / "__init__.py").touch()
    (tmp_path / "agents" / "run.py").write_text("print('imported')")
    result = run_app(f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import agents; print('done')")
    assert result.stdout == "done\n"
    assert "opentelemetry-prism:" not in result.stderr


def test_a_handled_tool_error_shows_and_the_apps_span_is_the_tools_child(telemetry):
    @function_tool
    def broken(query: str) -> str:
        with trace.get_tracer("app").start_as_current_span("query"):
            pass
        raise ValueError

    run(False, [broken], session=agents.SQLiteSession("conversation-7"))
    assert "execute_tool broken\n        query\n" in tree_of(telemetry.spans)
    assert values(telemetry, "prism.tool.status") + values(telemetry, "prism.run.status") == [
        "error",
        *["succeeded"] * 2,
    ]
    assert values(telemetry, "gen_ai.conversation.id") == ["conversation-7"] * len(telemetry.spans)


def test_an_agent_used_as_a_tool_nests_under_that_tool(telemetry, server):
    server.respond = lambda request: Reply()
    server.script(Reply("", [ToolCall("ask", {"input": "A question."})]))
    inner = Agent("inner", model="gpt-test").as_tool("ask", "Asks.")
    asyncio.run(Runner.run(Agent("outer", model="gpt-test", tools=[inner]), "Hi."))
    assert "  execute_tool ask\n    invoke_agent inner\n      chat gpt-test\n" in tree_of(telemetry.spans)


@both_ways
def test_a_model_on_an_untraced_client_still_gets_its_spans(subject, tracing, streamed):
    with tracing(OpenAIAgentsInstrumentor) as telemetry:
        run(streamed)
    assert (tree_of(telemetry.spans), tokens(telemetry.spans)) == (
        sorted_tree(subject.tree),
        subject.reported,
    )


def test_the_users_trace_processors_see_what_they_saw_without_us(subject, tracing):
    seen = []
    methods = dict.fromkeys(TracingProcessor.__abstractmethods__, lambda self, *item: None)
    methods["on_span_end"] = lambda self, span: seen.append(span.span_data.type)
    agents.set_trace_processors([type("Mine", (TracingProcessor,), methods)()])  # Also removes the upload.
    agents.set_tracing_disabled(False)
    try:
        run(False)
        plain, seen[:] = list(seen), []
        with tracing(*subject.instrumentors) as telemetry:
            run(False)
    finally:
        agents.set_tracing_disabled(True)
        agents.set_trace_processors([])
    assert "handoff" in plain
    assert (seen, tree_of(telemetry.spans)) == (plain, sorted_tree(subject.tree))


def test_a_span_that_a_trace_processor_makes_current_takes_no_turn_from_the_run(subject, telemetry):
    def make_current(self, span):
        if span.span_data.type == "agent":
            foreign = trace.NonRecordingSpan(trace.SpanContext(1, 1, False, trace.TraceFlags(1)))
            context.attach(trace.set_span_in_context(foreign))

    methods = dict.fromkeys(TracingProcessor.__abstractmethods__, lambda self, *item: None)
    methods["on_span_start"] = make_current
    agents.set_trace_processors([type("Mine", (TracingProcessor,), methods)()])  # Also removes the upload.
    agents.set_tracing_disabled(False)
    try:
        run(False)
    finally:
        agents.set_tracing_disabled(True)
        agents.set_trace_processors([])
    runs = {span.context.span_id for span in telemetry.spans if "prism.run.status" in span.attributes}
    assert {span.parent.span_id for span in telemetry.spans if span.name.startswith("chat")} == runs


def test_the_example_is_one_run_with_one_tool_span_on_each_side(subject):
    example = Path(__file__).parents[2] / "examples" / "agents_team.py"
    run_app(f"import runpy; runpy.run_path({str(example)!r}, run_name='__main__')")
    (summary,) = otel_prism_json("runs")["runs"]
    assert (summary["name"], summary["tool_counts"]) == ("triage", {"look_up_order": 1})
    assert [summary["usage"]["input_tokens"], summary["usage"]["output_tokens"]] == subject.reported
    assert otel_prism("show").stdout.count("look_up_order") == 2


@both_ways
@pytest.mark.parametrize("told", [False, True])
def test_a_call_of_an_unknown_tool_is_one_failed_span(telemetry, server, streamed, told):
    told = told and hasattr(agents.RunConfig, "tool_not_found_behavior")
    config = agents.RunConfig(**{"tool_not_found_behavior": "return_error_to_model"} if told else {})
    server.script(Reply("", [ToolCall("missing")]))
    server.respond = lambda request: Reply()
    with nullcontext() if told else pytest.raises(agents.ModelBehaviorError):
        run(streamed, run_config=config)
    assert "\n  execute_tool\n" in tree_of(telemetry.spans)
    assert values(telemetry, "prism.tool.status") == ["error"]
    assert values(telemetry, "error.type")[0] == "tool_not_found"


class Scripted(agents.Model):
    """Makes these calls, and then ends the run."""

    stream_response = None

    def __init__(self, *calls, usage=None):
        text = responses.ResponseOutputText(type="output_text", text="Done.", annotations=[])
        end = responses.ResponseOutputMessage(
            type="message", id="reply", role="assistant", status="completed", content=[text]
        )
        self.outputs, self.usage = [*calls, end], usage or agents.Usage()

    async def get_response(self, *args, **kwargs):
        return agents.ModelResponse([self.outputs.pop(0)], self.usage, None)


def test_arguments_that_are_no_json_fail_the_call(telemetry):
    call = responses.ResponseFunctionToolCall(
        type="function_call", name="search", call_id="c", arguments="{x"
    )
    asyncio.run(Runner.run(Agent("one", model=Scripted(call), tools=[search]), "Hi."))
    assert values(telemetry, "prism.tool.status") == ["error"]


def test_a_shell_that_raises_fails_the_call(telemetry):
    def execute(request):
        raise LookupError

    calls, tools = [], []
    if hasattr(agents, "ShellTool"):
        action = {"commands": ["ls"]}
        calls = [{"type": "shell_call", "id": "i", "call_id": "c", "status": "completed", "action": action}]
        tools = [agents.ShellTool(executor=execute)]
    asyncio.run(Runner.run(Agent("one", model=Scripted(*calls), tools=tools), "Hi."))
    assert values(telemetry, "error.type") == ["LookupError"] * len(calls)


@both_ways
@pytest.mark.parametrize(
    ("around", "own", "expected"),
    [(None, None, []), (None, "orders", ["orders"] * 2), ("support", "orders", ["support"] * 2)],
)
def test_a_workflows_name_is_on_its_runs(subject, telemetry, streamed, around, own, expected):
    with agents.trace(around) if around else nullcontext():
        run(streamed, run_config=agents.RunConfig(**{"workflow_name": own} if own else {}))
    assert values(telemetry, "gen_ai.workflow.name") == expected
    assert tree_of(telemetry.spans) == sorted_tree(subject.tree)


def test_reasoning_that_a_provider_counts_apart_is_part_of_the_output(telemetry):
    details = responses.response_usage.OutputTokensDetails(reasoning_tokens=2000)
    usage = agents.Usage(
        input_tokens=1000, output_tokens=100, output_tokens_details=details, total_tokens=3100
    )
    asyncio.run(Runner.run(Agent("one", model=Scripted(usage=usage)), "Hi."))
    assert tokens(telemetry.spans) == [1000, 2100]


@both_ways
@pytest.mark.parametrize("switch", ["SPAN_ONLY", "NO_CONTENT"])
def test_an_untraced_models_span_has_its_request(server, tracing, monkeypatch, streamed, switch):
    async def go():
        async with AsyncOpenAI() as client:
            agent = Agent(
                "one",
                model=agents.OpenAIChatCompletionsModel("gemini-2.5-flash", client),
                tools=[search],
                handoffs=[Agent("two")],
                model_settings=agents.ModelSettings(include_usage=True, extra_args={"stop": ["CANARY"]}),
            )
            image = {"type": "input_image", "image_url": "https://example.com/CANARY.png"}
            question = [{"role": "user", "content": [image]}]
            if streamed:
                return [event async for event in Runner.run_streamed(agent, question).stream_events()]
            return await Runner.run(agent, question)

    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT", switch)
    server.script(Reply("", [ToolCall("search", {"query": "x"})], Usage(reasoning=5)))
    with tracing(OpenAIAgentsInstrumentor) as telemetry:
        asyncio.run(go())
    assert telemetry.spans[0].name == "generate_content gemini-2.5-flash"
    assert values(telemetry, "gen_ai.usage.reasoning.output_tokens") == [5]
    if switch == "NO_CONTENT":
        assert "CANARY" not in "".join(span.to_json() for span in telemetry.watch.unfiltered)
        return
    call = telemetry.spans[0].attributes
    assert [tool["name"] for tool in json.loads(call["gen_ai.tool.definitions"])] == [
        "search",
        "transfer_to_two",
    ]
    assert list(call["gen_ai.request.stop_sequences"]) == ["CANARY"]
    assert json.loads(call["gen_ai.input.messages"])[0]["parts"][0]["uri"] == "https://example.com/CANARY.png"
    assert json.loads(call["gen_ai.output.messages"])[0]["parts"][-1]["name"] == "search"
    assert values(telemetry, "gen_ai.tool.description") == ["CANARY description"]
