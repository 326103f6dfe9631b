"""Each of LiteLLM's routes to Bedrock, Vertex AI and Azure names that cloud, and has its price."""

import json
import sys
from types import SimpleNamespace

import pytest

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.litellm import LiteLLMInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.test_anthropic_replies import aws_stream
from tests.integrations.test_clouds import (
    AZURE,
    BEDROCK,
    CLAUDE,
    CLAUDE_ON_AWS,
    FOUNDRY,
    GEMINI,
    GPT,
    LLAMA,
    OSS,
    QUESTION,
    USAGE,
    VERTEX,
    assert_billed,
)
from tests.support.model_server import Reply, render
from tests.support.priced_replies import event_stream

litellm = pytest.importorskip("litellm")

from litellm.llms.vertex_ai.vertex_llm_base import VertexBase

import tests.integrations.subjects.litellm_openai  # noqa: F401 (for the tokenizer)

LLAMA_ON_AWS, TITAN = "meta.llama3-8b-instruct-v1:0", "amazon.titan-embed-text-v2:0"
CHAT, MESSAGES = "/chat/completions", "/v1/messages"
NO_USAGE = ', "usageMetadata": null'
COUNTS = {"inputTokenCount": USAGE.input, "outputTokenCount": USAGE.output}
HEADERS = {
    "X-Amzn-Bedrock-Input-Token-Count": str(USAGE.input),
    "X-Amzn-Bedrock-Output-Token-Count": str(USAGE.output),
}


def speaking(api, model):
    def respond(request):
        asked = {"stream_options": {"include_usage": True}}
        body, events = render(api, asked, Reply(usage=USAGE))
        body, events = json.loads(json.dumps([body, events]).replace("model-v1", model).replace(NO_USAGE, ""))
        if request.path.endswith("-stream"):
            return aws_stream(events)
        if request.json.get("stream") or ":stream" in request.path:
            return event_stream(events)
        return Reply(body=json.dumps(body).encode())

    return respond


def llama(request):
    last = {"generation": "Hi", "stop_reason": "stop"}
    if request.path.endswith("-stream"):
        return aws_stream([last | {"stop_reason": None}, last | {"amazon-bedrock-invocationMetrics": COUNTS}])
    return Reply(body=json.dumps(last).encode(), headers=HEADERS)


@pytest.fixture
def to(server, monkeypatch):
    """The arguments that send a call of this model to the server, with no look-up of credentials."""

    async def token_async(*args, **kwargs):
        return "token", "p"

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    # Older releases check that this large package is there, and then do not use it.
    monkeypatch.setitem(
        sys.modules, "vertexai", SimpleNamespace(preview=SimpleNamespace(language_models=None))
    )
    monkeypatch.setattr(VertexBase, "get_access_token", lambda *args, **kwargs: ("token", "p"))
    monkeypatch.setattr(VertexBase, "_ensure_access_token_async", token_async)

    def arguments(model):
        given = {"model": model, "api_base": server.url}
        if model.startswith("bedrock"):
            pytest.importorskip("boto3")
            return given | {
                "aws_region_name": "us-east-1",
                "aws_access_key_id": "a",
                "aws_secret_access_key": "s",
            }
        if model.startswith("vertex"):
            return given | {"api_base": f"{server.url}/m", "vertex_project": "p", "vertex_location": "global"}
        return given | {"api_key": "key"}

    return arguments


