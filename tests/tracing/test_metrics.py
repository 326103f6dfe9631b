import gc
import itertools
import weakref

from opentelemetry.trace import NonRecordingSpan, SpanContext, set_span_in_context

import opentelemetry_prism as prism
from opentelemetry_prism import conventions
from opentelemetry_prism.tracing import measurements, metrics


def test_every_call_is_counted_with_units_and_buckets_even_when_not_sampled(seen):
    unsampled = set_span_in_context(NonRecordingSpan(SpanContext(1, 1, is_remote=True)))
    run = prism.agent("a").start(unsampled)
    with (
        run.activate(),
        prism.session("c7"),
        prism.tool("t", call_id="id"),
        prism.model_call("m", "p") as call,
    ):
        call.set_usage(300, 150)
    run.end()
    assert seen.spans == []
    for name, unit, buckets in [
        ("gen_ai.invoke_agent.duration", "s", conventions.AGENT_SECONDS_BUCKETS),
        ("gen_ai.execute_tool.duration", "s", conventions.CALL_SECONDS_BUCKETS),
        ("gen_ai.client.operation.duration", "s", conventions.CALL_SECONDS_BUCKETS),
        ("gen_ai.client.token.usage", "{token}", conventions.TOKEN_BUCKETS),
    ]:
        assert seen.metric(name).unit == unit
        for point in seen.points(name):
            assert (point.count, tuple(point.explicit_bounds)) == (1, buckets)
            assert not {"c7", "id", run.id} & set(point.attributes.values())
    usage = {
        point.attributes["gen_ai.token.type"]: point.sum for point in seen.points("gen_ai.client.token.usage")
    }
    assert usage == {"input": 300, "output": 150}


def test_a_label_keeps_64_values_and_then_says_other(seen):
    for number in range(100):
        prism.tool(f"tool {number}").start().end()
    points = seen.points("gen_ai.execute_tool.duration")
    counts = {point.attributes["gen_ai.tool.name"]: point.count for point in points}
    assert counts == {f"tool {number}": 1 for number in range(64)} | {"other": 36}


def test_100_000_distinct_names_leave_series_and_tables_bounded(seen):
    recorder = metrics.recorder()
    for number in range(100_000):
        recorder.record(metrics.TOOL_DURATION, 1, (f"tool {number}", None, None, None), None)
    points = seen.points("gen_ai.execute_tool.duration")
    assert (len(points), sum(point.count for point in points)) == (65, 100_000)
    assert len(recorder._series[metrics.TOOL_DURATION].cache) <= 4096


def test_combinations_of_labels_are_capped_and_token_totals_stay_true(seen):
    for provider, model in itertools.product(range(50), repeat=2):
        labels = ("chat", f"p{provider}", f"m{model}", None, None, None, "input")
        metrics.recorder().record(metrics.TOKEN_USAGE, 2, labels, None)
    points = seen.points("gen_ai.client.token.usage")
    # One is `other`. The worker and the collection may also both take the last place.
    assert len(points) - metrics.MAX_SERIES in (1, 2)
    assert sum(point.sum for point in points if point.attributes["gen_ai.token.type"] == "input") == 5000


def test_a_secret_or_a_lone_surrogate_never_becomes_a_label(seen):
    key = "sk-proj-" + "a1B2" * 12
    prism.model_call(f"{key} \ud800", "p").start().end()
    (point,) = seen.points("gen_ai.client.operation.duration")
    assert point.attributes["gen_ai.request.model"] == "*** ?"


def test_a_waiting_measurement_keeps_neither_its_scope_nor_its_span(seen):
    call = prism.model_call("m", "p").start()
    span = weakref.ref(call.span)
    call.end()
    del call
    gc.collect()
    assert measurements._waiting
    assert span() is None
