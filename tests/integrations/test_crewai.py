import asyncio
import threading
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from opentelemetry_prism.instrumentation.crewai import names
from opentelemetry_prism.instrumentation.threads import ThreadsInstrumentor
from tests.integrations.subject import CANARY, load, sorted_tree, tree_of
from tests.integrations.test_contract import assert_no_content, failed, metric_tokens, tokens, tool_spans
from tests.support.model_server import Reply, ToolCall
from tests.support.processes import run_app
from tests.support.receiver import Receiver

load("crew")

import crewai
from crewai.flow import Flow, listen, start
from crewai.tools import tool

from tests.support.crews import answering, asking, has_asked, written

IS_OLD = crewai.__version__.startswith("0.")
DONE = Reply(answering(f"{CANARY} completion"))
DELEGATE = "Delegate work to coworker"


@pytest.fixture
def app(server, tmp_path):
    return load("crew")(server, tmp_path)


@pytest.fixture
def telemetry(app, tracing):
    with tracing(*app.instrumentors, ThreadsInstrumentor) as recorded:
        yield recorded
        assert not recorded.watch.open
        assert_no_content(recorded)


def own_model(*answers, report=None):
    """A model of the app's own, which writes its tool calls as text."""
    left = list(answers)

    class Own(crewai.BaseLLM):
        def call(self, messages, tools=None, callbacks=None, *more, **options):
            if report:
                report(self, callbacks)
            return left.pop(0) if left else DONE.text

        def supports_function_calling(self):
            return False

    return Own(model="own-1")


def outcomes(spans):
    keys = ("gen_ai.tool.name", "prism.tool.status", "error.type")
    return [tuple(map(span.attributes.get, keys)) for span in tool_spans(spans)]


@pytest.mark.parametrize(
    ("role", "name"),
    [
        ("Senior Data Researcher\n", "Senior Data Researcher"),
        ("R&D lead", "R&D lead"),
        ("研究员", "研究员"),
        ("{topic} analyst", "{topic} analyst"),
        ("Acme  Ltd analyst", None),
        ("Acme Ltdx analyst", "Acme Ltdx analyst"),
        ("You are the one who answers", None),
        ("Helper of jo@example.com", None),
        ("x" * 49, None),
        (" ", None),
    ],
)
def test_only_a_short_name_without_an_input_is_kept(role, name):
    assert names.short(role, names.short_inputs({"client": "ACME ltd", "count": 3, "empty": ""})) == name


def test_no_input_reaches_a_name_through_a_copy_a_format_string_or_a_long_role(app, telemetry):
    app.reply = lambda request: DONE
    roles = ("{topic} Researcher", f"Writer of {CANARY}_2", f"You check all that is said of {CANARY}")
    agents = [app.agent(role) for role in roles]
    crew = crewai.Crew(agents=agents, tasks=[app.task(agent) for agent in agents])
    inputs = {"topic": f"{CANARY}_1", "client": f"{CANARY}_2"}
    crew.kickoff(inputs)
    crew.kickoff_for_each([inputs | {"topic": "a"}, inputs | {"topic": "b"}])
    run = """
        invoke_workflow crew
          invoke_agent {topic} Researcher
            chat gpt-4o
          invoke_agent agent 2
            chat gpt-4o
          invoke_agent agent 3
            chat gpt-4o
    """
    assert tree_of(telemetry.spans) == sorted_tree(run) * 3


@pytest.mark.parametrize("coworker", ["Writer", f"{CANARY} nobody"])
def test_a_manager_delegates(app, telemetry, coworker):
    def reply(request):
        if b"Crew Manager" not in request.body or has_asked(request.json["messages"]):
            return DONE
        return asking(request, DELEGATE, {"task": CANARY, "context": CANARY, "coworker": coworker})

    app.reply = reply
    team = {"agents": [app.agent("Writer", tools=[])], "tasks": [app.task(None)]}
    crewai.Crew(**team, process="hierarchical", manager_llm=app.llm()).kickoff()
    (asked,) = tool_spans(telemetry.spans)
    handed_over = """
              prism.agent.delegate
                invoke_agent Writer
                  chat gpt-4o"""
    assert tree_of(telemetry.spans) == sorted_tree(f"""
        invoke_workflow crew
          invoke_agent Crew Manager
            chat gpt-4o
            chat gpt-4o
            {asked.name}{handed_over if coworker == "Writer" else ""}
    """)
    assert failed(telemetry.spans) == ([] if coworker == "Writer" else [asked])
    targets = {span.attributes.get("prism.delegate.target") for span in telemetry.spans} - {None}
    assert targets == {"Writer"} & {coworker}
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == app.reported