ROUTES = [
    (f"bedrock/invoke/{CLAUDE_ON_AWS}", speaking(MESSAGES, CLAUDE), BEDROCK, CLAUDE_ON_AWS),
    (f"bedrock/invoke/{LLAMA_ON_AWS}", llama, BEDROCK, LLAMA_ON_AWS),
    (f"vertex_ai/{GEMINI}", speaking(":generateContent", GEMINI), VERTEX, GEMINI),
    ("vertex_ai/claude-sonnet-4-5@20250929", speaking(MESSAGES, CLAUDE), VERTEX, CLAUDE),
    (f"vertex_ai/meta/{LLAMA}", speaking(CHAT, f"meta/{LLAMA}"), VERTEX, f"meta/{LLAMA}"),
    ("vertex_ai/mistral-small-2503", speaking(CHAT, "mistral-small-2503"), VERTEX, "mistral-small-2503"),
    ("azure/deployed", speaking(CHAT, GPT), AZURE, GPT),
    ("azure_ai/deployed", speaking(CHAT, "Phi-4"), FOUNDRY, "phi-4"),
    ("azure_ai/claude-sonnet-4-5", None, FOUNDRY, CLAUDE),
]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize(("model", "respond", "provider", "listed"), ROUTES, ids=[row[0] for row in ROUTES])
def test_a_route(server, tracing, to, stream, model, respond, provider, listed):
    # Older releases speak OpenAI's API to every model of Foundry.
    server.respond = respond or (lambda request: speaking(request.path, CLAUDE)(request))
    with tracing(LiteLLMInstrumentor, OpenAIInstrumentor) as telemetry:
        list(litellm.completion(**to(model), messages=QUESTION, stream=stream))
    assert_billed(telemetry.spans, provider, listed)


def test_azures_versionless_api_behind_a_gateway(server, tracing, to):
    server.respond = speaking(CHAT, GPT)
    with tracing(LiteLLMInstrumentor, OpenAIInstrumentor) as telemetry:
        litellm.completion(**to("azure/deployed"), messages=QUESTION, api_version="v1")
    assert_billed(telemetry.spans, AZURE, GPT)


@pytest.mark.parametrize("model", [CLAUDE_ON_AWS, OSS, "us.amazon.nova-pro-v1:0"])
def test_bedrocks_converse(server, tracing, to, model):
    body = {
        "output": {"message": {"role": "assistant", "content": [{"text": "Hi"}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": USAGE.input, "outputTokens": USAGE.output, "totalTokens": 21_000},
    }
    server.script(Reply(body=json.dumps(body).encode()))
    with tracing(LiteLLMInstrumentor) as telemetry:
        litellm.completion(**to(f"bedrock/converse/{model}"), messages=QUESTION)
    assert_billed(telemetry.spans, BEDROCK, model)


SMALL = "text-embedding-3-small"
VECTORS = render("/embeddings", {"input": "a"}, Reply(usage=USAGE))[0] | {"model": SMALL}
PREDICTED = {"predictions": [{"embeddings": {"values": [0.5], "statistics": {"token_count": USAGE.input}}}]}


@pytest.mark.parametrize(
    ("model", "body", "provider", "listed"),
    [
        (f"bedrock/{TITAN}", {"embedding": [0.5], "inputTextTokenCount": USAGE.input}, BEDROCK, TITAN),
        ("vertex_ai/gemini-embedding-001", PREDICTED, VERTEX, "gemini-embedding-001"),
        ("azure/deployed", VECTORS, AZURE, SMALL),
        ("azure_ai/deployed", VECTORS, FOUNDRY, SMALL),
    ],
)
def test_embeddings(server, tracing, to, model, body, provider, listed):
    server.script(Reply(body=json.dumps(body).encode()))
    with tracing(LiteLLMInstrumentor, OpenAIInstrumentor) as telemetry:
        litellm.embedding(**to(model), input=["a"])
    assert_billed(telemetry.spans, provider, listed, output=None)


def test_embeddings_that_only_bedrocks_headers_count(server, tracing, to):
    server.script(Reply(body=b'{"embeddings": [[0.5]]}', headers={"X-Amzn-Bedrock-Input-Token-Count": "7"}))
    with tracing(LiteLLMInstrumentor) as telemetry:
        litellm.embedding(**to("bedrock/cohere.embed-english-v3"), input=["a"])
    assert [span.attributes.get(c.INPUT_TOKENS) for span in telemetry.spans] == [7]
