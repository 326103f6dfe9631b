"""Tokens, cost and status from the replies of providers that speak OpenAI's API."""

import json
from dataclasses import dataclass, field
from importlib.metadata import version

import genai_prices
import openai
import pytest

import opentelemetry_prism as prism
from opentelemetry_prism import conventions as c
from tests.support.model_apis import HAS_RESPONSES, only_span, tokens
from tests.support.provider_replies import MESSAGES, chunk, client_at, completion, response, streamed, whole

STOP = {"finish_reason": "stop"}
# Earlier tables lack many of these models and rates, and their extractors some of the counts.
IS_FULL_TABLE = tuple(map(int, version("genai-prices").split(".")[:2])) >= (0, 4)


def counts(given, made, total=None, cached=None, reasoning=None, **others):
    usage = {"prompt_tokens": given, "completion_tokens": made, "total_tokens": total or given + made}
    if cached is not None:
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
    if reasoning is not None:
        usage["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    return usage | others


@dataclass(frozen=True)
class Case:
    """`seller` is genai-prices' name. `as_read` is the usage as its extractor needs it, if that differs."""

    host: str
    seller: str
    model: str
    usage: dict
    tokens: tuple
    attributes: dict = field(default_factory=dict)
    reported: float | None = None
    as_read: dict | None = None
    fields: dict = field(default_factory=dict)
    place: str = "own chunk"

    def events(self):
        last = {
            "own chunk": [chunk(self.model, STOP), chunk(self.model, choices=[], usage=self.usage)],
            "last chunk": [chunk(self.model, STOP, usage=self.usage)],
            "x_groq": [chunk(self.model, STOP, x_groq={"id": "req_1", "usage": self.usage})],
            "choice": [chunk(self.model, STOP | {"usage": self.usage})],
            "every chunk": [chunk(self.model, usage=counts(1, 1)), chunk(self.model, STOP, usage=self.usage)],
        }
        return [event | self.fields for event in (chunk(self.model), chunk(self.model), *last[self.place])]


def cached(amount):
    return {c.CACHE_READ_TOKENS: amount}


GROK = counts(1000, 100, 3100, cached=0, reasoning=2000)
SEARCHED = counts(30, 1000, citation_tokens=9000, num_search_queries=20, reasoning_tokens=500)
AUDIO = {f"{side}_tokens_details": {"audio_tokens": 900} for side in ("prompt", "completion")}
CASES = {
    "openai": Case(
        "api.openai.com",
        "openai",
        "gpt-5",
        counts(1000, 500, cached=200, reasoning=300),
        (1000, 500),
        cached(200) | {c.REASONING_TOKENS: 300, c.SERVICE_TIER: "default"},
        fields={"service_tier": "default"},
    ),
    "openai audio": Case(
        "api.openai.com",
        "openai",
        "gpt-audio",
        counts(1000, 1000, **AUDIO),
        (1000, 1000),
        {c.AUDIO_INPUT_TOKENS: 900, c.AUDIO_OUTPUT_TOKENS: 900},
    ),
    "azure": Case(
        "a.openai.azure.com", "azure", "gpt-4.1", counts(2000, 100, cached=1024), (2000, 100), cached(1024)
    ),
    "xai": Case("api.x.ai", "x-ai", "grok-4", GROK, (1000, 2100), {c.REASONING_TOKENS: 2000}),
    "xai, little reasoning": Case(
        "api.x.ai", "x-ai", "grok-4", counts(1000, 100, 1140, reasoning=40), (1000, 140)
    ),
    "xai ticks": Case(
        "api.x.ai", "x-ai", "grok-4", GROK | {"cost_in_usd_ticks": 412_000_000}, (1000, 2100), reported=0.0412
    ),
    "groq": Case(
        "api.groq.com",
        "groq",
        "llama-3.3-70b-versatile",
        counts(1000, 200, queue_time=0.02),
        (1000, 200),
        fields={"service_tier": "on_demand"},
        place="x_groq",
    ),
    "deepseek": Case(
        "api.deepseek.com",
        "deepseek",
        "deepseek-chat",
        counts(9000, 200, prompt_cache_hit_tokens=8000, prompt_cache_miss_tokens=1000),
        (9000, 200),
        cached(8000),
        as_read=counts(9000, 200, cached=8000),
        place="last chunk",
    ),
    "moonshot": Case(
        "api.moonshot.ai",
        "moonshotai",
        "kimi-k2-thinking",
        counts(9000, 200, cached_tokens=8000),
        (9000, 200),
        cached(8000),
        as_read=counts(9000, 200, cached=8000),
        place="choice",
    ),
    "mistral": Case(
        "api.mistral.ai",
        "mistral",
        "mistral-large-latest",
        counts(1000, 200),
        (1000, 200),
        place="last chunk",
    ),
    "perplexity": Case(
        "api.perplexity.ai",
        "perplexity",
        "sonar-deep-research",
        SEARCHED,
        (30, 10500),
        {c.CITATION_TOKENS: 9000, c.WEB_SEARCHES: 20, c.REASONING_TOKENS: 500},
        place="every chunk",
    ),
    "perplexity cost": Case(
        "api.perplexity.ai",
        "perplexity",
        "sonar",
        counts(30, 100, search_context_size="low", cost={"request_cost": 0.005, "total_cost": 0.00513}),
        (30, 100),
        reported=0.00513,
        place="every chunk",
    ),
    "openrouter": Case(
        "openrouter.ai",
        "openrouter",
        "openai/gpt-4o",
        counts(1000, 200, cost=0.0245, is_byok=False),
        (1000, 200),
        reported=0.0245,
    ),
    "openrouter, free": Case(
        "openrouter.ai", "openrouter", "openai/gpt-4o", counts(1000, 200, cost=0), (1000, 200), reported=0
    ),
    "openrouter, own key": Case(
        "openrouter.ai",
        "openrouter",
        "openai/gpt-4o",
        counts(1000, 200, cost=0.001, is_byok=True, cost_details={"upstream_inference_cost": 0.02}),
        (1000, 200),
        reported=0.021,
    ),
    "gemini": Case(
        "generativelanguage.googleapis.com",
        "google",
        "gemini-2.5-flash",
        counts(1000, 100, 1900),
        (1000, 900),
        {c.REASONING_TOKENS: 800},
        as_read=counts(1000, 900, reasoning=800),
        place="every chunk",
    ),
    "together": Case(
        "api.together.xyz",
        "together",
        "mistralai/Mixtral-8x7B-Instruct-v0.1",
        counts(1000, 200, cached_tokens=0),
        (1000, 200),
        place="last chunk",
    ),
    "fireworks": Case(
        "api.fireworks.ai",
        "fireworks",
        "accounts/fireworks/models/deepseek-v3-0324",
        counts(1000, 200, cached=0),
        (1000, 200),
        place="last chunk",
    ),
    "cerebras": Case(
        "api.cerebras.ai",
        "cerebras",
        "gpt-oss-120b",
        counts(1000, 200, reasoning=50),
        (1000, 200),
        place="last chunk",
    ),
    "z.ai": Case(
        "api.z.ai",
        "zai",
        "glm-5.2",
        counts(9000, 200, cached=8000),
        (9000, 200),
        cached(8000),
        place="last chunk",
    ),
    "minimax": Case(
        "api.minimax.io",
        "minimax",
        "MiniMax-M2",
        counts(1000, 200, reasoning=150),
        (1000, 200),
        fields={"base_resp": {"status_code": 0, "status_msg": ""}},
    ),
    "databricks": Case(
        "a.cloud.databricks.com",
        "databricks",
        "databricks-gpt-oss-120b",
        counts(1000, 200, reasoning_tokens=50),
        (1000, 200),
        {c.REASONING_TOKENS: 50},
    ),
}


def ask(server, host, reply, model="m"):
    server.script(reply)
    streams = reply.headers.get("content-type") == "text/event-stream"
    result = client_at(server, host).chat.completions.create(model=model, messages=MESSAGES, stream=streams)
    return list(result) if streams else result


def list_price(case):
    # The table has no extractor for Together.
    if IS_FULL_TABLE and case.seller != "together":
        flavor = "default" if case.seller in ("groq", "mistral", "perplexity") else "chat"
        body = {"model": case.model, "usage": case.as_read or case.usage}
        usage = genai_prices.extract_usage(body, provider_id=case.seller, api_flavor=flavor).usage
    else:
        usage = genai_prices.Usage(
            input_tokens=case.tokens[0],
            output_tokens=case.tokens[1],
            cache_read_tokens=case.attributes.get(c.CACHE_READ_TOKENS),
            input_audio_tokens=case.attributes.get(c.AUDIO_INPUT_TOKENS),
            output_audio_tokens=case.attributes.get(c.AUDIO_OUTPUT_TOKENS),
        )
    return float(genai_prices.calc_price(usage, case.model, provider_id=case.seller).total_price)


@pytest.mark.parametrize("streams", [False, True], ids=["plain", "stream"])
@pytest.mark.parametrize("name", CASES)
def test_a_providers_reply_gives_its_tokens_and_cost(server, traced, name, streams):
    case = CASES[name]
    plain = whole(completion(case.model, usage=case.usage, **case.fields))
    ask(server, case.host, streamed(*case.events()) if streams else plain, case.model)
    span = only_span(traced)
    assert span.status.is_ok
    assert tokens(span) == case.tokens
    assert case.attributes.items() <= dict(span.attributes).items()
    assert c.OTHER_CHARGES not in span.attributes
    cost = prism.timeline.summarize_run(traced.spans).cost
    if case.reported is not None:
        assert (cost.amount, cost.source, cost.partial) == (case.reported, "reported", False)
    elif IS_FULL_TABLE or name == "xai" or (cost and not cost.partial):
        expected = pytest.approx(list_price(case), abs=1e-6)
        assert (cost.amount, cost.source, cost.partial) == (expected, "estimated", False)


@pytest.mark.parametrize(
    ("usage", "expected", "others"),
    [
        (GROK, (1000, 2100), None),
        (counts(1000, 100, 1140, reasoning=40), (1000, 140), None),
        (counts(1000, 100, reasoning=40), (1000, 100), None),
        (counts(1000, 100, reasoning=40, total_tokens=None), (1000, 100), None),
        (counts(1000, 100, reasoning=400, total_tokens=None), (1000, 500), None),
        (counts(10, 100, cache_read_input_tokens=900, cache_creation_input_tokens=90), (1000, 100), None),
        (counts(1000, 100, prompt_tokens_details=None), (1000, 100), None),  # vLLM
        (counts(1000, 100, 1500), (1000, 100), ("other_tokens",)),
        (counts(1000, 100, num_sources_used=3), (1000, 100), ("search_sources",)),
        (counts(4, 100, prompt_audio_seconds=30), (4, 100), ("audio_seconds",)),
    ],
)
def test_behind_a_gateway_the_numbers_decide(server, traced, usage, expected, others):
    ask(server, "gateway.example", whole(completion("m", usage=usage)))
    span = only_span(traced)
    assert (tokens(span), span.attributes.get(c.OTHER_CHARGES)) == (expected, others)


def test_a_closed_model_behind_a_gateway_has_its_makers_price(server, traced):
    ask(server, "gateway.example", whole(completion("grok-4", usage=GROK)), "grok-4")
    assert prism.timeline.summarize_run(traced.spans).cost.amount == 0.0345


def test_the_estimate_of_litellms_proxy_is_no_reported_charge(server, traced):
    body = completion("gpt-4o", usage=counts(1000, 100, cost=9.0))
    ask(server, "gateway.example", whole(body, **{"x-litellm-call-id": "1"}))
    assert prism.timeline.summarize_run(traced.spans).cost.source == "estimated"


# What the reply has in its choice and beside it, and the error type.
FAILURES = [
    ({}, {"error": {"code": 502, "message": "CANARY"}}, "502"),
    ({}, {"error": "CANARY went wrong"}, c.UNKNOWN_ERROR),
    ({"error": {"code": "server_error", "message": "CANARY"}}, {}, "server_error"),
    ({"finish_reason": "error"}, {}, c.UNKNOWN_ERROR),
    ({"finish_reason": "insufficient_system_resource"}, {}, "insufficient_system_resource"),
    ({}, {"base_resp": {"status_code": 1008, "status_msg": "CANARY"}}, "1008"),
    ({}, {"x_groq": {"error": "over_capacity"}}, "over_capacity"),
]


@pytest.mark.parametrize(("choice", "fields", "error_type"), FAILURES)
def test_a_failure_inside_a_200_fails_the_call(server, traced, choice, fields, error_type):
    ask(server, "gateway.example", whole(completion("m", choice, **fields)))
    late = streamed(chunk("m"), chunk("m"), chunk("m", choice, **fields))
    if "error" in fields:
        with pytest.raises(openai.APIError):
            ask(server, "gateway.example", late)
    else:
        ask(server, "gateway.example", late)
    plain, stream = traced.spans
    assert (plain.status.is_ok, stream.status.is_ok) == (False, False)
    assert plain.attributes[c.ERROR_TYPE] == error_type
    assert "error" in fields or stream.attributes[c.ERROR_TYPE] == error_type
    assert "CANARY" not in plain.to_json() + stream.to_json()


def test_an_empty_error_is_no_failure(server, traced):
    ask(server, "gateway.example", whole(completion("m", {"error": None}, error={"code": "", "message": ""})))
    assert only_span(traced).status.is_ok


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"error": {"code": 429}}, ("429", None, None)),
        ([{"error": {"code": 503}}], ("503", None, None)),
        ({"object": "error", "code": 400}, ("400", None, None)),
        ({"base_resp": {"status_code": 1002}}, ("1002", None, None)),
        ({"usage": {"total_tokens": 7}}, (None, 7, None)),
        ({"usage": {"prompt_tokens": 7, "cost": 0.5}}, (None, 7, 0.5)),
    ],
)
def test_embeddings_have_failures_and_charges_too(server, traced, body, expected):
    server.script(whole(body))
    client_at(server, "gateway.example").embeddings.with_raw_response.create(model="m", input="Text")
    assert (
        tuple(map(only_span(traced).attributes.get, (c.ERROR_TYPE, c.INPUT_TOKENS, c.COST_AMOUNT)))
        == expected
    )


