import asyncio
import contextlib
import json
import pickle
from datetime import datetime, timedelta

import anthropic
import openai
import pydantic
import pytest
from opentelemetry.instrumentation.utils import suppress_instrumentation
from opentelemetry.trace import SpanKind, StatusCode

import opentelemetry_prism as prism
from opentelemetry_prism.backports import UTC
from opentelemetry_prism.instrumentation.clients import reader
from opentelemetry_prism.instrumentation.openai.providers import provider_name
from opentelemetry_prism.testing import in_memory_telemetry
from tests.support.model_apis import (
    CHAT,
    HAS_TOOL_RUNNER,
    MESSAGES,
    RESPONSES,
    only_span,
    token_totals,
    tokens,
)
from tests.support.model_server import Reply, Usage, encode_event


def helper(resource, api):
    with api.helpers(resource).stream(**api.request, **api.stream_options) as stream:
        return [stream, *stream]


def streaming_response(resource, request):
    with resource.with_streaming_response.create(**request) as response:
        parsed = response.parse()
        return [response, parsed, *(parsed if request.get("stream") else ())]


WAYS = {
    "plain": lambda resource, api: [resource.create(**api.request)],
    "stream": lambda resource, api: [stream := resource.create(**api.streamed), next(stream), *stream],
    "helper": helper,
    "raw": lambda resource, api: [raw := resource.with_raw_response.create(**api.request), raw.parse()],
    "raw stream": lambda resource, api: [*resource.with_raw_response.create(**api.streamed).parse()],
    "streaming response": lambda resource, api: streaming_response(resource, api.request),
    "streaming response stream": lambda resource, api: streaming_response(resource, api.streamed),
}


@pytest.mark.parametrize("way", WAYS)
def test_call_is_traced_and_unchanged(server, instrumentors, api, way):
    def observe():
        results = WAYS[way](api.resource(server), api)
        return [(type(r), r.to_dict(warnings=False) if hasattr(r, "to_dict") else None) for r in results]

    server.respond = lambda _: Reply(usage=Usage(3210, 20, cache_read=200, cache_write=3000, reasoning=5))
    expected = observe()
    for instrumentor in instrumentors:
        instrumentor.instrument()
    with in_memory_telemetry(instrument=False) as telemetry:
        assert observe() == expected
    assert server.requests[0] == server.requests[1]
    span = only_span(telemetry)
    assert (span.name, span.kind, span.status.status_code) == ("chat m", SpanKind.CLIENT, StatusCode.UNSET)
    assert {
        "gen_ai.provider.name": api.library,
        "gen_ai.request.max_tokens": 64,
        "gen_ai.response.model": "m-v1",
        "gen_ai.response.finish_reasons": (api.finish_reason,),
        "gen_ai.usage.cache_read.input_tokens": 200,
        "gen_ai.usage.cache_write.input_tokens": 3000,
        "gen_ai.usage.reasoning.output_tokens": 5,
        "prism.cache.hit_rate": 200 / 3210,
        "prism.attempt": 1,
        "prism.request.id": "req_1",
        "http.response.status_code": 200,
        "server.address": "127.0.0.1",
        "server.port": server.port,
    }.items() <= dict(span.attributes).items()
    streamed = bool(server.requests[1].json.get("stream"))
    assert ("gen_ai.response.time_to_first_chunk" in span.attributes) == streamed
    assert tokens(span) == (3210, 20)
    assert token_totals(telemetry.metrics) == {"input": 3210, "output": 20}


def test_async_calls_are_traced_under_their_own_runs(server, traced, api):
    async def call(resource, way):
        async with prism.agent(way):
            if way == "plain":
                await resource.create(**api.request)
            elif way == "stream":
                assert [event async for event in await resource.create(**api.streamed)]
            elif way == "helper":
                async with api.helpers(resource).stream(**api.request, **api.stream_options) as stream:
                    await stream.until_done()
            else:
                async with resource.with_streaming_response.create(**api.request) as response:
                    await response.parse()

    async def main():
        resource = api.resource(server, asynchronous=True)
        await asyncio.gather(*(call(resource, way) for way in ("plain", "stream", "helper", "response")))

    asyncio.run(main())
    calls = [span for span in traced.spans if span.name == "chat m"]
    assert [tokens(span) for span in calls] == [(30, 12)] * 4
    runs = {span.context.span_id for span in traced.spans if span not in calls}
    assert {span.parent.span_id for span in calls} == runs


