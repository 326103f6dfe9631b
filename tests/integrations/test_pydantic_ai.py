import asyncio
from contextlib import asynccontextmanager, nullcontext

import pytest

pydantic_ai = pytest.importorskip("pydantic_ai")

from pydantic_ai import Agent, DeferredToolRequests, RunContext, direct
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, UsageLimitExceeded
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models.instrumented import InstrumentationSettings, InstrumentedModel
from pydantic_ai.models.test import TestModel as Model
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import ExternalToolset
from pydantic_ai.usage import UsageLimits

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.pydantic_ai import PydanticAIInstrumentor
from tests.integrations.subject import CANARY, sorted_tree, tree_of
from tests.integrations.subjects.pydantic_ai import SUBJECT
from tests.integrations.test_contract import metric_tokens, tokens

both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
HAS_EMBEDDER = hasattr(pydantic_ai, "Embedder")
HAS_SYNC_STREAMS = hasattr(Agent, "run_stream_sync")
TREE = "invoke_agent helper\n  chat test\n  chat test\n  execute_tool search\n"


def search() -> str:
    return "found"


def run(agent, streamed=False, **options):
    """The tokens that pydantic-ai counted."""

    async def go():
        if not streamed:
            return await agent.run("hello", **options)
        async with agent.run_stream("hello", **options) as result:
            await result.get_output()
        return result

    return tokens_of(asyncio.run(go()))


def tokens_of(result):
    replies = [message for message in result.all_messages() if message.kind == "response"]
    return [
        sum(getattr(reply.usage, kind) for reply in replies) for kind in ("input_tokens", "output_tokens")
    ]


def statuses(telemetry):
    return [span.attributes[c.RUN_STATUS] for span in telemetry.spans if c.RUN_STATUS in span.attributes]


@both_ways
@pytest.mark.parametrize("support", ["off", "one", "all", "model", "inner model"])
def test_an_unhooked_model_has_one_tree_whatever_the_own_support(tracing, monkeypatch, support, streamed):
    monkeypatch.setattr(Agent, "_instrument_default", support == "all")
    with tracing(PydanticAIInstrumentor) as telemetry:
        model = InstrumentedModel(Model()) if "model" in support else Model()
        agent = Agent(WrapperModel(model) if "inner" in support else model, name="helper", tools=[search])
        agent.instrument = support == "one" or None
        counted = run(agent, streamed)
    assert (tree_of(telemetry.spans), statuses(telemetry)) == (TREE, [c.SUCCEEDED])
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == counted


@pytest.mark.parametrize("mode", ["async", "stream"])
def test_the_own_support_adds_no_tokens_and_no_content_to_a_traced_client(server, tmp_path, tracing, mode):
    subject = SUBJECT(server, tmp_path)
    with tracing(*subject.instrumentors) as telemetry:
        subject.agent.instrument = InstrumentationSettings(include_content=True)
        subject.call(f"run_{mode}")
    assert tree_of(telemetry.spans) == sorted_tree(subject.tree)
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == subject.reported
    assert CANARY not in "".join(span.to_json() for span in telemetry.watch.unfiltered)


def test_an_instrumented_direct_request_counts_once(server, tmp_path, tracing):
    subject = SUBJECT(server, tmp_path)
    with tracing(*subject.instrumentors) as telemetry:
        question = [ModelRequest.user_text_prompt("hello")]
        asyncio.run(direct.model_request(subject.agent.model, question, instrument=True))
    assert tree_of(telemetry.spans) == "chat gpt-test\n"
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == subject.reported


@pytest.mark.parametrize("client_traced", [True, False])
def test_an_instrumented_embedding_counts_once(server, tmp_path, tracing, client_traced):
    subject = SUBJECT(server, tmp_path)
    with tracing(*(subject.instrumentors if client_traced else [PydanticAIInstrumentor])) as telemetry:
        if HAS_EMBEDDER:
            asyncio.run(
                pydantic_ai.Embedder("openai:text-embedding-3-small", instrument=True).embed_query(CANARY)
            )
    assert tree_of(telemetry.spans) == ("embeddings text-embedding-3-small\n" if HAS_EMBEDDER else "")
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == subject.reported