def respond(server, body, streams, last="response.completed", **request):
    """Through the client's `post`, which releases from before this API have too."""
    done = [{"type": "response.output_item.done", "item": item} for item in body["output"]]
    # As text, the events have no names, which those releases would not know.
    events = map(json.dumps, [*done, {"type": last, "response": body}])
    server.script(streamed(*events) if streams else whole(body))
    client, request = client_at(server, "api.openai.com"), {"model": body["model"], "input": "Hi"} | request
    if HAS_RESPONSES:
        result = client.responses.create(**request, stream=streams)
    else:
        options = {"cast_to": object, "stream": streams, "stream_cls": openai.Stream[object]}
        result = client.post("/responses", body=request | {"stream": streams}, **options)
    return list(result) if streams else result


RESPONSE_USAGE = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}


@pytest.mark.parametrize("streams", [False, True])
def test_hosted_tools_are_counted_or_make_the_cost_partial(server, traced, streams):
    searches = [
        {"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")
    ]
    others = [{"type": "file_search_call"}, {"type": "code_interpreter_call"}]
    respond(server, response("gpt-4.1", *searches, *others, usage=RESPONSE_USAGE), streams)
    found = map(only_span(traced).attributes.get, (c.WEB_SEARCHES, c.FILE_SEARCHES, c.OTHER_CHARGES))
    assert tuple(found) == (2, 1, ("code_interpreter",))
    assert prism.timeline.summarize_run(traced.spans).cost.partial