def test_raw_response_that_is_never_parsed_has_its_tokens(server, traced, api):
    api.resource(server).with_raw_response.create(**api.request)
    assert tokens(only_span(traced)) == (30, 12)


def test_response_can_still_be_pickled(server, traced, api):
    with api.resource(server).create(**api.streamed) as stream:
        assert pickle.loads(pickle.dumps(stream.response)).status_code == 200


def test_parse_helper_and_messages_from_a_generator_work(server, traced):
    class Answer(pydantic.BaseModel):
        value: int

    server.script(Reply('{"value": 7}'))
    messages = ({"role": "user", "content": word} for word in ("a", "b"))
    reply = CHAT.helpers(CHAT.resource(server)).parse(model="m", messages=messages, response_format=Answer)
    assert reply.choices[0].message.parsed == Answer(value=7)
    assert len(server.requests[0].json["messages"]) == 2
    assert only_span(traced).attributes["gen_ai.output.type"] == "json"


@pytest.mark.parametrize("streamed", [False, True])
def test_each_attempt_has_a_span(server, traced, api, streamed):
    server.script(Reply(status=503), Reply(status=429))
    list(api.resource(server).create(**api.streamed if streamed else api.request))
    keys = ("prism.attempt", "http.response.status_code", "error.type", "gen_ai.usage.input_tokens")
    assert [tuple(map(span.attributes.get, keys)) for span in traced.spans] == [
        (1, 503, "503", None),
        (2, 429, "429", None),
        (3, 200, None, 30),
    ]


def test_timeout_is_an_error_with_no_status(server, traced, api):
    server.script(Reply(delay=30))
    with pytest.raises((openai.APITimeoutError, anthropic.APITimeoutError)):
        api.resource(server, timeout=0.05, max_retries=0).create(**api.request)
    attributes = only_span(traced).attributes
    assert "Timeout" in attributes["error.type"]
    assert "http.response.status_code" not in attributes


@pytest.mark.parametrize("streamed", [False, True])
def test_no_usage_reported_means_none_recorded(server, traced, api, streamed):
    server.script(Reply(usage=None))
    list(api.resource(server).create(**api.streamed if streamed else api.request))
    assert [key for key in only_span(traced).attributes if "usage" in key or "cache" in key] == []
    assert token_totals(traced.metrics) == {}


def test_usage_is_not_asked_for(server, traced):
    list(CHAT.resource(server).create(**CHAT.request, stream=True))
    assert "stream_options" not in server.requests[0].json
    assert tokens(only_span(traced)) == (None, None)


def test_manual_span_around_a_traced_client_counts_once(server, traced, api):
    with prism.model_call("m") as call:
        api.resource(server).create(**api.request)
        call.set_usage(30, 12)
    assert [tokens(span) for span in traced.spans] == [(30, 12), (None, None)]


def test_request_parameters_are_recorded(server, traced):
    given = {"temperature": 0, "top_p": 0.5, "seed": -4, "n": 2, "presence_penalty": -1}
    CHAT.resource(server).create(**CHAT.request, **given, service_tier="flex", extra_body={"top_k": 3})
    assert {
        "gen_ai.request.temperature": 0.0,
        "gen_ai.request.top_p": 0.5,
        "gen_ai.request.top_k": 3,
        "gen_ai.request.seed": -4,
        "gen_ai.request.choice.count": 2,
        "gen_ai.request.presence_penalty": -1.0,
        "openai.request.service_tier": "flex",
        "openai.api.type": "chat_completions",
        "openai.response.system_fingerprint": "fp_1",
    }.items() <= dict(only_span(traced).attributes).items()


