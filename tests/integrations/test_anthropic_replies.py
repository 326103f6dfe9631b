"""Each shape of a Messages reply, from Anthropic, Bedrock and Vertex AI, whole and streamed."""

import base64
import json
import struct
import zlib

import anthropic
import pytest
from opentelemetry import trace

import opentelemetry_prism as prism
from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry_prism.timeline import summarize_run
from tests.integrations.test_contract import metric_tokens
from tests.support.model_server import Reply
from tests.support.priced_replies import assert_cost, event_stream, list_price

SONNET, OPUS, HAIKU = "claude-sonnet-4-5-20250929", "claude-opus-4-8", "claude-haiku-4-5"
BEDROCK_ID = f"us.anthropic.{SONNET}-v1:0"
PLAIN = {"input_tokens": 1000, "output_tokens": 500}
CACHED = PLAIN | {"cache_read_input_tokens": 4000, "cache_creation_input_tokens": 2000}
HOUR = PLAIN | {
    "cache_creation_input_tokens": 120_000,
    "cache_creation": {"ephemeral_1h_input_tokens": 100_000, "ephemeral_5m_input_tokens": 20_000},
}
SEARCHED = PLAIN | {"server_tool_use": {"web_search_requests": 3, "web_fetch_requests": 2}}
THOUGHT = PLAIN | {"output_tokens_details": {"thinking_tokens": 300}}
ORDINARY = PLAIN | {"service_tier": "standard", "inference_geo": "not_available"}
# A name, the model, the usage, and the attributes that it must give.
SHAPES = [
    ("cached", SONNET, CACHED, {c.INPUT_TOKENS: 7000, c.CACHE_WRITE_1H_TOKENS: None}),
    ("thought", SONNET, THOUGHT, {c.OUTPUT_TOKENS: 500, c.REASONING_TOKENS: 300}),
    ("ordinary", SONNET, ORDINARY, {c.SERVICE_TIER: "standard", c.INFERENCE_REGION: None}),
    ("hour", SONNET, HOUR, {c.CACHE_WRITE_TOKENS: 120_000, c.CACHE_WRITE_1H_TOKENS: 100_000}),
    ("searched", SONNET, SEARCHED, {c.WEB_SEARCHES: 3, c.OTHER_CHARGES: None}),
    ("fast", OPUS, PLAIN | {"speed": "fast"}, {c.SPEED: "fast"}),
]
OPENING = ("cache_creation", "service_tier", "speed", "inference_geo")

pytestmark = pytest.mark.filterwarnings("ignore:The model .* is deprecated")
whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def body(model, usage, **more):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    return head | {"content": [], "stop_reason": "end_turn", "usage": usage, **more}


def events(reply, first_model=None):
    """The counts of the opening event are all revised, as they are after a server-side tool."""
    usage = reply["usage"]
    opening = {"input_tokens": 7, "output_tokens": 1} | {key: usage[key] for key in OPENING if key in usage}
    start = body(first_model or reply["model"], opening, stop_reason=None)
    delta = {"stop_reason": "end_turn", "container": reply.get("container")}
    closing = {key: value for key, value in usage.items() if key not in OPENING}
    return [
        {"type": "message_start", "message": start},
        {"type": "message_delta", "delta": delta, "usage": closing},
        {"type": "message_stop"},
    ]


def aws_stream(chunks):
    names = {b":message-type": b"event", b":event-type": b"chunk", b":content-type": b"application/json"}
    headers = b"".join(b"%c%s\x07\0%c%s" % (len(key), key, len(word), word) for key, word in names.items())
    frames = b""
    for chunk in chunks:
        payload = json.dumps({"bytes": base64.b64encode(json.dumps(chunk).encode()).decode()}).encode()
        frame = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
        frames += frame + struct.pack(">I", zlib.crc32(frame))
    return Reply(body=frames, headers={"content-type": "application/vnd.amazon.eventstream"})


class UnsignedBedrock(anthropic.AnthropicBedrock):
    def _prepare_request(self, request):
        """Signing needs boto3."""


@pytest.fixture
def ask(server, tracing):
    def call(reply, stream, *, client=None, model=None, encode=event_stream):
        model = model or reply["model"]
        first = None if client else model
        server.script(encode(events(reply, first)) if stream else Reply(body=json.dumps(reply).encode()))
        messages = (client or server.anthropic()).messages
        answer = messages.create(model=model, max_tokens=9, messages=[], stream=stream)
        assert not stream or len(list(answer)) == 3

    with tracing(AnthropicInstrumentor) as call.telemetry:
        yield call


@whole_and_streamed
@pytest.mark.parametrize(("name", "model", "usage", "expected"), SHAPES, ids=[shape[0] for shape in SHAPES])
def test_anthropics_reply_costs_its_list_price(ask, stream, name, model, usage, expected):
    ask(reply := body(model, usage), stream)
    (span,) = spans = ask.telemetry.spans
    assert {key: span.attributes.get(key) for key in expected} == expected
    context = {"speed": "fast"} if name == "fast" else {}
    is_plain = name in ("cached", "thought", "ordinary")
    assert_cost(spans, lambda: list_price(reply, "anthropic", **context), is_plain=is_plain)