def test_tasks_in_threads_stay_in_a_flows_crew_as_do_lone_agents(app, telemetry):
    app.reply = lambda request: DONE
    agents = [app.agent(role) for role in ("One", "Two", "Three")]
    tasks = [app.task(agent, async_execution=agent.role != "Three") for agent in agents]

    class Report(Flow):
        @start()
        async def gather(self):
            await crewai.Crew(agents=agents, tasks=tasks).kickoff_async()

        @listen(gather)
        async def check(self):
            await app.agent(f"{CANARY} checker", tools=[]).kickoff_async(CANARY)
            if asyncio.iscoroutine(result := app.agent("Editor", tools=[]).kickoff(CANARY)):
                await result

        @listen(check)
        def sign(self):
            return app.agent("Signer", tools=[]).kickoff(CANARY).raw

    assert CANARY in Report().kickoff({"topic": CANARY})
    assert tree_of(telemetry.spans) == sorted_tree("""
        invoke_workflow Report
          prism.workflow.node gather
            invoke_workflow crew
              invoke_agent One
                chat gpt-4o
              invoke_agent Two
                chat gpt-4o
              invoke_agent Three
                chat gpt-4o
          prism.workflow.node check
            invoke_agent
              chat gpt-4o
            invoke_agent Editor
              chat gpt-4o
          prism.workflow.node sign
            invoke_agent Signer
              chat gpt-4o
    """)
    assert tokens(telemetry.spans) == app.reported


@pytest.mark.skipif(not find_spec("litellm"), reason="litellm is not installed")
def test_a_model_through_litellm_counts_once(app, telemetry):
    # Without this, LiteLLM may try to download its tokenizer.
    import_module("litellm.litellm_core_utils.default_encoding")
    app.crew(app.agent(llm=app.llm(**{} if IS_OLD else {"is_litellm": True}))).kickoff({"topic": CANARY})
    assert tree_of(telemetry.spans) == sorted_tree(app.tree)
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == app.reported


@pytest.mark.parametrize("way", ["silent", "reports", "client"])
def test_a_model_of_the_apps_own_has_one_span_and_only_known_tokens(app, server, telemetry, way):
    def report(model, callbacks):
        usage = {"prompt_tokens": 30, "completion_tokens": 12}
        if way == "client":
            server.openai().chat.completions.create(model="own-1", messages=[])
        for callback in callbacks:
            callback.log_success_event({}, {"usage": SimpleNamespace(**usage)}, 0, 0)
        if hasattr(model, "_track_token_usage_internal"):
            model._track_token_usage_internal(usage)

    app.reply = lambda request: DONE
    app.crew(app.agent("Writer", llm=own_model(report=way != "silent" and report))).kickoff()
    (call,) = (span for span in telemetry.spans if span.name == "chat own-1")
    usage = {key: value for key, value in call.attributes.items() if key.startswith("gen_ai.usage")}
    if way == "silent":
        assert usage == {}
    else:
        assert tokens(telemetry.spans) == metric_tokens(telemetry) == [30, 12]
    assert way == "client" or "gen_ai.provider.name" not in call.attributes


@tool
def broken(query: str) -> str:
    """Always fails."""
    raise LookupError(CANARY)


def test_each_written_tool_call_is_one_span_with_its_outcome(app, telemetry):
    @tool("once", max_usage_count=1)
    def once(query: str) -> str:
        """Works one time."""
        return CANARY

    calls = [("once", "a"), ("broken", "a"), (f"{CANARY}_tool", "a"), ("once", "b")]
    model = own_model(*(written(name, {"query": query}) for name, query in calls))
    app.crew(app.agent("Writer", llm=model, tools=[once, broken])).kickoff()
    assert outcomes(telemetry.spans) == [
        ("once", "finished", None),
        ("broken", "error", "LookupError"),
        (None, "error", "tool_not_found"),
        ("once", "error", "tool_error"),
    ]


