"""`otel-prism ui --receive`, as a process, with real senders."""

import gzip
import itertools
import json
import re
import shutil
import socket
import threading
import time
import zlib
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from google.rpc.status_pb2 import Status
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from opentelemetry_prism.export.otlp_json import to_json
from opentelemetry_prism.ingest.otlp_limits import MAX_BODY_BYTES, MAX_SPANS
from opentelemetry_prism.ingest.receiver import MAX_WAITING_REQUESTS
from opentelemetry_prism.journal.format import ID_BYTES, Kind, scan
from opentelemetry_prism.journal.slots import list_slots
from tests.support.processes import otel_prism, otel_prism_json, run_app
from tests.support.receiving import JSON, PROTOBUF, add_span, new_request, receiving, runs_request

traces = itertools.count(1)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    directory = tmp_path_factory.mktemp("received")
    with receiving("--dir", directory) as server:
        yield server, directory


def as_json(request):
    return to_json(request.SerializeToString())


def records(directory):
    """How often each span is on disk. Readers would hide a second copy."""
    data = (slot.read(segment) for slot in list_slots(directory) for segment in slot.segments())
    found = (record for each in data for record in scan(each, complete=False))
    return Counter(record.payload[:ID_BYTES] for record in found if record.kind == Kind.SPAN)


def all_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())


