import asyncio
import json
from contextlib import asynccontextmanager, nullcontext

import pytest

pydantic_ai = pytest.importorskip("pydantic_ai")

from pydantic_ai import Agent, DeferredToolRequests, RunContext, direct
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    UnexpectedModelBehavior,
    UsageLimitExceeded,
)
from pydantic_ai.messages import BinaryContent, ImageUrl, ModelRequest, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings, InstrumentedModel
from pydantic_ai.models.test import TestModel as Model
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import ExternalToolset
from pydantic_ai.usage import RequestUsage, UsageLimits

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.features import exists
from opentelemetry_prism.instrumentation.pydantic_ai import PydanticAIInstrumentor
from tests.integrations.subject import CANARY, sorted_tree, tree_of
from tests.integrations.subjects.pydantic_ai import SUBJECT
from tests.integrations.test_contract import metric_tokens, tokens
from tests.support.model_server import Reply

both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
HAS_CAPABILITY = exists("pydantic_ai.capabilities.instrumentation:Instrumentation")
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


def tool_spans(telemetry):
    return [span for span in telemetry.watch.unfiltered if span.name.startswith("execute_tool")]


@pytest.mark.parametrize("own_support", [False, True])
@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [("count", "{broken"), ("count", {"to": "x"}), ("missing", {}), ("count", {"to": 3})],
    ids=["json", "arguments", "unknown", "retry"],
)
def test_each_call_that_is_answered_with_an_error_is_one_failed_span(
    tracing, name, arguments, repeated, own_support
):
    def count(to: int) -> int:
        raise ModelRetry("No.")

    def answer(messages, info):
        if asked and not repeated:
            return ModelResponse([TextPart("Sorry.")])
        asked.append(f"id-{len(asked)}")
        return ModelResponse([ToolCallPart(name, arguments, asked[-1])])

    asked, agent = [], Agent(FunctionModel(answer), tools=[count])
    agent.instrument = own_support
    ending = pytest.raises(UnexpectedModelBehavior) if repeated else nullcontext()
    with tracing(PydanticAIInstrumentor) as telemetry, ending:
        run(agent)
    calls = [
        (s.name, s.attributes[c.TOOL_CALL_ID], s.attributes[c.TOOL_STATUS]) for s in tool_spans(telemetry)
    ]
    if name == "missing" and repeated and not HAS_CAPABILITY:
        asked.pop()  # The run fails before it takes up the last call.
    title = "execute_tool" if name == "missing" else "execute_tool count"
    assert calls == [(title, call_id, c.ERROR) for call_id in asked]
    assert {span.parent.span_id for span in tool_spans(telemetry)} == {telemetry.spans[-1].context.span_id}


@both_ways
@pytest.mark.parametrize("client_traced", [True, False])
def test_each_model_that_a_fallback_tries_has_a_span(server, tmp_path, tracing, client_traced, streamed):
    subject = SUBJECT(server, tmp_path)
    server.script(Reply(status=400))
    with tracing(*(subject.instrumentors if client_traced else [PydanticAIInstrumentor])) as telemetry:
        counted = run(Agent(FallbackModel(subject.agent.model, Model()), name="helper"), streamed)
    assert tree_of(telemetry.spans) == "invoke_agent helper\n  chat gpt-test\n  chat test\n"
    assert [span.status.is_ok for span in telemetry.spans] == [False, True, True]
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == counted


@both_ways
def test_a_model_that_has_finished_keeps_its_tokens_when_the_run_then_fails(
    server, tmp_path, tracing, streamed
):
    subject = SUBJECT(server, tmp_path)
    agent = Agent(subject.agent.model)

    @agent.output_validator
    def check(output: str) -> str:
        raise LookupError

    with tracing(PydanticAIInstrumentor) as telemetry, pytest.raises(LookupError):
        run(agent, streamed)
    assert [span.status.is_ok for span in telemetry.spans] == [True, False]
    assert tokens(telemetry.spans) == subject.reported


