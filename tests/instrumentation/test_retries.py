"""Outside any agent, a call and its retries are one run."""

import asyncio
import collections
from contextlib import nullcontext

import pytest
from opentelemetry import trace
from opentelemetry.metrics import NoOpMeterProvider

import opentelemetry_prism as prism
from opentelemetry_prism import conventions as c
from opentelemetry_prism.tracing import providers
from tests.support.model_apis import CHAT, ERRORS
from tests.support.model_server import Reply, Usage
from tests.support.pipeline import pipeline
from tests.support.retried_calls import assert_one_record, assert_one_run

BUSY = Reply(status=429)


@pytest.mark.parametrize("mode", ["sync", "async", "stream"])
def test_a_call_that_succeeds_on_its_third_attempt_is_one_run(server, trajectories, traced, api, mode):
    server.script(BUSY, BUSY)
    with prism.session("s"):
        if mode == "async":
            asyncio.run(api.resource(server, True).create(**api.request))
        elif mode == "stream":
            list(api.resource(server).create(**api.streamed))
        else:
            api.resource(server).create(**api.request)
    assert [(span.name, span.attributes[c.ATTEMPT]) for span in traced.spans] == [
        ("chat m", n) for n in (1, 2, 3)
    ]
    assert_one_run(traced.spans)
    assert_one_record(traced.spans, trajectories())


def test_a_call_that_fails_for_good_is_recorded_when_it_raises(server, trajectories, traced, api):
    server.script(BUSY, BUSY, BUSY)
    with pytest.raises(ERRORS):
        api.resource(server).create(**api.request)
    assert_one_run(traced.spans, "failed")
    assert_one_record(traced.spans, trajectories(), "failed")
    api.resource(server).create(**api.request)
    assert prism.timeline.summarize_session(traced.spans).statuses == {"failed": 1, "succeeded": 1}
    assert [record["status"] for record in trajectories()] == ["failed", "succeeded"]


@pytest.mark.parametrize("under_a_span", [False, True])
def test_concurrent_calls_are_not_mixed(server, trajectories, traced, under_a_span):
    seen = collections.Counter()

    def respond(request):
        seen[number := request.json["seed"]] += 1
        return BUSY if seen[number] < 3 else Reply(usage=Usage(input=number))

    async def call_all():
        resource = CHAT.resource(server, True)
        await asyncio.gather(*(resource.create(**CHAT.request, seed=number) for number in range(1, 7)))

    server.respond = respond
    with trace.use_span(providers.tracer().start_span("request")) if under_a_span else nullcontext():
        asyncio.run(call_all())
    seeds = collections.defaultdict(list)
    for span in traced.spans:
        first = span.attributes.get(c.FIRST_ATTEMPT, f"{span.context.span_id:016x}")
        seeds[first].append(span.attributes[c.REQUEST_SEED])
    assert sorted(seeds.values()) == [[number] * 3 for number in range(1, 7)]
    for first, (number, *_) in seeds.items():
        run = prism.timeline.summarize_run(traced.spans, first)
        assert (run.status, run.provider_attempts, run.usage.input_tokens) == ("succeeded", 3, number)
    assert sorted(record["run_id"] for record in trajectories()) == sorted(seeds)


def test_the_journal_lists_one_run(server, traced, monkeypatch):
    server.script(BUSY, BUSY)
    with (
        pipeline(monkeypatch) as provider,
        providers.swapped(provider, NoOpMeterProvider()),
        prism.session("s"),
    ):
        CHAT.resource(server).create(**CHAT.request)
    for session in (None, "s"):
        (run,) = prism.timeline.open_journal().runs(session=session)
        assert (run.status, run.provider_attempts, run.turns.model) == ("succeeded", 3, 1)
    assert prism.timeline.window()["trace"]["calls_outside_agents"] == 1


def test_inside_an_agent_attempts_stay_siblings(server, traced):
    server.script(BUSY)
    with prism.agent("a"):
        CHAT.resource(server).create(**CHAT.request)
    first, second, agent = traced.spans
    assert first.parent.span_id == second.parent.span_id == agent.context.span_id
    assert c.FIRST_ATTEMPT not in second.attributes


def test_attempts_that_a_program_numbers_itself_join(traced):
    for attempt, error in ((1, "429"), (2, "429"), (3, None)):
        call = prism.model_call("m", attempt=attempt).start()
        call.set_usage(None if error else 30)
        call.end(error)
    assert_one_run(traced.spans)