@pytest.mark.parametrize("media_type", [PROTOBUF, JSON, "Application/JSON; charset=utf-8"])
@pytest.mark.parametrize(
    ("encoding", "compress"), [("identity", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_a_run_is_stored_once_and_without_its_content(shared, media_type, encoding, compress):
    server, directory = shared
    service = f"service-{(trace := next(traces))}"
    request = runs_request(
        [trace, trace], service__name=service, host__name="box-2", process__command_line="agent -p CANARY"
    )
    body = compress(request.SerializeToString() if media_type == PROTOBUF else as_json(request))
    for _ in range(2):
        answer = server.post(body, media_type, content_encoding=encoding)
        expected = (PROTOBUF, b"") if media_type == PROTOBUF else (JSON, b"{}")
        assert (answer.status_code, answer.headers["content-type"], answer.content) == (200, *expected)
    (run,) = server.get("runs", service=service)["runs"]
    assert (run["host"], run["usage"]["input_tokens"], run["usage"]["output_tokens"]) == ("box-2", 100, 20)
    assert set(records(directory).values()) == {1}
    assert b"CANARY" not in all_bytes(directory)


def test_a_sender_that_names_no_host_does_not_get_this_one(shared):
    server, _ = shared
    server.post(runs_request([next(traces)], service__name="nowhere"))
    assert "host" not in server.get("runs", service="nowhere")["runs"][0]


def test_a_span_that_comes_before_its_scope_shows_a_marker_loses_its_text(shared):
    server, directory = shared
    early, whole, trace = new_request("newcomer"), new_request("checkout"), next(traces)
    add_span(early, trace, 2, "step", {"newcomer.data": "CANARY of a prompt"}, parent=1)
    add_span(whole, trace + 10**6, 2, "charge", {"order.note": "leave at the door"}, parent=1)
    add_span(whole, trace + 10**6, 1, "order", {})
    assert [server.post(each).status_code for each in (early, whole)] == [200, 200]
    assert b"CANARY" not in all_bytes(directory)
    assert b"leave at the door" in all_bytes(directory)


def test_bad_spans_are_counted_in_the_answer_and_the_rest_are_kept(shared):
    server, directory = shared
    for media_type in (PROTOBUF, JSON):
        request, before = runs_request([next(traces)]), len(records(directory))
        add_span(request, 0, 1, "no trace", {})
        add_span(request, 1, 1, "no end", {}).end_time_unix_nano = 0
        if media_type == JSON:
            partial = server.post(as_json(request), JSON).json()["partialSuccess"]
            rejected, message = int(partial["rejectedSpans"]), partial["errorMessage"]
        else:
            partial = ExportTraceServiceResponse.FromString(server.post(request).content).partial_success
            rejected, message = partial.rejected_spans, partial.error_message
        assert (rejected, message) == (2, "A span has no traceId. A span has no endTimeUnixNano.")
        assert len(records(directory)) == before + 3


def nested_request(depth):
    request = new_request()
    value = add_span(request, 7, 7, "deep", {}).attributes.add(key="deep").value
    for _ in range(depth):
        value = value.array_value.values.add()
    return request


def test_what_is_past_a_limit_or_not_otlp_is_refused_with_the_cause(shared):
    server, directory = shared
    before, good = records(directory), runs_request([next(traces)])
    many = new_request()
    for _ in range(MAX_SPANS + 1):
        many.resource_spans[0].scope_spans[0].spans.add()
    chunks = itertools.repeat(bytes(1 << 20), (MAX_BODY_BYTES >> 20) + 1)
    refusals = [
        (server.post(bytes(MAX_BODY_BYTES + 1)), 413, "32 MiB"),
        (server.post(chunks), 413, "32 MiB"),
        (server.post(gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), content_encoding="gzip"), 413, "32 MiB"),
        (server.post(many), 413, "50,000 spans"),
        (server.post(nested_request(60)), 400, "nested"),
        (server.post(as_json(nested_request(33)), JSON), 400, "nested"),
        (server.post(b"[" * 10**6, JSON), 400, "nested"),
        (server.post(b'{"resourceLogs": []}', JSON), 400, "logs"),
        (server.post(good, content_encoding="gzip"), 400, "gzip"),
        (server.post(good, content_encoding="br"), 415, "gzip"),
        (server.post(as_json(good), "text/plain"), 415, JSON),
        (server.post(as_json(good), JSON, origin="http://localhost:8000"), 403, "web page"),
        (server.post(good, path="/v1/traces/v1/traces"), 404, "/v1/traces"),
        (requests.get(f"{server.endpoint}/api/runs"), 404, "/v1/traces"),
        (requests.get(f"{server.endpoint}/v1/traces"), 405, "POST"),
    ]
    for answer, status, cause in refusals:
        is_json = answer.headers["content-type"] == JSON
        message = answer.json()["message"] if is_json else Status.FromString(answer.content).message
        assert (answer.status_code, cause in message) == (status, True), message
    assert records(directory) == before


@pytest.mark.parametrize("path", ["/v1/metrics", "/v1/logs"])
def test_other_signals_are_accepted_and_not_kept(shared, path):
    server, directory = shared
    assert server.post(b'{"resourceLogs": [{"body": "CANARY"}]}', JSON, path).json() == {}
    assert server.post(b"\x0a\x00", PROTOBUF, path).status_code == 200
    assert b"CANARY" not in all_bytes(directory)


def test_too_many_requests_at_once_are_told_to_come_back(shared):
    server, _ = shared
    head = f"POST /v1/traces HTTP/1.1\r\nhost: x\r\ncontent-type: {JSON}\r\ncontent-length: 2\r\n\r\n"
    with ExitStack() as stack:
        for _ in range(MAX_WAITING_REQUESTS):
            address = ("127.0.0.1", urlsplit(server.endpoint).port)
            stack.enter_context(socket.create_connection(address)).sendall(head.encode())
        server.get("runs")
        answer = server.post(b"{}", JSON)
        assert (answer.status_code, answer.headers["retry-after"]) == (429, "1")
    server.get("runs")
    assert server.post(b"{}", JSON).status_code == 200


@st.composite
def damaged(draw, whole):
    body = bytearray(whole)
    for at, byte in draw(st.lists(st.tuples(st.integers(0, len(body) - 1), st.integers(0, 255)), max_size=4)):
        body[at] = byte
    return bytes(body[: draw(st.none() | st.integers(0, len(body)))])


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["values", "key"]), inner),
    max_leaves=4,
)


