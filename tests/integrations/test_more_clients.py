"""What the contract leaves out for `ollama`, `mistralai`, `groq` and `cohere`, each promise once for all."""

import asyncio
import gzip
import importlib
import json
import random
from contextlib import suppress
from itertools import pairwise
from types import SimpleNamespace

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.clients.lines import Lines
from opentelemetry_prism.instrumentation.langchain import LangChainInstrumentor
from tests.integrations.subject import CANARY, load, tree_of
from tests.integrations.test_contract import assert_no_content, metric_tokens, tokens
from tests.support.model_server import Reply, ToolCall, Usage, encode_event, render

MESSAGES = [{"role": "user", "content": f"{CANARY} prompt"}]
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}]
CHAT = {"messages": MESSAGES, "tools": TOOLS}
SETTINGS = {"temperature": 0.5, "max_tokens": 64}
CLIENTS = {
    "ollama": SimpleNamespace(
        provider="ollama",
        request=CHAT | {"model": "llama3", "options": {"temperature": 0.5, "num_predict": 64, "seed": 7}},
        whole=lambda client, request: client.chat(**request),
        stream=lambda client, request: client.chat(**request, stream=True),
        embed=lambda client: client.embed("e", [CANARY] * 2),
    ),
    "groq": SimpleNamespace(
        provider="groq",
        request=CHAT | SETTINGS | {"model": "llama-3.3-70b-versatile", "seed": 7},
        whole=lambda client, request: client.chat.completions.create(**request),
        stream=lambda client, request: client.chat.completions.create(**request, stream=True),
        embed=lambda client: client.embeddings.create(model="e", input=[CANARY] * 2),
    ),
    "mistral": SimpleNamespace(
        provider="mistral_ai",
        request=CHAT | SETTINGS | {"model": "mistral-large-latest", "random_seed": 7},
        whole=lambda client, request: client.chat.complete(**request),
        stream=lambda client, request: client.chat.stream(**request),
        embed=lambda client: client.embeddings.create(model="e", inputs=[CANARY] * 2),
    ),
    "cohere": SimpleNamespace(
        provider="cohere",
        request=CHAT | SETTINGS | {"model": "command-r-08-2024", "seed": 7},
        whole=lambda client, request: client.chat(**request),
        stream=lambda client, request: client.chat_stream(**request),
        embed=lambda client: client.embed(
            model="e", texts=[CANARY] * 2, input_type="search_query", embedding_types=["float"]
        ),
    ),
    "cohere_v1": SimpleNamespace(
        provider="cohere",
        request=SETTINGS | {"model": "command-r-08-2024", "seed": 7, "message": f"{CANARY} prompt"},
        whole=lambda client, request: client.chat(**request),
        stream=lambda client, request: client.chat_stream(**request),
        embed=lambda client: client.embed(model="e", texts=[CANARY] * 2),
    ),
}
both_ways = pytest.mark.parametrize("way", ["whole", "stream"])


def only(*names):
    return pytest.mark.parametrize("app", names, indirect=True)


@pytest.fixture(params=CLIENTS)
def app(request, server, tmp_path, tracing):
    subject, api = load(f"{request.param}_client")(server, tmp_path), CLIENTS[request.param]

    def call(way, **more):
        result = getattr(api, way)(subject.client, api.request | more)
        return list(result) if way == "stream" else result

    return SimpleNamespace(
        **vars(api),
        client=subject.client,
        call=call,
        traced=lambda *more: tracing(*subject.instrumentors, *more),
    )


def usage_of(span):
    prefix = "gen_ai.usage."
    return {
        key.removeprefix(prefix): value for key, value in span.attributes.items() if key.startswith(prefix)
    }


@both_ways
def test_a_span_has_the_request_and_the_usage_with_its_cache_count(app, server, way):
    server.script(Reply(usage=Usage(40, 9, cache_read=10)))
    with app.traced() as telemetry:
        app.call(way)
    (span,) = telemetry.spans
    assert usage_of(span) == {"input_tokens": 40, "output_tokens": 9, "cache_read.input_tokens": 10}
    expected = {
        "gen_ai.provider.name": app.provider,
        "gen_ai.request.temperature": 0.5,
        "gen_ai.request.max_tokens": 64,
        "gen_ai.request.seed": 7,
        "server.port": server.port,
        "prism.attempt": 1,
        "prism.cache.hit_rate": 0.25,
    }
    assert {key: span.attributes.get(key) for key in expected} == expected
    assert span.attributes["gen_ai.response.finish_reasons"] in (("stop",), ("COMPLETE",))
    assert ("gen_ai.response.time_to_first_chunk" in span.attributes) == (way == "stream")


@only("groq", "mistral", "cohere", "ollama")
def test_a_hosted_model_has_a_list_price_and_a_local_one_has_none(app, server):
    model = app.request["model"]
    whole, _ = render(
        {"ollama": "/api/chat", "cohere": "/v2/chat"}.get(app.provider, "/chat/completions"), CHAT, Reply()
    )
    server.script(Reply(body=json.dumps(whole | {"model": model}).encode()))
    with app.traced() as telemetry:
        app.call("whole")
    cost = prism.timeline.summarize_run(telemetry.spans).cost
    if app.provider == "ollama":
        assert cost is None
    else:
        assert (cost.amount > 0, cost.source, cost.partial) == (True, "estimated", False)