@pytest.mark.parametrize("streams", [False, True])
def test_a_failed_response_fails_the_call_and_keeps_its_tokens(server, traced, streams):
    body = response("m", status="failed", error={"code": "server_error"}, usage=RESPONSE_USAGE)
    respond(server, body, streams, "response.failed")
    span = only_span(traced)
    assert (span.attributes[c.ERROR_TYPE], tokens(span)) == ("server_error", (1000, 100))


@pytest.mark.parametrize(("tier", "share"), [("priority", 2), ("flex", 0.5)])
def test_the_tier_that_served_the_call_sets_its_price(server, traced, tier, share):
    respond(server, response("gpt-5", usage=RESPONSE_USAGE, service_tier=tier), False, service_tier="auto")
    assert only_span(traced).attributes[c.SERVICE_TIER] == tier
    cost = prism.timeline.summarize_run(traced.spans).cost
    if IS_FULL_TABLE:
        assert (cost.amount, cost.partial) == (0.00225 * share, False)
    else:
        assert cost is None or cost.partial


def test_a_conversation_and_a_stored_prompt_are_named_and_a_session_wins(server, traced):
    request = {
        "conversation": {"id": "conv_1"},
        "prompt": {"id": "pmpt_1", "version": "2", "variables": {"a": "CANARY"}},
    }
    respond(server, response("m"), False, **request)
    with prism.session("mine"):
        respond(server, response("m"), False, conversation="conv_1")
    first, second = traced.spans
    named = map(first.attributes.get, (c.CONVERSATION_ID, c.PROMPT_NAME, c.PROMPT_VERSION))
    assert (*named, second.attributes[c.CONVERSATION_ID]) == ("conv_1", "pmpt_1", "2", "mine")
    assert "CANARY" not in first.to_json()


@pytest.fixture
def content_on(monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")


def test_media_become_parts_and_a_large_one_keeps_only_its_size(server, content_on, trajectories, traced):
    blocks = [
        {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}},
        {"type": "input_audio", "input_audio": {"format": "wav", "data": "QUFB" * 100_000}},
        {"type": "file", "file": {"file_id": "file-1"}},
    ]
    server.openai().chat.completions.create(
        model="m", messages=[{"role": "user", "content": blocks}], stop="END"
    )
    attributes = only_span(traced).attributes
    assert json.loads(attributes[c.INPUT_MESSAGES])[0]["parts"] == [
        {"type": "uri", "modality": "image", "uri": "https://example.com/a.png"},
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "aGk="},
        {"type": "blob", "modality": "audio", "mime_type": "audio/wav", "content": "", "size": 300_000},
        {"type": "file", "modality": "document", "file_id": "file-1"},
    ]
    assert attributes[c.REQUEST_STOP_SEQUENCES] == ("END",)
    assert "QUFB" not in json.dumps(trajectories())