@st.composite
def reshaped(draw, whole):
    node = document = json.loads(whole)
    while True:
        key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and draw(st.integers(0, 7))):
            node[key] = draw(JSON_VALUES)
            return json.dumps(document).encode()
        node = node[key]


def test_any_body_is_stored_or_refused_and_the_panel_reads_on(shared):
    server, _ = shared
    request = runs_request([10**9], service__name="random")
    for span in request.resource_spans[0].scope_spans[0].spans:
        span.start_time_unix_nano, span.end_time_unix_nano = 17 * 10**17, 17 * 10**17 + 10**9
    span.events.add(name="exception", time_unix_nano=5).attributes.add(key="x").value.bytes_value = b"x"
    span.links.add(trace_id=bytes(15) + b"1", span_id=bytes(7) + b"1", trace_state="a=b")
    encoded, text = request.SerializeToString(), as_json(request)
    bodies = st.one_of(
        st.tuples(st.binary(max_size=64), st.sampled_from([JSON, PROTOBUF]), st.just("identity")),
        st.tuples(damaged(encoded), st.just(PROTOBUF), st.just("identity")),
        st.tuples(damaged(text) | reshaped(text), st.just(JSON), st.just("identity")),
        st.tuples(damaged(gzip.compress(encoded, mtime=0)), st.just(PROTOBUF), st.just("gzip")),
        st.tuples(damaged(zlib.compress(text)), st.just(JSON), st.just("deflate")),
    )
    seen, old = set(), (10**9).to_bytes(16, "big")

    @settings(max_examples=400)
    @given(bodies)
    def send(case):
        body, media_type, encoding = case
        # A new trace each time, or all would be passed over as known.
        new = (10**9 + next(traces)).to_bytes(16, "big")
        body = body.replace(old, new).replace(old.hex().encode(), new.hex().encode())
        seen.add(status := server.post(body, media_type, content_encoding=encoding).status_code)
        assert status in (200, 400)

    send()
    assert seen == {200, 400}
    assert server.get("runs", service="random")["total"]
    assert server.get("stats", by="day")["rows"]
    assert server.get("panel", to=17 * 10**11 + 2000)["window"]


STOCK_SENDER = """
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("stock")
    call = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 7, "gen_ai.prompt": "CANARY"}
    with tracer.start_as_current_span("run", attributes={"gen_ai.operation.name": "invoke_agent"}):
        tracer.start_span("chat", attributes=call).end()
"""
PRISM_SENDER = """
    import opentelemetry_prism as prism

    with prism.agent("own"), prism.model_call("gpt-4.1", provider="openai") as call:
        call.set_usage(input_tokens=11, output_tokens=3)
"""


def test_the_recipe_for_another_address_and_a_token_that_only_writes(tmp_path, journal_dir):
    page = (Path(__file__).parents[2] / "docs" / "receiver.md").read_text()
    recipe = dict(re.findall(r'^export (OTEL_\w+)="?([^"\s]+)', page, re.MULTILINE))
    assert recipe["OTEL_PRISM_ALLOW_INSECURE_HTTP"] == "true"
    recipe["OTEL_EXPORTER_OTLP_HEADERS"] = recipe["OTEL_EXPORTER_OTLP_HEADERS"].replace("$TOKEN", "s3cret")
    with receiving(
        OTEL_PRISM_RECEIVE_TOKEN="s3cret", OTEL_PRISM_TRAJECTORY_LOG_PATH=tmp_path / "t"
    ) as server:
        recipe |= {"OTEL_EXPORTER_OTLP_ENDPOINT": server.endpoint, "OTEL_PRISM_DIR": tmp_path / "theirs"}
        run_app(STOCK_SENDER, instrument=False, **recipe)
        assert run_app(PRISM_SENDER, **recipe).stderr == ""
        for header in ({}, {"authorization": "Bearer s3cre"}, {"authorization": "Bearer sécret"}):
            assert server.post(runs_request([1]), **header).status_code == 401
        bearer = {"authorization": "Bearer s3cret"}
        assert requests.get(f"{server.panel}/api/trajectories", headers=bearer).status_code == 401
        listing = server.get("runs")
    assert (listing["total"], listing["sum"]["usage"]["input_tokens"]) == (2, 18)
    assert b"CANARY" not in all_bytes(journal_dir)


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        ("--receive --receive-host 0.0.0.0", {}, "needs OTEL_PRISM_RECEIVE_TOKEN"),
        ("--receive --token same", {"OTEL_PRISM_RECEIVE_TOKEN": "same"}, "must differ"),
        ("--receive", {"OTEL_PRISM_DIR": "off"}, "needs a journal"),
        ("--receive-port 1", {}, "needs --receive"),
    ],
)
def test_wrong_calls(arguments, variables, cause):
    assert cause in otel_prism("ui", "--port", "0", *arguments.split(), status=2, **variables).stderr


