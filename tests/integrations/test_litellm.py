import asyncio
import copy
import gc
import gzip
import json
import os
import pickle
import struct
import zlib

import pytest

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.features import exists
from opentelemetry_prism.instrumentation.litellm import LiteLLMInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.tracing import content
from tests.support.model_server import ModelServer, Reply, Usage
from tests.support.provider_replies import completion, whole
from tests.support.receiver import wait_until
from tests.support.retried_calls import assert_one_record, assert_one_run

litellm = pytest.importorskip("litellm")

from litellm.llms.custom_httpx.http_handler import HTTPHandler

import tests.integrations.subjects.litellm_openai  # noqa: F401 (for the tokenizer)

MESSAGES = [{"role": "user", "content": "Question"}]
MODES = ("sync", "async", "stream", "async stream")
CLAUDE, GPT, DEEPSEEK, OLLAMA = (
    "anthropic/claude-test",
    "openai/gpt-test",
    "deepseek/test",
    "ollama_chat/tiny",
)
BEDROCK, GEMINI = "bedrock/converse/nova-test", "gemini/gemini-test"
# What the installed release has.
CLOSES = [name for name in ("close", "aclose") if hasattr(litellm.CustomStreamWrapper, name)]
COHERE = {1: "cohere_chat/command-test"}
if exists("litellm.llms.cohere.common_utils:CohereModelInfo.get_cohere_route"):
    COHERE = {1: "cohere_chat/v1/command-test", 2: "cohere_chat/command-test"}
RETRIES_IN_ONE_CALL = exists("litellm.embeddings.dispatch")


@pytest.fixture(scope="module", autouse=True)
def model_facts():
    """LiteLLM asks Ollama about its models in the background, even during a later test or at exit."""
    with ModelServer() as server:
        server.respond = lambda _: Reply(body=b"{}")
        os.environ["OLLAMA_API_BASE"] = server.url
        yield


@pytest.fixture
def spans(tracing):
    with tracing(LiteLLMInstrumentor, OpenAIInstrumentor) as telemetry:
        yield telemetry.watch.unfiltered
        assert not telemetry.watch.open


