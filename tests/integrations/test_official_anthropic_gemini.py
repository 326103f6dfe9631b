"""Our spans for `anthropic` and `google-genai` beside those of the official instrumentations."""

import json

import pytest

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry_prism.instrumentation.google_genai import GoogleGenAIInstrumentor
from tests.support import official
from tests.support.model_apis import MESSAGES
from tests.support.model_server import Reply, Usage
from tests.support.priced_replies import event_stream

GEMINI = "opentelemetry.instrumentation.google_genai"
PICTURE = "https://example.com/picture.png"


@pytest.fixture
def theirs(monkeypatch):
    """The official Gemini instrumentor. It works with releases past the range that it states."""
    instrumentor = pytest.importorskip(GEMINI).GoogleGenAiSdkInstrumentor
    monkeypatch.setattr(instrumentor, "instrumentation_dependencies", lambda _: ())
    return instrumentor


def assert_same_values(pairs, but):
    for theirs, ours in pairs:
        shared = theirs.keys() & ours.keys() - {c.TIME_TO_FIRST_CHUNK, c.OUTPUT_MESSAGES, *but}
        assert {key: decoded(ours, key) for key in shared} == {key: decoded(theirs, key) for key in shared}


def decoded(attributes, key):
    if key not in (c.INPUT_MESSAGES, c.SYSTEM_INSTRUCTIONS, c.TOOL_DEFINITIONS):
        return attributes[key]
    return json.loads(attributes[key], object_pairs_hook=lambda pairs: {k: v for k, v in pairs if v})


def test_anthropic_spans_have_the_official_attributes(server):
    server.respond = lambda _: Reply(usage=Usage(cache_read=5, cache_write=6, reasoning=4))
    media = [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "++//"}},
        {"type": "image", "source": {"type": "url", "url": PICTURE}},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Notes."}},
        {"type": "document", "source": {"type": "file", "file_id": "file_1"}},
    ]
    request = MESSAGES.request | {
        "messages": [{"role": "user", "content": media}],
        "stop_sequences": ["END"],
        "extra_body": {"temperature": 0.5, "top_p": 0.9, "top_k": 4},
    }
    pairs = official.compare(
        "anthropic",
        "opentelemetry.instrumentation.genai.anthropic:AnthropicInstrumentor",
        [AnthropicInstrumentor()],
        [
            lambda: server.anthropic().messages.create(**request),
            lambda: list(server.anthropic().messages.create(**request, stream=True)),
        ],
    )
    assert_same_values(pairs, but=[c.FINISH_REASONS])


def test_gemini_spans_have_the_official_attributes(server, theirs):
    from tests.integrations.subjects.gemini import client_of
    from tests.integrations.test_gemini_replies import FLASH, body, split

    usage = {"promptTokenCount": 90, "candidatesTokenCount": 60, "cachedContentTokenCount": 30}
    for field, tokens in (("prompt", 30), ("candidates", 20), ("cache", 10)):
        usage[f"{field}TokensDetails"] = split(TEXT=tokens, IMAGE=tokens, AUDIO=tokens)
    reply = body(FLASH, usage | {"thoughtsTokenCount": 5}) | {"responseId": "gem_1"}
    server.respond = lambda request: (
        event_stream([reply]) if ":stream" in request.path else Reply(body=json.dumps(reply).encode())
    )
    media = [
        {"inline_data": {"mime_type": "image/png", "data": b"\xfb\xef\xff"}},
        {"file_data": {"mime_type": "image/png", "file_uri": PICTURE}},
    ]
    function = {"name": "search", "description": "Finds.", "parameters_json_schema": {"type": "object"}}
    config = {
        "temperature": 0.5,
        "top_p": 0.9,
        "top_k": 4,
        "seed": 7,
        "candidate_count": 2,
        "frequency_penalty": 0.1,
        "presence_penalty": 0.2,
        "max_output_tokens": 64,
        "stop_sequences": ["END"],
        "response_mime_type": "application/json",
        "system_instruction": "Be brief.",
        "tools": [{"google_search": {}}, {"function_declarations": [function]}],
    }
    request = {"model": FLASH, "contents": [{"role": "user", "parts": media}], "config": config}
    client = client_of(server)
    pairs = official.compare(
        "google-genai",
        f"{GEMINI}:{theirs.__name__}",
        [GoogleGenAIInstrumentor()],
        [
            lambda: client.models.generate_content(**request),
            lambda: list(client.models.generate_content_stream(**request)),
        ],
    )
    assert_same_values(pairs, but=[c.FINISH_REASONS, c.PROVIDER])


@pytest.mark.parametrize("method", ["generate_content", "generate_content_stream"])
def test_a_gemini_call_that_the_official_one_traces_gets_no_second_span(server, tracing, theirs, method):
    from tests.integrations.subjects.gemini import client_of

    client = client_of(server)
    with tracing(GoogleGenAIInstrumentor, theirs) as telemetry:
        assert list(getattr(client.models, method)(model="gemini-test", contents="A question."))
    assert [span for span in telemetry.spans if c.ATTEMPT in span.attributes] == []