def test_nothing_loops_counts_twice_or_is_forwarded(journal_dir, receiver):
    with receiving(OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url) as server:
        run_app(PRISM_SENDER, OTEL_EXPORTER_OTLP_ENDPOINT=server.endpoint)
        server.post(runs_request([1]))
        assert server.get("runs")["sum"]["usage"]["input_tokens"] == 111
    assert list(records(journal_dir).values()) == [1] * 5
    otel_prism("flush", "--redirect", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert not receiver.spans
    status = otel_prism_json("status")
    assert (status["pending"], status["local"]) == (0, 0)


def test_a_journal_that_cannot_be_written_gives_503_and_a_deleted_one_is_made_again(journal_dir):
    request = runs_request([1])
    with receiving() as server:
        assert server.post(request).status_code == 200
        shutil.rmtree(journal_dir)
        journal_dir.write_text("in the way")
        answer = server.post(request)
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "2")
        journal_dir.unlink()
        assert server.post(request).status_code == 200
    assert len(records(journal_dir)) == 3


def test_kill_loses_nothing_that_was_acknowledged_and_retries_add_nothing(journal_dir):
    sent, acknowledged = [], []

    def send(server):
        with suppress(requests.RequestException):
            while True:
                sent.append(request := runs_request(itertools.islice(traces, 50)))
                if server.post(request).status_code == 200:
                    acknowledged.append(request)

    for _ in range(2):
        with receiving() as server:
            senders, enough = (
                [threading.Thread(target=send, args=[server]) for _ in range(3)],
                len(acknowledged) + 8,
            )
            for sender in senders:
                sender.start()
            while len(acknowledged) < enough:
                time.sleep(0.001)
        for sender in senders:
            sender.join()
        stored = {key[20:] for key in records(journal_dir)}
        assert stored >= {
            x.span_id for each in acknowledged for x in each.resource_spans[0].scope_spans[0].spans
        }
    with receiving() as server:
        assert {server.post(request).status_code for request in sent} == {200}
    assert list(records(journal_dir).values()) == [1] * (150 * len(sent))


def test_at_the_cap_received_spans_and_delivered_ones_go_by_age(journal_dir, receiver):
    limit = {"OTEL_PRISM_JOURNAL_MAX_BYTES": 1 << 20}
    busy = "import opentelemetry_prism as prism\nfor _ in range(300):\n    with prism.agent('own'): pass"
    with receiving(**limit) as server:
        server.post(runs_request(range(1, 2000)))
        run_app(busy, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, **limit)
        server.post(runs_request(range(2000, 2300), service__name="newest"))
        assert (
            server.get("runs", agent="own")["total"] == server.get("runs", service="newest")["total"] == 300
        )
    assert otel_prism_json("status")["dropped"]["journal_full"] > 0
