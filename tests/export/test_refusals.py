"""Each kind of answer, from a real socket."""

import random
import time
from email.utils import formatdate

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from opentelemetry_prism import settings
from opentelemetry_prism.export.adoption import adopt, orphans
from opentelemetry_prism.export.batch_sender import BatchSender
from opentelemetry_prism.export.destinations import configured_destinations
from opentelemetry_prism.export.retry_policy import ACCEPTED, ExportError
from opentelemetry_prism.journal.drop_counts import DropCounts, SpansDroppedError, read_counts
from tests.support.pipeline import emit, pipeline
from tests.support.processes import run_app
from tests.support.receiver import Reply, wait_until


@pytest.fixture(autouse=True)
def export_errors_are_expected(internal_errors):
    yield
    internal_errors[:] = [
        error for error in internal_errors if not isinstance(error, ExportError | SpansDroppedError)
    ]


def dropped(directory):
    return sum(read_counts(directory).dropped.values())


def refusing_poison(status):
    return lambda request: Reply(status if b"poison" in request.body else 200)


@pytest.fixture
def backlog(monkeypatch, receiver, journal_dir):
    """Leaves spans in a dead slot. Returns a function that makes rounds of delivery with no waits."""

    def leave(*groups):
        answer, receiver.answer = receiver.answer, lambda request: Reply(401)
        with pipeline(monkeypatch, receiver) as provider:
            for count, prefix, size in groups:
                emit(provider, count, prefix, padding=[1.5] * (size // 11))
        receiver.answer = answer
        receiver.requests.clear()
        return deliver

    def deliver(rounds, stop=lambda: False):
        (destination,) = configured_destinations(settings.load())
        drop_counts = DropCounts(journal_dir)
        batch_sender = BatchSender(destination, 64, drop_counts)
        done = any(
            adopt(orphans(journal_dir, batch_sender.address), batch_sender, stop) is ACCEPTED
            for _ in range(rounds)
        )
        batch_sender.close()
        drop_counts.save()
        return done

    return leave


@pytest.mark.parametrize("status", [400, 422, 500])
@pytest.mark.parametrize(("before", "after"), [(0, 20), (10, 10), (20, 0)])
def test_only_the_refused_span_is_dropped(receiver, backlog, journal_dir, status, before, after):
    receiver.answer = refusing_poison(status)
    assert backlog((before, "a", 0), (1, "poison", 0), (after, "b", 0))(20)
    assert (len(receiver.names), len(set(receiver.names)), dropped(journal_dir)) == (20, 20, 1)


@pytest.mark.parametrize("status", [400, 500])
def test_a_batch_of_poison_does_not_block_the_rest(receiver, backlog, status):
    receiver.answer = refusing_poison(status)
    backlog((70, "poison", 0), (5, "good", 0))(25)
    assert sorted(receiver.names) == [f"good-{number}" for number in range(5)]


@pytest.mark.parametrize("status", [400, 500])
def test_a_lone_refused_span_waits_until_a_later_run_gets_another_through(
    monkeypatch, receiver, journal_dir, status
):
    receiver.answer = refusing_poison(status)
    with pipeline(monkeypatch, receiver, OTEL_PRISM_EXIT_TIMEOUT=300) as provider:
        emit(provider, 1, "poison")
        wait_until(lambda: not provider.force_flush(200) and len(receiver.requests) > 1)
    assert dropped(journal_dir) == 0
    time.sleep(0.1)
    with pipeline(monkeypatch, receiver, OTEL_PRISM_EXIT_TIMEOUT=5000) as provider:
        names = emit(provider, 2)
    assert (sorted(receiver.names), dropped(journal_dir)) == (names, 1)


@pytest.mark.parametrize(("status", "size"), [(400, 0), (500, 0), (413, 0), (413, 20_000)])
def test_a_backend_that_refuses_everything_costs_no_span(receiver, backlog, journal_dir, status, size):
    receiver.answer = lambda request: Reply(status)
    deliver = backlog((16, "span", size))
    assert not deliver(5)
    assert len(receiver.requests) <= 45
    receiver.answer = lambda request: Reply()
    assert deliver(1)
    assert (len(receiver.names), dropped(journal_dir)) == (16, 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_backend_that_fails_at_random_costs_no_span(receiver, backlog, seed):
    chance = random.Random(seed)
    receiver.answer = lambda request: Reply(chance.choice([200, 200, 200, 503, None] + [500] * 7))
    assert backlog((400, "span", 0))(500)
    assert len(receiver.names) == len(set(receiver.names)) == 400


def test_an_outage_that_begins_during_a_search_costs_no_span(receiver, backlog, journal_dir):
    receiver.answer = lambda request: Reply(200 if len(request.spans) == 1 and not receiver.kept else 500)
    assert not backlog((20, "span", 0))(6)
    assert (len(receiver.names), dropped(journal_dir)) == (1, 0)


def test_restarts_during_a_search_send_nothing_twice(receiver, backlog, journal_dir):
    receiver.answer = refusing_poison(400)
    deliver = backlog((3, "a", 0), (2, "poison", 0), (150, "b", 0))
    for allowed in range(1, 30):
        limit = len(receiver.requests) + allowed
        deliver(1, lambda limit=limit: len(receiver.requests) >= limit)
    assert (len(receiver.names), len(set(receiver.names)), dropped(journal_dir)) == (153, 153, 2)


def test_a_413_splits_the_batch_and_the_size_is_remembered(receiver, backlog):
    receiver.answer = lambda request: Reply(413 if len(request.body) > 50_000 else 200)
    assert backlog((200, "span", 1300))(1)
    assert receiver.names == [f"span-{number}" for number in range(200)]
    assert 1 <= len(receiver.requests) - len(receiver.kept) <= 2


@pytest.mark.parametrize(("before", "after"), [(0, 20), (10, 10), (20, 0)])
def test_one_huge_span_is_dropped_alone(monkeypatch, receiver, journal_dir, caplog, before, after):
    receiver.answer = lambda request: Reply(413 if len(request.body) > 20_000 else 200)
    with pipeline(monkeypatch, receiver) as provider:
        names = emit(provider, before, "a")
        emit(provider, 1, "huge", **{f"numbers{n}": [1.5] * 100 for n in range(40)})
        names += emit(provider, after, "b")
    assert (sorted(receiver.names), dropped(journal_dir)) == (sorted(names), 1)
    assert len(caplog.messages) == 1


@pytest.mark.parametrize("form", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_honoured(monkeypatch, receiver, form):
    receiver.answer = lambda request: Reply(
        200 if receiver.requests[1:] else 429, headers={"Retry-After": form()}
    )
    with pipeline(monkeypatch, receiver) as provider:
        names = emit(provider, 3)
        assert provider.force_flush()
    first, second = receiver.requests
    assert (receiver.names, second.time - first.time > 0.95) == (names, True)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(401), "OTEL_EXPORTER_OTLP_HEADERS"),
        (Reply(404), "OTEL_EXPORTER_OTLP_ENDPOINT"),
        (Reply(500), "backend's log"),
        (Reply(308, headers={"Location": "/elsewhere"}), "Redirects"),
        (Reply(200, b"<html>Sign in</html>", {"Content-Type": "text/html"}, keep=False), "login page"),
    ],
)
def test_a_fault_holds_the_spans_and_is_told_once(monkeypatch, receiver, caplog, reply, cause):
    receiver.answer = lambda request: reply
    with pipeline(monkeypatch, receiver) as provider:
        names = emit(provider, 3)
        wait_until(lambda: not provider.force_flush(200) and len(receiver.requests) > 2)
        receiver.answer = lambda request: Reply()
        wait_until(provider.force_flush)
    assert sorted(receiver.names) == names
    assert {request.path for request in receiver.requests} == {"/v1/traces"}
    assert [cause in message for message in caplog.messages] == [True]


def test_a_partial_success_is_counted_told_once_and_not_resent(monkeypatch, receiver, journal_dir, caplog):
    reply = ExportTraceServiceResponse(partial_success={"rejected_spans": 2, "error_message": "too old"})
    receiver.answer = lambda request: Reply(body=reply.SerializeToString())
    with pipeline(monkeypatch, receiver) as provider:
        for _ in range(2):
            emit(provider, 5)
            assert not provider.force_flush()
    assert (len(receiver.requests), dropped(journal_dir), caplog.text.count("too old")) == (2, 4, 1)


@pytest.mark.parametrize(
    ("first", "later"),
    [(Reply(None, keep=True), Reply()), (Reply(delay=3600), Reply(delay=2.1))],
    ids=["lost", "late"],
)
def test_a_missed_answer_repeats_one_request(monkeypatch, receiver, first, later):
    receiver.answer = lambda request: later if receiver.requests[1:] else first
    with pipeline(monkeypatch, receiver, OTEL_EXPORTER_OTLP_TIMEOUT=2) as provider:
        names = emit(provider, 3)
        assert provider.force_flush()
    assert receiver.names == names * 2


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_odd_values_cost_no_span(monkeypatch, receiver, protocol):
    with pipeline(monkeypatch, receiver, OTEL_EXPORTER_OTLP_PROTOCOL=protocol) as provider:
        tracer = provider.get_tracer("caf\udce9")
        tracer.start_span("caf\udce9", attributes={"a": "caf\udce9", "b": 2**70, "c": float("nan")}).end()
        tracer.start_span("late", start_time=2**64).end()
        with pytest.raises(ValueError, match="caf"), tracer.start_as_current_span("failed"):
            raise ValueError("caf\udce9")
    assert receiver.names == ["caf\\udce9", "late", "failed"]
    assert receiver.spans[0].attributes[0].value.string_value == "caf\\udce9"


@pytest.mark.parametrize("status", [400, 500])
def test_a_refusal_that_a_dead_process_met_counts(monkeypatch, receiver, journal_dir, status):
    source = """
        import opentelemetry_prism as prism
        with prism.agent("poison"):
            pass
    """
    receiver.answer = lambda request: Reply(
        status if any("poison" in span.name for span in request.spans) else 200
    )
    with pipeline(monkeypatch, receiver, OTEL_PRISM_EXIT_TIMEOUT=3000) as provider:
        names = emit(provider, 1, "before")
        assert provider.force_flush()
        run_app(source, OTEL_METRICS_EXPORTER="none")
        names += emit(provider, 1, "after")
    assert (receiver.names, dropped(journal_dir)) == (names, 1)