@pytest.mark.skipif(IS_OLD, reason="these releases have no native tool calls, and no hooks")
def test_each_native_tool_call_is_one_span_with_its_outcome(app, server, telemetry):
    from crewai.hooks import register_before_tool_call_hook, unregister_before_tool_call_hook

    def refuse(call):
        return call.tool_input["query"] != "secret"

    asked = [("search", "a"), ("broken", "a"), ("missing", "a"), ("search", "secret")]
    calls = [ToolCall(name, {"query": query}) for name, query in asked]
    server.script(Reply("", calls), DONE)
    agent = app.agent("Writer")
    agent.tools.append(broken)
    register_before_tool_call_hook(refuse)
    try:
        app.crew(agent).kickoff()
    finally:
        unregister_before_tool_call_hook(refuse)
    by_id = {span.attributes["gen_ai.tool.call.id"]: span for span in tool_spans(telemetry.spans)}
    assert outcomes(by_id[call.id] for call in calls) == [
        ("search", "finished", None),
        ("broken", "error", "LookupError"),
        (None, "error", "tool_not_found"),
        ("search", "blocked", None),
    ]
    assert len(tool_spans(telemetry.spans)) == 4


def test_an_agent_that_tries_again_has_one_span(app, telemetry):
    errors = [ValueError(CANARY)]

    def fail_once(model, callbacks):
        if errors:
            raise errors.pop()

    agent = app.agent("Writer", llm=own_model(report=fail_once), max_retry_limit=1)
    agent.execute_task.__func__(agent, app.task(agent))  # As an agent with `a2a` calls it.
    assert tree_of(telemetry.spans) == "invoke_agent Writer\n" + "  chat own-1\n" * 2
    assert [span.name for span in failed(telemetry.spans)] == ["chat own-1"]


def test_an_agent_past_its_time_limit_fails(app, telemetry):
    workers = []

    def dawdle(model, callbacks):
        workers.append(threading.current_thread())
        threading.Event().wait(1.3)

    with pytest.raises(TimeoutError):
        app.crew(app.agent("Writer", llm=own_model(report=dawdle), max_execution_time=1)).kickoff()
    for worker in workers:  # CrewAI leaves it running.
        worker.join(30)
    assert [span.name for span in failed(telemetry.spans)] == [
        "invoke_agent Writer",
        "invoke_workflow research",
    ]


@pytest.mark.parametrize("order", ["tracing first", "crewai first"])
def test_its_usage_telemetry_is_neither_captured_nor_changed(receiver, order):
    def reported(makers, traced):
        source = f"""
            import os, pathlib, sys, urllib.request
            sys.path.insert(0, {str(Path(__file__).parents[2])!r})
            import tests.support.crews
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from tests.support.model_server import ModelServer

            # Its exporter gets our own server, and its count of installations is not sent.
            build = OTLPSpanExporter.__init__
            OTLPSpanExporter.__init__ = lambda self, **_: build(self, endpoint="{makers.url}/v1/traces")
            urllib.request.urlopen = None
            del os.environ["CREWAI_DISABLE_TELEMETRY"], os.environ["DO_NOT_TRACK"]
            if {order == "crewai first"}:
                import crewai
            if {traced}:
                import opentelemetry_prism as prism
                prism.configure()
            from tests.integrations.subjects.crew import SUBJECT
            with ModelServer() as server:
                SUBJECT(server, None).run_sync()
        """
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url} if traced else {}
        result = run_app(source, instrument=False, **variables)
        rows = [
            (span.name, span.parent_span_id, [each.key for each in span.attributes]) for span in makers.spans
        ]
        return sorted(rows), result.stderr

    with Receiver() as makers:
        plain, _ = reported(makers, False)
    with Receiver() as makers:
        traced, said = reported(makers, True)
    assert "Crew Created" in [name for name, *_ in plain]
    assert traced == plain
    assert sorted(span.name for span in receiver.spans) == sorted(
        line.strip() for line in load("crew").tree.strip().splitlines()
    )
    assert order == "crewai first" or "opentelemetry-prism:" not in said