def test_rate_limits_are_counts_and_seconds(server, traced):
    soon = (datetime.now(UTC) + timedelta(seconds=600)).isoformat()
    server.script(
        Reply(
            headers={
                "X-RateLimit-Remaining-Requests": "59",
                "x-ratelimit-reset-requests": "6m0.5s",
                "x-ratelimit-remaining-tokens": "plenty",
                "x-ratelimit-reset-tokens": "20ms",
            }
        ),
        Reply(
            headers={"anthropic-ratelimit-tokens-remaining": "0", "anthropic-ratelimit-tokens-reset": soon}
        ),
    )
    for api in (CHAT, MESSAGES):
        api.resource(server).create(**api.request)
    prefix = "prism.rate_limit."
    assert [
        {key.removeprefix(prefix): value for key, value in span.attributes.items() if key.startswith(prefix)}
        for span in traced.spans
    ] == [
        {"requests.remaining": 59, "requests.reset": 360.5, "tokens.reset": 0.02},
        {"tokens.remaining": 0, "tokens.reset": pytest.approx(600, abs=60)},
    ]


def test_embeddings_have_input_tokens_only(server, traced):
    server.openai().embeddings.create(model="e", input=["a", "b"])
    encoded = {"model": "e", "data": [{"index": 0, "embedding": "AAAAAAAAAAA="}]}
    server.script(Reply(body=json.dumps(encoded).encode()))
    reply = server.openai().embeddings.create(model="e", input="a", encoding_format="base64")
    assert reply.data[0].embedding == "AAAAAAAAAAA="
    assert [(s.name, tokens(s), s.attributes["gen_ai.embeddings.dimension.count"]) for s in traced.spans] == [
        ("embeddings e", (30, None), 4),
        ("embeddings e", (None, None), 2),
    ]


def test_failed_response_is_an_error(server, traced):
    failed = {"id": "r", "status": "failed", "output": [], "error": {"code": "server_error", "message": "x"}}
    server.script(Reply(body=json.dumps(failed).encode()))
    # By its path, which a release without this API can post to as well.
    server.openai().post("/responses", body=RESPONSES.request, cast_to=object)
    assert only_span(traced).attributes["error.type"] == "server_error"


def test_error_event_in_a_stream_of_responses_is_an_error(server, traced):
    server.script(Reply(body=encode_event({"type": "error", "code": "server_error", "message": "x"})))
    options = {"cast_to": object, "stream": True, "stream_cls": openai.Stream[object]}
    expected = "openai.APIError"
    with contextlib.suppress(openai.APIError):
        list(server.openai().post("/responses", body=RESPONSES.streamed, **options))
        expected = "server_error"  # This release hands the event to the app.
    assert only_span(traced).attributes["error.type"] == expected


def test_compaction_tokens_are_counted(server, traced):
    step = {"input_tokens": 10, "output_tokens": 2}
    usage = step | {
        "iterations": [step | {"type": "compaction", "input_tokens": 90}, step | {"type": "message"}]
    }
    server.script(Reply(body=json.dumps({"content": [], "usage": usage}).encode()))
    server.anthropic().beta.messages.create(**MESSAGES.request)
    assert tokens(only_span(traced)) == (100, 4)


def test_body_that_is_not_json_still_ends_its_span(server, traced, api):
    server.script(Reply(body=b"<html>"))
    assert api.resource(server).with_raw_response.create(**api.request).http_response.text == "<html>"
    assert tokens(only_span(traced)) == (None, None)


def bedrock(server):
    class Unsigned(anthropic.AnthropicBedrock):
        def _prepare_request(self, request):
            """Signing needs boto3."""

    return Unsigned(base_url=server.url, aws_region="r", aws_access_key="a", aws_secret_key="s")


def vertex(server):
    return anthropic.AnthropicVertex(base_url=server.url, access_token="t", region="r", project_id="p")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("client", "model"), [(bedrock, "arn:aws:bedrock:r:1:p/m"), (vertex, "m@2025")])