@pytest.fixture
def to(server, monkeypatch):
    """The arguments that send a call of this model to the server."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    def arguments(model):
        if "bedrock" in model:
            pytest.importorskip("boto3")
        base = server.url + ("" if model.startswith(("anthropic", "ollama", "bedrock")) else "/v1")
        aws = {"aws_region_name": "us-east-1", "aws_access_key_id": "id", "aws_secret_access_key": "key"}
        return {"model": model, "api_base": base, "api_key": "key"} | (aws if "bedrock" in model else {})

    return arguments


@pytest.fixture
def own_pool(monkeypatch):
    """httpcore hangs if the collector finds an unfinished stream while a later request locks its pool."""
    monkeypatch.setattr(litellm, "module_level_client", HTTPHandler())


def call(mode, function="completion", owner=litellm, **arguments):
    streams = "stream" in mode
    if streams:
        arguments["stream"] = True
    if function == "completion":
        arguments["messages"] = MESSAGES
        if streams:
            arguments["stream_options"] = {"include_usage": True}

    async def run():
        result = await getattr(owner, f"a{function}")(**arguments)
        return [chunk async for chunk in result] if streams else result

    if "async" in mode:
        return asyncio.run(run())
    result = getattr(owner, function)(**arguments)
    return list(result) if streams else result


def facts(span):
    return tuple(map(span.attributes.get, (c.PROVIDER, c.INPUT_TOKENS, c.OUTPUT_TOKENS)))


def ollama(server, counts):
    def respond(request):
        last = {"model": "tiny", "message": {"role": "assistant", "content": "Hi"}, "done": True} | counts
        first = {"model": "tiny", "message": {"role": "assistant", "content": "Oh"}, "done": False}
        lines = [first, last] if request.json.get("stream") else [last]
        return Reply(body="\n".join(map(json.dumps, lines)).encode())

    server.respond = respond


def aws_event(kind, payload):
    pairs = {":message-type": "event", ":event-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in pairs.items()
    )
    body = json.dumps(payload).encode()
    event = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    event += struct.pack(">I", zlib.crc32(event)) + headers + body
    return event + struct.pack(">I", zlib.crc32(event))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("model", "usage"),
    [(CLAUDE, Usage()), (GPT, Usage()), (DEEPSEEK, Usage()), (GPT, None), (DEEPSEEK, None)],
)
def test_a_call_has_one_span_with_only_the_usage_that_was_reported(server, spans, to, model, mode, usage):
    server.script(Reply(usage=usage))
    call(mode, **to(model))
    provider, name = model.split("/")
    assert [facts(span) for span in spans] == [(provider, 30, 12) if usage else (provider, None, None)]
    assert spans[0].name == f"chat {name}"
    assert spans[0].attributes[c.RESPONSE_MODEL] == f"{name}-v1"
    assert (c.TIME_TO_FIRST_CHUNK in spans[0].attributes) == ("stream" in mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("counts", [{"prompt_eval_count": 7, "eval_count": 3}, {}])
def test_a_provider_with_a_format_of_its_own_has_no_guessed_usage(server, spans, to, mode, counts):
    ollama(server, counts)
    call(mode, **to(OLLAMA))
    assert [facts(span) for span in spans] == [("ollama", 7, 3) if counts else ("ollama", None, None)]
    assert spans[0].name == "chat tiny"
    assert spans[0].attributes[c.FINISH_REASONS] == ("stop",)


@pytest.mark.parametrize("mode", MODES)
def test_bedrock_input_includes_cached_tokens(server, spans, to, mode):
    usage = {"inputTokens": 5, "outputTokens": 2, "cacheReadInputTokens": 4, "totalTokens": 11}
    if "stream" in mode:
        events = (
            aws_event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Hi"}})
            + aws_event("messageStop", {"stopReason": "end_turn"})
            + aws_event("metadata", {"usage": usage})
        )
        server.script(Reply(body=events, headers={"content-type": "application/vnd.amazon.eventstream"}))
    else:
        output = {"message": {"role": "assistant", "content": [{"text": "Hi"}]}}
        server.script(
            Reply(body=json.dumps({"output": output, "stopReason": "end_turn", "usage": usage}).encode())
        )
    call(mode, **to(BEDROCK))
    assert [facts(span) for span in spans] == [("aws.bedrock", 9, 2)]


@pytest.mark.parametrize("mode", MODES)
def test_a_compressed_gemini_response_is_read(server, spans, to, mode):
    candidate = {"content": {"role": "model", "parts": [{"text": "Hi"}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 5, "candidatesTokenCount": 2, "totalTokenCount": 7}
    body = json.dumps({"candidates": [candidate], "usageMetadata": usage})
    body = f"data: {body}\r\n\r\n" if "stream" in mode else body
    server.script(Reply(body=gzip.compress(body.encode()), headers={"content-encoding": "gzip"}))
    call(mode, **to(GEMINI))
    assert [(span.name, *facts(span)) for span in spans] == [("chat gemini-test", "gcp.gemini", 5, 2)]


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("model", ["openai/embed", "hosted_vllm/embed", "ollama/embed"])
def test_an_embedding_has_one_span(server, spans, to, mode, model):
    if "ollama" in model:
        server.respond = lambda _: Reply(body=b'{"embeddings": [[1, 2, 3, 4]], "prompt_eval_count": 30}')
    call(mode, "embedding", input=["text"], **to(model))
    assert [(span.name, *facts(span)) for span in spans] == [("embeddings embed", model[:-6], 30, None)]
    assert spans[0].attributes[c.EMBEDDINGS_DIMENSIONS] == 4


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_the_responses_api_counts_once(spans, to, mode, model):
    call(mode, "responses", input="Question", **to(model))
    assert [facts(span) for span in spans] == [(model.split("/")[0], 30, 12)]


@pytest.mark.parametrize("mode", MODES)
def test_a_router_has_a_span_for_each_deployment_that_it_tries(server, spans, to, mode):
    models = [{"model_name": name, "litellm_params": to(name)} for name in (CLAUDE, GPT)]
    router = litellm.Router(models, fallbacks=[{CLAUDE: [GPT]}], num_retries=0)
    server.script(Reply(status=500))
    call(mode, owner=router, model=CLAUDE)
    assert [facts(span) for span in spans] == [("anthropic", None, None), ("openai", 30, 12)]
    assert spans[0].attributes[c.ERROR_TYPE] == "500"


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_retry_has_its_own_span(server, spans, to, mode):
    server.script(Reply(status=500))
    call(mode, num_retries=1, **to(CLAUDE))
    assert [(span.attributes[c.ATTEMPT], span.status.is_ok) for span in spans] == [(1, False), (2, True)]


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_retry_in_a_format_without_a_reader_counts_once(server, spans, to, mode):
    ollama(server, {"prompt_eval_count": 7, "eval_count": 3})
    server.script(Reply(status=500))
    call(mode, num_retries=1, **to(OLLAMA))
    expected = [(None, 7)] if RETRIES_IN_ONE_CALL else [(None, None), (2, 7)]
    assert [tuple(map(span.attributes.get, (c.ATTEMPT, c.INPUT_TOKENS))) for span in spans] == expected


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_fallback_has_its_own_span(server, spans, to, mode):
    server.script(Reply(status=400))
    call(mode, fallbacks=[to(DEEPSEEK)], **to(CLAUDE))
    assert [facts(span) for span in spans] == [("anthropic", None, None), ("deepseek", 30, 12)]
    assert [span.attributes[c.ATTEMPT] for span in spans] == [1, 1]


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("model", [CLAUDE, GPT])
@pytest.mark.parametrize("routed", [False, True])
def test_a_retried_call_is_one_run(server, trajectories, spans, to, mode, model, routed):
    server.script(*[Reply(status=500)] * 2)
    if routed:
        # With a second deployment, it does not wait before a retry.
        deployments = [{"model_name": "m", "litellm_params": to(model) | {"api_key": key}} for key in "ab"]
        router = litellm.Router(deployments, num_retries=2, disable_cooldowns=True)
        call(mode, owner=router, model="m")
    else:
        call(mode, num_retries=2, **to(model))
    assert [span.attributes[c.ATTEMPT] for span in spans] == [1, 2, 3]
    assert_one_run(spans)
    assert_one_record(spans, trajectories())


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_call_that_fails_for_good_is_one_failed_run(server, trajectories, spans, to, mode):
    server.respond = lambda _: Reply(status=500)
    with pytest.raises(litellm.InternalServerError):
        call(mode, num_retries=2, **to(CLAUDE))
    assert_one_run(spans, "failed")
    assert_one_record(spans, trajectories(), "failed")


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_call_that_falls_back_is_one_run(server, trajectories, spans, to, mode):
    server.script(Reply(status=400))
    call(mode, fallbacks=[to(DEEPSEEK)], **to(CLAUDE))
    assert_one_run(spans, attempts=2, turns=2)
    assert_one_record(spans, trajectories())


@pytest.mark.parametrize(
    ("cost", "path"), [({}, "/v1"), ({"cost": 0.25}, "/v1"), ({"cost": 0.25}, "/api/v2/deployments/1/")]
)
def test_reasoning_and_the_providers_own_charge_are_kept(server, spans, cost, path):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 35}
    usage |= cost | {"completion_tokens_details": {"reasoning_tokens": 20}}
    server.script(whole(completion("deepseek-chat", usage=usage, created=1)))
    # DataRobot takes OpenAI's form at a path that has no reader.
    model = "deepseek/deepseek-chat" if path == "/v1" else "datarobot/test"
    call("sync", model=model, api_base=server.url + path, api_key="key")
    (span,) = spans
    found = map(span.attributes.get, (c.OUTPUT_TOKENS, c.REASONING_TOKENS, c.COST_AMOUNT))
    assert tuple(found) == (25, 20, cost.get("cost"))


@pytest.mark.parametrize("name", ["completion", "acompletion", "embedding", "aresponses"])
def test_the_functions_can_still_be_copied_and_pickled(spans, name):
    function = getattr(litellm, name)
    assert pickle.loads(pickle.dumps(function)) is copy.deepcopy(function) is function


@pytest.mark.parametrize("mode", MODES)
def test_a_mock_response_is_no_model_call(spans, to, mode):
    assert call(mode, mock_response="Hi", **to(CLAUDE))
    assert spans == []


@pytest.mark.parametrize("mode", MODES)
def test_a_cache_hit_is_no_model_call(server, spans, to, mode, monkeypatch):
    monkeypatch.setattr(litellm, "cache", litellm.Cache())
    monkeypatch.setattr(litellm.cache, "get_cache_key", lambda **_: "same")
    call("sync", **to(CLAUDE))
    assert call(mode, **to(CLAUDE))
    assert len(spans) == len(server.requests) == 1


@pytest.mark.parametrize("mode", MODES[2:])
@pytest.mark.parametrize("fault", ["error", "cut"])
def test_a_stream_that_breaks_is_an_error(server, spans, to, own_pool, mode, fault):
    server.script(Reply(fault=fault))
    try:
        call(mode, **to(CLAUDE))
    except litellm.exceptions.openai.APIError:
        is_ok = False
    else:
        # The async transport of older releases takes a cut for the end, so no one hears of an error.
        assert (mode, fault) == ("async stream", "cut")
        is_ok = True
    assert [(span.status.is_ok, *facts(span)) for span in spans] == [(is_ok, "anthropic", 30, None)]


@pytest.mark.parametrize("model", [CLAUDE, GPT, OLLAMA])
@pytest.mark.parametrize("way", ["unread", "dropped", *CLOSES])
def test_a_stream_that_is_left_ends_once_with_no_error(server, spans, to, own_pool, model, way):
    if model == OLLAMA:
        ollama(server, {})
    else:
        server.script(Reply(fault="stall"))
    stream = litellm.completion(messages=MESSAGES, stream=True, **to(model))
    assert type(stream) is litellm.CustomStreamWrapper
    if way != "unread":
        next(stream)
    assert spans == []
    if way == "close":
        stream.close()
    elif way == "aclose":
        asyncio.run(stream.aclose())
    else:
        del stream
        litellm.error_logs.clear()  # Older releases keep the latest stream here.
        wait_until(lambda: gc.collect() >= 0 and spans)  # LiteLLM's logging thread holds it for a moment.
    assert [span.status.is_ok for span in spans] == [True]


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_stream_that_is_cancelled_ends_once_with_no_error(server, spans, to, model):
    async def run():
        stream = await litellm.acompletion(messages=MESSAGES, stream=True, **to(model))

        async def read():
            async for _ in stream:
                task.cancel()

        task = asyncio.create_task(read())
        await asyncio.wait([task])
        assert task.cancelled()
        assert [span.status.is_ok for span in spans] == [True]
        if "aclose" in CLOSES:
            await stream.aclose()

    server.script(Reply(fault="stall"))
    asyncio.run(run())
    assert len(spans) == 1


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_custom_provider_has_a_span(spans, monkeypatch, mode):
    class Echo(litellm.CustomLLM):
        def completion(self, *arguments, **keywords):
            return litellm.ModelResponse(choices=[{"message": {"content": "Hi"}}])

        async def acompletion(self, *arguments, **keywords):
            return self.completion()

    monkeypatch.setattr(litellm, "custom_provider_map", [{"provider": "echo", "custom_handler": Echo()}])
    call(mode, model="echo/one")
    assert [(span.name, *facts(span)) for span in spans] == [("chat one", "echo", None, None)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("model", [CLAUDE, OLLAMA])
def test_content_goes_to_its_consumers_and_not_to_the_span(server, spans, to, mode, model, trajectories):
    def consumer(scope, kind, value):
        if kind not in (content.Kind.START, content.Kind.END):
            seen.append((kind, repr(value)))

    seen = []
    server.respond = lambda _: Reply("Hi")
    if model == OLLAMA:
        ollama(server, {})
    content.subscribe(consumer)
    try:
        call(mode, **to(model))
    finally:
        content.unsubscribe(consumer)
    assert [kind for kind, _ in seen] == [content.Kind.MESSAGES, content.Kind.REPLY]
    (record,) = trajectories()
    assert record["output"].endswith("Hi") and record["run_usage"]["turns"] == 1
    assert "Question" in seen[0][1]
    assert "Hi" in seen[1][1]
    assert "Question" not in spans[0].to_json()


@pytest.mark.parametrize("mode", MODES[:2])
def test_the_requests_of_one_titan_embedding_add_up(server, spans, to, mode):
    server.respond = lambda _: Reply(body=b'{"embedding": [1, 2], "inputTextTokenCount": 4}')
    call(mode, "embedding", input=["one", "two"], **to("bedrock/amazon.titan-embed-text-v2:0"))
    assert [facts(span) for span in spans] == [("aws.bedrock", 8, None)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("api", COHERE)
def test_cohere_usage_is_read(server, spans, to, mode, api):
    counts = {"input_tokens": 6, "output_tokens": 2}
    end = {"finish_reason": "COMPLETE"}
    if api == 1:
        whole = {"text": "Hi", "meta": {"tokens": counts, "billed_units": counts}} | end
        event = {"event_type": "stream-end", "is_finished": True, "response": whole} | end
    else:
        end["usage"] = {"tokens": counts}
        whole = {
            "id": "1",
            "message": {"role": "assistant", "content": [{"type": "text", "text": "Hi"}]},
        } | end
        event = {"type": "message-end", "delta": end}
    server.script(Reply(body=json.dumps(event if "stream" in mode else whole).encode()))
    call(mode, drop_params=True, **to(COHERE[api]))
    assert [facts(span) for span in spans] == [("cohere", 6, 2)]