@both_ways
def test_the_trajectory_has_the_prompt_the_text_and_each_tool_call(app, server, trajectories, way):
    calls = [ToolCall("search", {"q": "one"}), ToolCall("search", {"q": "two"})]
    server.script(Reply("Let me look.", calls))
    with app.traced():
        app.call(way)
    (record,) = trajectories()
    assert record["user_input"] == f"{CANARY} prompt"
    assert "Let me look." in json.dumps(record)
    asked = [json.loads(step["content"]) for step in record["steps"] if step["kind"] == "tool_call"]
    assert asked == [{"q": "one"}, {"q": "two"}]


def test_embeddings_have_their_tokens_and_size(app):
    with app.traced() as telemetry, prism.agent("app"):
        app.embed(app.client)
    assert tree_of(telemetry.spans) == "invoke_agent app\n  embeddings e\n"
    assert usage_of(telemetry.spans[0]) == {"input_tokens": 30}
    assert telemetry.spans[0].attributes["gen_ai.embeddings.dimension.count"] == 4
    assert_no_content(telemetry)


@pytest.mark.parametrize("fault", ["error", "cut"])
def test_a_failure_inside_a_stream_fails_the_span_and_reaches_the_app_unchanged(app, server, fault):
    def outcome():
        server.script(Reply(fault=fault, error=f"{CANARY} error inside the stream"))
        try:
            return len(app.call("stream"))
        except Exception as error:  # noqa: BLE001
            return type(error)

    plain = outcome()
    with app.traced() as telemetry:
        assert outcome() == plain
        (span,) = telemetry.spans
    assert not span.status.is_ok
    assert span.attributes["http.response.status_code"] == 200
    assert usage_of(span) == {}
    assert_no_content(telemetry)


def test_an_error_as_the_body_of_a_200_fails_the_span(app, server):
    server.script(Reply(body=json.dumps({"error": f"{CANARY} error"}).encode()))
    with app.traced() as telemetry, suppress(Exception):
        app.call("whole")
    assert [span.status.is_ok for span in telemetry.spans] == [False]
    assert_no_content(telemetry)


@both_ways
def test_a_refusals_text_stays_out_of_the_apps_span_in_another_trace(app, server, way):
    server.script(Reply(status=400, error=f"{CANARY} is quoted by the server"))
    with app.traced() as telemetry:
        with pytest.raises(Exception, match=CANARY) as caught:
            app.call(way)
        with trace.get_tracer("app").start_as_current_span("report") as span:
            span.record_exception(caught.value)
    assert telemetry.spans[0].attributes["error.type"] == "400"
    assert_no_content(telemetry)


@only("groq", "mistral", "cohere")
def test_each_attempt_has_a_span(app, server):
    options = {"cohere": {"request_options": {"max_retries": 4}}}.get(app.provider, {})
    if app.provider == "mistral_ai":
        retries = importlib.import_module(type(app.client).__module__.replace(".sdk", ".utils"))
        options = {"retries": retries.RetryConfig("backoff", retries.BackoffStrategy(1, 1, 1, 5000), True)}
    server.script(Reply(status=429, headers={"retry-after": "0"}))
    with app.traced() as telemetry:
        app.call("whole", **options)
    seen = [(span.attributes["prism.attempt"], span.attributes.get("error.type")) for span in telemetry.spans]
    assert seen == [(1, "429"), (2, None)]
    assert len({span.context.trace_id for span in telemetry.spans}) == 1
    assert metric_tokens(telemetry) == [30, 12]


@only("mistral")
def test_a_compressed_stream_is_read(app, server):
    _, events = render("/mistral/v1/chat/completions", CHAT, Reply())
    headers = {"content-type": "text/event-stream", "content-encoding": "gzip"}
    server.script(Reply(body=gzip.compress(b"".join(map(encode_event, events))), headers=headers))
    with app.traced() as telemetry:
        assert len(app.call("stream")) == len(events) - 1
    assert tokens(telemetry.spans) == [30, 12]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("form", ["{}", "event: e{end}data: {}{end}", "data:{}{end}: comment{end}"])
def test_events_are_the_same_wherever_the_bytes_are_cut(form, ending):
    events, chance = [{"n": number, "text": "é\u2028"} for number in range(5)], random.Random(1)
    lines = [form.format(json.dumps(event, ensure_ascii=False), end=ending) for event in events]
    data = ending.join(lines).encode("utf-8-sig")
    for _ in range(20):
        cuts, seen = [0, *sorted(chance.sample(range(len(data)), 12)), len(data)], []
        reader = SimpleNamespace(error_type=None)
        attempt = SimpleNamespace(is_open=True, reader=reader, read_event=seen.append, end=seen.append)
        assert b"".join(Lines((data[a:b] for a, b in pairwise(cuts)), attempt)) == data
        assert seen == [*events, None]


