import asyncio
import contextlib
import gc
import time

import pytest
from opentelemetry import trace
from opentelemetry.trace import StatusCode

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.clients import attempts
from tests.support.model_apis import ERRORS, MESSAGES, only_span, token_totals, tokens
from tests.support.model_server import Reply


def assert_stopped(telemetry):
    span = only_span(telemetry)
    assert span.status.status_code is StatusCode.UNSET
    assert "error.type" not in span.attributes
    assert "gen_ai.response.finish_reasons" not in span.attributes
    assert tokens(span)[1] is None
    assert "output" not in token_totals(telemetry.metrics)
    assert attempts.awaiting == {}


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("events", [0, 3])
@pytest.mark.parametrize("stop", ["drop", "close", "close response"])
def test_stopped_stream_ends_at_once(server, traced, api, no_collector, events, stop):
    stream = api.resource(server).create(**api.streamed)
    for _ in range(events):
        next(stream)
    assert traced.spans == []
    assert not trace.get_current_span().is_recording()
    if stop == "drop":
        del stream
        if not api.frees_dropped_streams(api.resource(server)):
            gc.collect()
    else:
        (stream if stop == "close" else stream.response).close()
    assert_stopped(traced)


def test_apps_error_inside_a_helper_is_not_the_calls(server, traced, api):
    with pytest.raises(KeyError), api.helpers(api.resource(server)).stream(**api.request) as stream:
        next(stream)
        raise KeyError
    assert_stopped(traced)


def test_stream_of_a_failed_run_keeps_what_was_read(server, traced):
    with pytest.raises(KeyError), prism.agent("a"):
        stream = MESSAGES.resource(server).create(**MESSAGES.streamed)
        next(stream)
        raise KeyError
    list(stream)
    assert [(span.name, tokens(span)) for span in traced.spans] == [
        ("chat m", (30, None)),
        ("invoke_agent a", (None, None)),
    ]


@pytest.mark.parametrize("stop", ["close", "break", "never", "cancel", "cancel send", "close while read"])
def test_stopped_async_stream_ends_once(server, traced, api, caplog, stop):
    server.script(Reply(fault="stall", delay=30 if stop == "cancel send" else 0))

    async def drain(stream):
        async for _ in stream:
            pass

    async def main():
        creating = api.resource(server, asynchronous=True).create(**api.streamed)
        if stop == "cancel send":
            return await asyncio.wait_for(creating, 0.2)
        stream = await creating
        if stop == "cancel":
            await asyncio.wait_for(drain(stream), 0.05)
        elif stop == "close while read":
            reader = asyncio.create_task(drain(stream))
            await asyncio.sleep(0.05)
            await stream.close()
            reader.cancel()
            await asyncio.gather(reader, return_exceptions=True)
        elif stop != "never":
            async for _ in stream:
                break
            if stop == "close":
                await stream.close()
                assert_stopped(traced)
        return None

    if stop.startswith("cancel"):
        with pytest.raises(asyncio.TimeoutError):
            asyncio.run(main())
    else:
        asyncio.run(main())
    gc.collect()
    assert_stopped(traced)
    assert [record for record in caplog.records if record.name.startswith("opentelemetry")] == []


def test_dropped_stream_ends_when_it_was_last_read(server, traced, api):
    stream = api.resource(server).create(**api.streamed)
    left = time.time_ns()
    del stream
    gc.collect()
    assert only_span(traced).end_time <= left


@pytest.mark.parametrize("fault", ["error", "cut", "stall"])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_failure_inside_a_stream_is_an_error(server, traced, api, fault, asynchronous):
    server.script(Reply(fault=fault))
    resource = api.resource(server, asynchronous, timeout=api.httpx.Timeout(10, read=0.3))

    async def drain():
        return [event async for event in await resource.create(**api.streamed)]

    with pytest.raises((api.httpx.TransportError, *ERRORS)) as raised:
        asyncio.run(drain()) if asynchronous else list(resource.create(**api.streamed))
    span = only_span(traced)
    assert span.status.status_code is StatusCode.ERROR
    assert span.attributes["error.type"].endswith(raised.type.__name__)
    assert (span.attributes["http.response.status_code"], tokens(span)[1]) == (200, None)


@pytest.mark.parametrize("fault", [None, "cut"])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_lines_read_by_the_app_end_the_span(server, traced, api, fault, asynchronous):
    server.script(Reply(fault=fault))
    opening = api.resource(server, asynchronous).with_streaming_response.create(**api.streamed)

    def read():
        with opening as response, contextlib.suppress(api.httpx.HTTPError, *ERRORS):
            return list(response.iter_lines())

    async def read_async():
        async with opening as response:
            with contextlib.suppress(api.httpx.HTTPError, *ERRORS):
                return [line async for line in response.iter_lines()]

    failed = not (asyncio.run(read_async()) if asynchronous else read())
    span = only_span(traced)
    assert failed == bool(fault) == ("error.type" in span.attributes)
    assert tokens(span) == (None, None)


def test_opening_event_is_not_the_first_chunk(server, traced, api):
    with api.resource(server).create(**api.streamed) as stream:
        next(stream)
    assert "gen_ai.response.time_to_first_chunk" not in only_span(traced).attributes
