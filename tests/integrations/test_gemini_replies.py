"""Each shape of a Gemini reply, from the Gemini API and Vertex AI, whole and streamed."""

import contextlib
import json

import pytest

genai = pytest.importorskip("google.genai")

from google.oauth2.credentials import Credentials

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.google_genai import GoogleGenAIInstrumentor
from tests.integrations.subjects.gemini import client_of
from tests.support.model_server import Reply
from tests.support.priced_replies import assert_cost, event_stream, list_price

FLASH, FLASH_3 = "gemini-2.5-flash", "gemini-3-flash-preview"
PLAIN = {"promptTokenCount": 1000, "candidatesTokenCount": 500}
CONTENT = {"role": "model", "parts": [{"text": "Hello."}]}
QUERIES = {"webSearchQueries": ["one", "two", "two", ""]}


def split(**counts):
    return [{"modality": modality, "tokenCount": tokens} for modality, tokens in counts.items()]


HEARD = PLAIN | {
    "promptTokensDetails": split(TEXT=100, AUDIO=600, VIDEO=100, IMAGE=150, DOCUMENT=50),
    "cachedContentTokenCount": 450,
    "cacheTokensDetails": split(TEXT=50, AUDIO=400),
}
DRAWN = {"promptTokenCount": 10, "candidatesTokenCount": 1290, "candidatesTokensDetails": split(IMAGE=1290)}
FETCHED = PLAIN | {"toolUsePromptTokenCount": 9000, "toolUsePromptTokensDetails": split(TEXT=9000)}
# A name, the model, the usage, the grounding, and the attributes that they must give.
SHAPES = [
    ("thought", FLASH, PLAIN | {"thoughtsTokenCount": 2000}, {}, {c.OUTPUT_TOKENS: 2500}),
    ("silent", FLASH, {"promptTokenCount": 1000, "totalTokenCount": 1000}, {}, {c.OUTPUT_TOKENS: 0}),
    ("on demand", FLASH, PLAIN | {"trafficType": "ON_DEMAND"}, {}, {c.SERVICE_TIER: "on_demand"}),
    ("fetched", FLASH_3, FETCHED, {}, {c.INPUT_TOKENS: 10_000, c.TEXT_INPUT_TOKENS: 9000}),
    ("heard", FLASH_3, HEARD, {}, {c.AUDIO_CACHE_READ_TOKENS: 400, c.IMAGE_INPUT_TOKENS: 200}),
    ("drawn", "gemini-2.5-flash-image", DRAWN, {}, {c.IMAGE_OUTPUT_TOKENS: 1290}),
    ("grounded by prompt", FLASH, PLAIN, QUERIES, {c.WEB_SEARCHES: 1}),
    ("grounded by query", FLASH_3, PLAIN, QUERIES, {c.WEB_SEARCHES: 2}),
    ("maps", FLASH, PLAIN, {"groundingChunks": [{"maps": {}}]}, {c.OTHER_CHARGES: ("google_maps",)}),
]

whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def body(model, usage, grounding=None, reason="STOP"):
    candidate = {"content": CONTENT, "finishReason": reason, "groundingMetadata": grounding or {}}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}


@pytest.fixture
def ask(server, tracing):
    def call(reply, stream, *, vertex=False):
        client, model = client_of(server), reply.get("modelVersion", FLASH)
        if vertex:
            place = {"project": "p", "location": "r", "http_options": {"base_url": server.url}}
            client = genai.Client(vertexai=True, credentials=Credentials("token"), **place)
        if stream:
            opening = {"candidates": [{"content": CONTENT}], "usageMetadata": {"promptTokenCount": 7}}
            server.script(event_stream([opening, reply]))
            list(client.models.generate_content_stream(model=model, contents="A question."))
        else:
            server.script(Reply(body=json.dumps(reply).encode()))
            client.models.generate_content(model=model, contents="A question.")

    with tracing(GoogleGenAIInstrumentor) as call.telemetry:
        yield call


@whole_and_streamed
@pytest.mark.parametrize("shape", SHAPES, ids=[shape[0] for shape in SHAPES])
def test_a_reply_costs_its_list_price(ask, stream, shape):
    name, model, usage, grounding, expected = shape
    ask(reply := body(model, usage, grounding), stream)
    (span,) = spans = ask.telemetry.spans
    assert {key: span.attributes.get(key) for key in expected} == expected
    reply["usageMetadata"] = {"candidatesTokenCount": 0} | usage  # Old extractors need it.
    assert_cost(
        spans,
        lambda: list_price(reply, "google", searches=expected.get(c.WEB_SEARCHES)),
        partial=name == "maps",
        is_plain=name in ("thought", "silent", "on demand"),
    )


@whole_and_streamed
@pytest.mark.parametrize(
    ("vertex", "usage", "tier"),
    [
        (True, {"trafficType": "ON_DEMAND_FLEX"}, "flex"),
        (True, {"trafficType": "ON_DEMAND_PRIORITY"}, "priority"),
        (False, {"serviceTier": "flex"}, "flex"),
    ],
)
def test_a_tier_has_its_own_price(ask, stream, vertex, usage, tier):
    ask(reply := body("gemini-4-neon", PLAIN | usage), stream, vertex=vertex)
    assert ask.telemetry.spans[0].attributes[c.PROVIDER] == ("gcp.vertex_ai" if vertex else "gcp.gemini")
    assert_cost(ask.telemetry.spans, lambda: list_price(reply, "google", service_tier=tier))


@whole_and_streamed
@pytest.mark.parametrize(
    ("reply", "error_type"),
    [
        ({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}, "prompt_blocked"),
        ({"error": {"code": 503, "message": "Overloaded.", "status": "UNAVAILABLE"}}, "503"),
        (body(FLASH, PLAIN, reason="MALFORMED_FUNCTION_CALL"), "malformed_function_call"),
        (body(FLASH, PLAIN, reason="SAFETY"), None),
        (body(FLASH, PLAIN) | {"promptFeedback": {"safetyRatings": []}}, None),
    ],
)
def test_a_failure_with_status_200_fails_the_span(ask, stream, reply, error_type):
    with contextlib.suppress(genai.errors.APIError):
        ask(reply, stream)
    (span,) = ask.telemetry.spans
    assert (span.attributes.get(c.ERROR_TYPE), span.status.is_ok) == (error_type, error_type is None)