@only("cohere")
def test_cohere_has_its_billed_tokens_and_the_hit_rate_of_those_processed(app, server):
    usage = {
        "billed_units": {"input_tokens": 20.0, "output_tokens": 5.0},
        "tokens": {"input_tokens": 500, "output_tokens": 7},
        "cached_tokens": 400,
    }
    whole, _ = render("/v2/chat", CHAT, Reply())
    server.script(Reply(body=json.dumps(whole | {"usage": usage}).encode()))
    with app.traced() as telemetry:
        app.call("whole")
    assert usage_of(telemetry.spans[0]) == {"input_tokens": 20, "output_tokens": 5}
    assert telemetry.spans[0].attributes["prism.cache.hit_rate"] == 0.8


@only("cohere", "cohere_v1")
def test_a_rerank_is_a_rag_step_with_its_counts(app):
    with app.traced() as telemetry:
        app.client.rerank(model="r", query=CANARY, documents=[CANARY] * 3, top_n=2)
    (span,) = telemetry.spans
    counts = [span.attributes[f"rag.{name}"] for name in ("chunk_count", "top_k", "result_count")]
    assert (span.name, counts) == ("retrieval.rerank", [3, 2, 2])
    assert_no_content(telemetry)


@only("cohere")
def test_coheres_client_for_bedrock_names_that_provider_and_its_address(app):
    pytest.importorskip("boto3")
    import cohere
    import httpx

    keys = {"aws_access_key": "test", "aws_secret_key": "test", "aws_region": "us-east-1"}
    client = cohere.BedrockClient(**keys)
    counts = {"x-amzn-bedrock-input-token-count": "30", "x-amzn-bedrock-output-token-count": "12"}
    # The client takes no other address, so the transport answers in place of a server.
    client._client_wrapper.httpx_client.httpx_client._transport = httpx.MockTransport(
        lambda _: httpx.Response(200, headers=counts, json={"text": CANARY, "finish_reason": "COMPLETE"})
    )
    with app.traced() as telemetry:
        assert client.chat(model="cohere.command-r-v1:0", message=CANARY).text == CANARY
    (span,) = telemetry.spans
    assert span.attributes["gen_ai.provider.name"] == "aws.bedrock"
    assert span.attributes["server.address"] == "bedrock-runtime.us-east-1.amazonaws.com"
    assert tokens([span]) == [30, 12]


@only("mistral")
def test_mistrals_code_completion_is_read_and_its_thinking_is_not_stored(app, server, trajectories):
    whole, _ = render("/chat/completions", CHAT, Reply())
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}
    whole["choices"][0]["message"]["content"] = [thought, {"type": "text", "text": "pass"}]
    server.script(Reply(body=json.dumps(whole).encode()))
    with app.traced():
        app.client.fim.complete(model="codestral", prompt="def f():")
    (record,) = trajectories()
    assert (record["user_input"], record["output"]) == ("def f():", "pass")
    assert "Hmm." not in json.dumps(record)


@only("mistral")
def test_a_mistral_client_with_its_own_provider_keeps_its_span_and_we_measure(app):
    hooks = app.client.sdk_configuration._hooks.before_request_hooks
    own = [hook for hook in hooks if hasattr(hook, "tracer_provider")]
    if not own:
        pytest.skip("this release takes no tracer provider")
    own[0].tracer_provider, theirs = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    own[0].tracer_provider.add_span_processor(SimpleSpanProcessor(theirs))
    with app.traced() as telemetry:
        app.call("stream")
        asyncio.run(app.client.chat.complete_async(**app.request))
    assert telemetry.spans == []
    assert tokens(theirs.get_finished_spans()) == metric_tokens(telemetry) == [60, 24]


@only("ollama", "mistral", "cohere")
def test_another_request_to_the_same_path_is_left_alone(app, server):
    import httpx

    with app.traced() as telemetry:
        for path in ("/api/chat", "/v2/chat", "/v1/chat/completions"):
            assert httpx.post(server.url + path, json=CHAT).status_code == 200
    assert telemetry.spans == []


@pytest.mark.parametrize(
    ("app", "module", "name"),
    [
        ("ollama", "langchain_ollama", "ChatOllama"),
        ("groq", "langchain_groq", "ChatGroq"),
        ("cohere", "langchain_cohere", "ChatCohere"),
    ],
    indirect=["app"],
)
def test_tokens_count_once_under_langchain(app, server, module, name):
    key = "cohere_api_key" if app.provider == "cohere" else "api_key"
    model = getattr(pytest.importorskip(module), name)(model="m", base_url=server.url, **{key: "test-key"})

    async def run_async():
        await model.ainvoke(CANARY)
        return [chunk async for chunk in model.astream(CANARY)]

    with app.traced(LangChainInstrumentor) as telemetry:
        model.invoke(CANARY)
        list(model.stream(CANARY))
        asyncio.run(run_async())
    assert tree_of(telemetry.spans) == "chat m\n" * 4
    assert all(span.attributes["server.port"] == server.port for span in telemetry.spans)
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == [120, 48]
    assert_no_content(telemetry)