@whole_and_streamed
@pytest.mark.parametrize("cloud", ["aws", "google"])
def test_a_clouds_reply_costs_that_clouds_price(ask, server, stream, cloud):
    reply = body(SONNET, HOUR)
    if cloud == "aws":
        if stream:
            pytest.importorskip("botocore")
        client = UnsignedBedrock(base_url=server.url, aws_region="r", aws_access_key="a", aws_secret_key="s")
        ask(reply, stream, client=client, model=BEDROCK_ID, encode=aws_stream)
        reply["model"] = BEDROCK_ID
    else:
        client = anthropic.AnthropicVertex(base_url=server.url, access_token="t", region="r", project_id="p")
        ask(reply, stream, client=client, model="claude-sonnet-4-5@20250929")
    assert ask.telemetry.spans[0].attributes[c.CACHE_WRITE_1H_TOKENS] == 100_000
    assert_cost(ask.telemetry.spans, lambda: list_price(reply, cloud, "anthropic"))


@whole_and_streamed
@pytest.mark.parametrize(
    ("usage", "more", "key", "value"),
    [
        ({}, {"container": {"id": "container_1"}}, c.OTHER_CHARGES, ("code_execution",)),
        ({"server_tool_use": {"drawing_requests": 1}}, {}, c.OTHER_CHARGES, ("drawing",)),
        ({"service_tier": "priority"}, {}, c.SERVICE_TIER, "priority"),
        ({"inference_geo": "us"}, {}, c.INFERENCE_REGION, "us"),
    ],
)
def test_a_charge_with_no_rate_makes_the_cost_partial(ask, stream, usage, more, key, value):
    ask(reply := body(SONNET, PLAIN | usage, **more), stream)
    assert ask.telemetry.spans[0].attributes[key] == value
    assert_cost(ask.telemetry.spans, lambda: list_price(reply, "anthropic"), partial=True)


@whole_and_streamed
def test_compaction_is_added_to_the_call(ask, stream):
    ask(
        body(SONNET, PLAIN | {"iterations": [HOUR | {"type": "compaction"}, PLAIN | {"type": "message"}]}),
        stream,
    )
    assert metric_tokens(ask.telemetry) == [122_000, 1000]
    steps = [body(SONNET, HOUR), body(SONNET, PLAIN)]
    assert_cost(ask.telemetry.spans, lambda: sum(list_price(step, "anthropic") for step in steps))


@whole_and_streamed
@pytest.mark.parametrize("in_agent", [True, False])
@pytest.mark.parametrize("kind", ["advisor", "fallback"])
def test_a_second_model_has_its_own_span_and_price(ask, stream, in_agent, kind):
    other, own = ("advisor_message", "message") if kind == "advisor" else ("message", "fallback_message")
    steps = [HOUR | {"type": other, "model": OPUS}, PLAIN | {"type": own, "model": HAIKU}]
    asking = prism.agent("helper")(ask) if in_agent else ask
    asking(body(HAIKU, PLAIN | {"iterations": steps}), stream, model=HAIKU if kind == "advisor" else OPUS)
    nested, call, *_ = spans = ask.telemetry.spans
    assert (nested.name, nested.attributes[c.CALL_NESTED]) == (f"chat {OPUS}", True)
    assert nested.parent.span_id == (call.parent if in_agent else call.context).span_id
    assert {c.TURN, c.ATTEMPT}.isdisjoint(nested.attributes)
    assert (call.attributes[c.RESPONSE_MODEL], call.attributes[c.INPUT_TOKENS]) == (HAIKU, 1000)
    assert metric_tokens(ask.telemetry) == [122_000, 1000]
    (durations,) = (metric for metric in ask.telemetry.metrics if metric.name == c.OPERATION_DURATION)
    assert sum(point.count for point in durations.data.data_points) == 1
    summary = summarize_run(spans)
    assert (summary.usage.input_tokens, summary.provider_attempts) == (122_000, 1)
    assert_cost(spans, lambda: sum(list_price(body(step["model"], step), "anthropic") for step in steps))


def test_under_a_span_of_the_apps_a_second_model_is_part_of_the_calls_run(ask):
    advice = {"type": "advisor_message", "model": OPUS, "input_tokens": 7000, "output_tokens": 1}
    with trace.get_tracer("app").start_as_current_span("request"):
        ask(body(HAIKU, PLAIN | {"iterations": [advice]}), stream=False)
    session = prism.timeline.summarize_session(ask.telemetry.spans)
    assert (session.run_count, session.provider_attempts, session.usage.input_tokens) == (1, 1, 8000)


def test_the_trajectory_has_a_second_models_tokens(trajectories, ask):
    advice = {"type": "advisor_message", "model": OPUS, "input_tokens": 7000, "output_tokens": 1}
    with prism.agent("helper"):
        ask(body(HAIKU, PLAIN | {"iterations": [advice]}), stream=False)
    assert trajectories()[0]["run_usage"]["input_tokens"] == 8000


def test_bedrocks_tier_and_guardrail_are_recorded(server, tracing):
    reply = body(SONNET, ORDINARY) | {"amazon-bedrock-guardrailAction": "NONE"}
    server.script(Reply(body=json.dumps(reply).encode(), headers={"X-Amzn-Bedrock-Service-Tier": "reserved"}))
    client = UnsignedBedrock(base_url=server.url, aws_region="r", aws_access_key="a", aws_secret_key="s")
    with tracing(AnthropicInstrumentor) as telemetry:
        client.messages.create(model=BEDROCK_ID, max_tokens=9, messages=[])
    attributes = telemetry.spans[0].attributes
    assert (attributes[c.SERVICE_TIER], attributes[c.OTHER_CHARGES]) == ("reserved", ("guardrail",))


def test_an_error_body_with_status_200_is_a_failure(ask):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    ask(error, stream=False, model=SONNET)
    (span,) = ask.telemetry.spans
    assert (span.status.is_ok, span.attributes[c.ERROR_TYPE]) == (False, "overloaded_error")