@pytest.mark.parametrize(
    ("counts", "told", "expected"),
    [
        (
            {
                "cache_write_tokens": 80,
                "details": {"ephemeral_1h_input_tokens": 60, "web_search_requests": 2},
            },
            {"speed": "fast", "inference_geo": "US"},
            {
                c.CACHE_WRITE_TOKENS: 80,
                c.CACHE_WRITE_1H_TOKENS: 60,
                c.WEB_SEARCHES: 2,
                c.SPEED: "fast",
                c.INFERENCE_REGION: "us",
            },
        ),
        (
            {"input_audio_tokens": 90, "details": {"thoughts_tokens": 20, "image_candidates_tokens": 25}},
            {"service_tier": "flex"},
            {
                c.AUDIO_INPUT_TOKENS: 90,
                c.REASONING_TOKENS: 20,
                c.IMAGE_OUTPUT_TOKENS: 25,
                c.SERVICE_TIER: "flex",
            },
        ),
        ({"details": {"reasoning_tokens": 2000}}, {}, {c.OUTPUT_TOKENS: 2050, c.REASONING_TOKENS: 2000}),
        ({"details": {"reasoning_tokens": 0}}, {"cost": 0.0245}, {c.COST_AMOUNT: 0.0245}),
        ({}, {"cost": 0.25, "is_byok": True, "upstream_inference_cost": 1}, {c.COST_AMOUNT: 1.25}),
    ],
)
def test_what_changes_the_price_is_read_from_the_response(tracing, counts, told, expected):
    usage = RequestUsage(input_tokens=100, output_tokens=50, **counts)
    response = ModelResponse([TextPart("Done.")], usage=usage, provider_details=told)
    with tracing(PydanticAIInstrumentor) as telemetry:
        run(Agent(FunctionModel(lambda *_: response)))
    keys = (*c.USAGE, *c.USAGE_DETAILS, c.SERVICE_TIER, c.SPEED, c.INFERENCE_REGION, c.COST_AMOUNT)
    found = {key: value for key, value in telemetry.spans[0].attributes.items() if key in keys}
    assert found == {c.INPUT_TOKENS: 100, c.OUTPUT_TOKENS: 50} | expected


@both_ways
def test_a_gemini_model_generates_content_and_the_librarys_estimate_is_no_reported_cost(tracing, streamed):
    model = Model()
    model._system, model._model_name = "google-gla", "gemini-2.5-flash"
    with tracing(PydanticAIInstrumentor) as telemetry:
        run(Agent(model), streamed)
    assert telemetry.spans[0].name == "generate_content gemini-2.5-flash"
    assert c.COST_AMOUNT not in telemetry.spans[0].attributes


@pytest.mark.parametrize("switch", ["SPAN_ONLY", "NO_CONTENT"])
def test_tools_stop_sequences_and_media_are_content(tracing, monkeypatch, switch):
    def look() -> str:
        """CANARY looks."""
        return "seen"

    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT", switch)
    agent = Agent(Model(), tools=[look], model_settings={"stop_sequences": [CANARY]})
    media = [BinaryContent(b"abc", media_type="image/png"), ImageUrl(f"https://example.com/{CANARY}")]
    with tracing(PydanticAIInstrumentor) as telemetry:
        asyncio.run(agent.run(["What is it?", *media]))
    if switch == "NO_CONTENT":
        assert CANARY not in "".join(span.to_json() for span in telemetry.watch.unfiltered)
        return
    call, tool = (span.attributes for span in telemetry.spans[:2])
    (defined,) = json.loads(call[c.TOOL_DEFINITIONS])
    assert defined["description"] == tool[c.TOOL_DESCRIPTION] == "CANARY looks."
    assert list(call[c.REQUEST_STOP_SEQUENCES]) == [CANARY]
    assert json.loads(call[c.INPUT_MESSAGES])[0]["parts"][1:] == [
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "YWJj"},
        {"type": "uri", "modality": "image", "uri": f"https://example.com/{CANARY}"},
    ]