def test_model_that_moves_into_the_path_is_recorded_as_given(server, traced, client, model, streamed):
    request = MESSAGES.request | {"model": model, "stream": streamed}
    with client(server).messages.with_streaming_response.create(**request):
        pass
    attributes = only_span(traced).attributes
    assert (attributes["gen_ai.request.model"], "gen_ai.request.stream" in attributes) == (model, streamed)


def test_cloud_clients_have_their_provider_and_model(server, traced):
    azure = openai.AzureOpenAI(azure_endpoint=server.url, api_key="test-key", api_version="2024-10-21")
    azure.chat.completions.create(**CHAT.request)
    bedrock(server).messages.create(**MESSAGES.request)
    list(vertex(server).messages.create(**MESSAGES.streamed))
    assert [(s.name, s.attributes["gen_ai.provider.name"], tokens(s)) for s in traced.spans] == [
        ("chat m", provider, (30, 12)) for provider in ("azure.ai.openai", "aws.bedrock", "gcp.vertex_ai")
    ]


@pytest.mark.parametrize(
    ("host", "provider"),
    [("api.groq.com", "groq"), ("x.openai.azure.com", "azure.ai.openai"), ("api.x.ai.example", "openai")],
)
def test_compatible_server_is_named_by_its_host(host, provider):
    assert provider_name(openai.OpenAI, host) == provider


def test_other_endpoints_make_no_span(server, traced):
    server.script(*[Reply(body=b'{"input_tokens": 3}')] * 3)
    for client in (server.anthropic(), vertex(server)):
        client.messages.count_tokens(model="m", messages=[])
    server.openai().post("/responses/input_tokens", body=RESPONSES.request, cast_to=object)
    assert (len(server.requests), traced.spans) == (3, [])


def test_apps_own_http_client_is_traced_only_for_the_librarys_calls(server, traced, api):
    with api.httpx.Client() as http:
        api.resource(server, http_client=http).create(**api.request)
        assert http.post(server.url + server.requests[0].path, json=api.request).status_code == 200
    assert tokens(only_span(traced)) == (30, 12)


@pytest.mark.parametrize("first", [0, 1])
def test_libraries_are_uninstrumented_one_by_one(server, instrumentors, first):
    apis = (CHAT, MESSAGES)
    before = [vars(api.httpx.Client)["send"] for api in apis]
    for instrumentor in instrumentors:
        instrumentor.instrument()
    instrumentors[first].uninstrument()
    with in_memory_telemetry(instrument=False) as telemetry:
        for api in apis:
            api.resource(server).create(**api.request)
    ours = [span.attributes["gen_ai.provider.name"] for span in telemetry.spans if span.name == "chat m"]
    assert ours == [apis[1 - first].library]
    instrumentors[1 - first].uninstrument()
    assert all(vars(api.httpx.Client)["send"] is send for api, send in zip(apis, before, strict=True))


def test_nothing_is_missing_on_this_release(server, instrumentors, caplog):
    for instrumentor in instrumentors:
        instrumentor.instrument()
    if HAS_TOOL_RUNNER:
        server.anthropic().beta.messages.tool_runner(**MESSAGES.request | {"tools": []})
    assert caplog.messages == []


def test_suppressed_call_makes_no_span(server, traced, api):
    with suppress_instrumentation():
        api.resource(server).create(**api.request)
    assert (len(server.requests), traced.spans) == (1, [])


@pytest.mark.parametrize("method", ["request_attributes", "read_body", "read_event", "usage"])
def test_failure_of_ours_does_not_reach_the_app(server, traced, monkeypatch, internal_errors, method):
    for kind in reader.Reader.__subclasses__():
        monkeypatch.setattr(kind, method, lambda *_: 1 / 0)
    resource = MESSAGES.resource(server)
    assert resource.create(**MESSAGES.request).content[0].text == Reply().text
    assert list(resource.create(**MESSAGES.streamed))[-1].type == "message_stop"
    assert len(traced.spans) == (0 if method == "request_attributes" else 2)
    assert {type(error) for error in internal_errors} == {ZeroDivisionError}
    internal_errors.clear()
