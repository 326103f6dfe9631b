"""Bedrock through boto3: each API and body, retries, and the app's own reading of the answer."""

import gc
import io
import json

import pytest

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.instrumentation.bedrock import BedrockInstrumentor, body_copies
from opentelemetry_prism.timeline import summarize_run
from tests.integrations.subject import CANARY
from tests.support.bedrock_server import boto3_client, requests, serve_bedrock
from tests.support.model_server import Reply, ToolCall, Usage
from tests.support.priced_replies import HAS_EVERY_RATE

pytest.importorskip("boto3")

from botocore.exceptions import ClientError, EventStreamError, ResponseStreamingError

CONVERSE, INVOKE = requests("Question")
CACHED = Usage(100, 12, cache_read=60, cache_write=10)
TOKENS = (c.INPUT_TOKENS, c.OUTPUT_TOKENS, c.CACHE_READ_TOKENS, c.CACHE_WRITE_TOKENS)
both_ways = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def client(server):
    serve_bedrock(server)
    return boto3_client(server, retries={"mode": "standard", "total_max_attempts": 2})


@pytest.fixture
def telemetry(tracing):
    with tracing(BedrockInstrumentor) as traced:
        yield traced


@pytest.fixture
def with_content(monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    settings.current.cache_clear()


def facts(telemetry, *keys):
    return [tuple(map(span.attributes.get, keys)) for span in telemetry.spans]


def assert_priced(telemetry):
    if HAS_EVERY_RATE:  # The oldest price table lacks Nova.
        assert summarize_run(telemetry.spans).cost.amount > 0


def converse(client, streams, **request):
    return list(client.converse_stream(**request)["stream"]) if streams else client.converse(**request)


def invoke(client, streams, **request):
    if streams:
        return list(client.invoke_model_with_response_stream(**request)["body"])
    return json.load(client.invoke_model(**request)["body"])


@both_ways
def test_converse_has_its_settings_cache_counts_and_price(server, client, telemetry, streams):
    server.script(Reply(usage=CACHED))
    converse(client, streams, **CONVERSE, inferenceConfig={"maxTokens": 9, "topP": 0.5})
    assert facts(telemetry, *TOKENS) == [(100, 12, 60, 10)]
    assert facts(telemetry, c.PROVIDER, c.REQUEST_ID, c.SERVER_PORT) == [
        ("aws.bedrock", "req_1", server.port)
    ]
    assert facts(telemetry, "gen_ai.request.max_tokens", "gen_ai.request.top_p") == [(9, 0.5)]
    assert facts(telemetry, "gen_ai.response.finish_reasons") == [(("end_turn",),)]
    assert_priced(telemetry)


@both_ways
def test_converse_has_its_content_when_asked(server, client, with_content, telemetry, streams):
    server.script(Reply("Let me look.", [ToolCall("search", {"q": "hours"}, "call_1")]))
    converse(client, streams, **CONVERSE, system=[{"text": "Be brief."}])
    (found,) = facts(
        telemetry, "gen_ai.system_instructions", "gen_ai.input.messages", "gen_ai.output.messages"
    )
    system, (asked,), (answered,) = map(json.loads, found)
    assert (system[0]["content"], asked["parts"][0]["content"]) == ("Be brief.", "Question")
    assert answered["parts"] == [
        {"type": "text", "content": "Let me look."},
        {"type": "tool_call", "id": "call_1", "name": "search", "arguments": {"q": "hours"}},
    ]


BODIES = {
    INVOKE["modelId"]: json.loads(INVOKE["body"]),
    "us.amazon.nova-pro-v1:0": {"messages": CONVERSE["messages"]},
    "meta.llama3-8b-instruct-v1:0": {"prompt": "Question"},
    "mistral.mistral-7b-instruct-v0:2": {"prompt": "Question"},
    "mistral.mistral-large-2407-v1:0": {"messages": [{"role": "user", "content": "Question"}]},
}


@both_ways
@pytest.mark.parametrize("model", BODIES)
def test_each_models_body_is_read(server, client, with_content, telemetry, model, streams):
    server.script(Reply("An answer in words."))
    invoke(client, streams, modelId=model, body=json.dumps(BODIES[model]))
    assert facts(telemetry, *TOKENS) == [(30, 12, None, None)]
    ((asked, answered, reasons),) = facts(
        telemetry, "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.response.finish_reasons"
    )
    assert json.loads(asked)[0]["parts"] == [{"type": "text", "content": "Question"}]
    assert json.loads(answered)[0]["parts"] == [{"type": "text", "content": "An answer in words."}]
    assert reasons in (("stop",), ("end_turn",))


@both_ways
@pytest.mark.parametrize("model", [INVOKE["modelId"], "us.amazon.nova-pro-v1:0", "maker.new-v1:0"])
def test_cached_input_counts_once_in_any_body(server, client, telemetry, model, streams):
    server.script(Reply(usage=CACHED))
    invoke(client, streams, modelId=model, body=json.dumps(BODIES.get(model, {})))
    assert facts(telemetry, *TOKENS) == [(100, 12, 60, 10)]


@both_ways
def test_counts_that_nobody_sent_are_absent(server, client, telemetry, streams):
    server.script(Reply(usage=None))
    invoke(client, streams, modelId="maker.new-v1:0", body="{}")
    assert facts(telemetry, *TOKENS) == [(None,) * 4]


@pytest.mark.parametrize("model", ["amazon.titan-embed-text-v2:0", "cohere.embed-english-v3"])
def test_embeddings(client, telemetry, model):
    invoke(client, False, modelId=model, body='{"inputText": "a"}')
    assert [span.name for span in telemetry.spans] == [f"embeddings {model}"]
    assert facts(telemetry, *TOKENS[:2], c.EMBEDDINGS_DIMENSIONS) == [(30, None, 4)]


def in_with(body):
    with body as raw:
        return raw.read()


def into_buffer(body):
    buffer = bytearray(10_000)
    return buffer[: body.readinto(buffer)]


READINGS = {
    "read": lambda body: body.read(),
    "chunks": lambda body: b"".join(body.iter_chunks(7)),
    "lines": lambda body: b"".join(body.iter_lines()),
    "readlines": lambda body: b"".join(body.readlines()),
    "with": in_with,
    "readinto": into_buffer,
}


@pytest.mark.parametrize("way", READINGS)
def test_the_app_reads_the_body_in_any_way(client, telemetry, way):
    body = client.invoke_model(**INVOKE)["body"]
    assert type(body).__name__ == "StreamingBody"
    answer = json.loads(READINGS[way](body))
    assert answer["content"][0]["text"] == Reply().text
    assert facts(telemetry, "gen_ai.response.id", c.INPUT_TOKENS) == [(answer["id"], 30)]


@pytest.mark.parametrize("leave", [lambda body: None, lambda body: body.close(), lambda body: body.read(5)])
def test_a_body_left_unread_has_the_headers_counts(client, telemetry, leave):
    leave(client.invoke_model(**INVOKE)["body"])
    gc.collect()
    assert facts(telemetry, *TOKENS[:2], c.ERROR_TYPE) == [(30, 12, None)]


def test_a_long_body_reaches_the_app_whole(server, client, telemetry):
    server.script(Reply(body=b"x" * (body_copies.MAX_BODY_BYTES + 5000)))
    chunks = client.invoke_model(**INVOKE)["body"].iter_chunks(4096)
    assert sum(map(len, chunks)) == body_copies.MAX_BODY_BYTES + 5000
    assert facts(telemetry, *TOKENS[:2]) == [(30, 12)]


def test_a_request_in_a_file_is_sent_whole(server, client, telemetry):
    invoke(client, False, **INVOKE | {"body": io.BytesIO(INVOKE["body"].encode())})
    assert server.requests[0].body == INVOKE["body"].encode()
    assert facts(telemetry, *TOKENS[:2]) == [(30, 12)]


def test_a_cut_body_fails_the_span(server, client, telemetry):
    server.script(Reply(fault="cut"))
    with pytest.raises(ResponseStreamingError):
        invoke(client, False, **INVOKE)
    assert "ProtocolError" in telemetry.spans[0].attributes[c.ERROR_TYPE]


def test_each_attempt_has_a_span(server, client, telemetry):
    server.script(Reply(status=429))
    client.converse(**CONVERSE)
    assert facts(telemetry, "prism.attempt", c.ERROR_TYPE, c.INPUT_TOKENS) == [
        (1, "429", None),
        (2, None, 30),
    ]


def test_an_error_keeps_its_text_to_the_app(server, client, telemetry):
    server.script(Reply(status=400, error=CANARY), Reply(fault="error", error=CANARY))
    with pytest.raises(ClientError, match=CANARY):
        client.converse(**CONVERSE)
    with pytest.raises(EventStreamError, match=CANARY):
        converse(client, True, **CONVERSE)
    assert facts(telemetry, c.ERROR_TYPE) == [("400",), ("modelStreamErrorException",)]
    assert CANARY not in "".join(span.to_json() for span in telemetry.spans)


def test_an_arns_account_is_left_out(client, telemetry):
    arn = "arn:aws:bedrock:us-east-1:{}:inference-profile/us.amazon.nova-pro-v1:0"
    client.converse(**CONVERSE | {"modelId": arn.format("123456789012")})
    assert [span.name for span in telemetry.spans] == [f"chat {arn.format('')}"]
    assert_priced(telemetry)


def test_another_service_has_no_span(server, client, telemetry):
    server.script(Reply(body=b"{}"))
    boto3_client(server, "sqs").list_queues()
    assert (len(server.requests), telemetry.spans) == (1, [])