def test_a_tool_keeps_its_tracer_and_the_app_its_settings(tracing):
    def search(context: RunContext) -> str:
        with context.tracer.start_as_current_span("query"):
            return "found"

    with tracing(PydanticAIInstrumentor) as telemetry:
        agent = Agent(Model(), name="helper", tools=[search])
        agent.instrument = settings = InstrumentationSettings()
        before = dict(vars(settings))
        run(agent)
    assert (tree_of(telemetry.spans), vars(settings)) == (f"{TREE}    query\n", before)


def test_a_tool_sees_the_apps_own_model_and_the_agent_is_named_after_its_variable(tracing):
    def search(context: RunContext) -> str:
        seen.append(context.model)
        return "found"

    seen, model = [], Model()
    helper = Agent(model, tools=[search])
    with tracing(PydanticAIInstrumentor) as telemetry:
        helper.run_sync("hello")
    assert seen[0] is model
    assert tree_of(telemetry.spans) == TREE


@both_ways
def test_a_model_class_that_is_defined_later_is_traced_and_restored(tracing, streamed):
    request, request_stream = Model.request, Model.request_stream

    async def mine(self, *args):
        return await request(self, *args)

    @asynccontextmanager
    async def my_stream(self, *args):
        async with request_stream(self, *args) as stream:
            yield stream

    with tracing(PydanticAIInstrumentor) as telemetry:
        late = type("Late", (Model,), {"request": mine, "request_stream": my_stream})
        counted = run(Agent(late(), name="helper", tools=[search]), streamed)
    assert (tree_of(telemetry.spans), tokens(telemetry.spans)) == (TREE, counted)
    assert (Model.request, Model.request_stream) == (request, request_stream)
    # Newer releases put wrappers of their own around these.
    assert not any(
        "opentelemetry_prism" in method.__code__.co_filename for method in (late.request, late.request_stream)
    )


@both_ways
def test_structured_output_is_no_tool_call(tracing, streamed):
    with tracing(PydanticAIInstrumentor) as telemetry:
        run(Agent(Model(), name="helper", output_type=list[int]), streamed)
    assert tree_of(telemetry.spans) == "invoke_agent helper\n  chat test\n"
    assert statuses(telemetry) == [c.SUCCEEDED]


def test_a_sync_stream_that_was_read_ends_its_run(tracing):
    agent = Agent(Model(), name="helper", tools=[search])
    with tracing(PydanticAIInstrumentor) as telemetry:
        result = (agent.run_stream_sync if HAS_SYNC_STREAMS else agent.run_sync)("hello")
        with result if hasattr(result, "__exit__") else nullcontext():
            assert "found" in (result.get_output() if HAS_SYNC_STREAMS else result.output)
        assert not telemetry.watch.open
    assert (tree_of(telemetry.spans), statuses(telemetry)) == (TREE, [c.SUCCEEDED])
    assert tokens(telemetry.spans) == tokens_of(result)


def test_leaving_a_run_half_way_cancels_it(server, tmp_path, tracing):
    subject = SUBJECT(server, tmp_path)
    with tracing(*subject.instrumentors) as telemetry:
        subject.call("leave")
    assert statuses(telemetry) == [c.CANCELLED]


def test_a_usage_limit_is_exhaustion(tracing):
    with tracing(PydanticAIInstrumentor) as telemetry, pytest.raises(UsageLimitExceeded):
        run(Agent(Model(), tools=[search]), usage_limits=UsageLimits(request_limit=1))
    assert tree_of(telemetry.spans).count("chat") == 1
    assert (statuses(telemetry), telemetry.spans[-1].attributes["prism.limit.max"]) == ([c.EXHAUSTED], 1)


@pytest.mark.parametrize("pause", [ApprovalRequired, CallDeferred])
def test_a_waiting_tool_suspends_the_run(tracing, pause):
    def pay() -> str:
        raise pause

    with tracing(PydanticAIInstrumentor) as telemetry:
        run(Agent(Model(), tools=[pay], output_type=[str, DeferredToolRequests]))
    assert statuses(telemetry) == [c.SUSPENDED]
    assert all(span.status.is_ok for span in telemetry.spans)


@both_ways
def test_an_external_tool_suspends_the_run(tracing, streamed):
    outside = ExternalToolset([ToolDefinition(name="pay")])
    with tracing(PydanticAIInstrumentor) as telemetry:
        run(Agent(Model(), toolsets=[outside], output_type=[str, DeferredToolRequests]), streamed)
    assert statuses(telemetry) == [c.SUSPENDED]
