"""Settings, credentials and signals, over real sockets."""

import json
import logging
import os
import ssl
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import trustme
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from opentelemetry_prism.export.best_effort import BestEffortSender
from opentelemetry_prism.export.endpoint import Protocol, Signal, resolve
from opentelemetry_prism.export.retry_policy import INSECURE, Verdict
from opentelemetry_prism.export.transports.otlp import OtlpTransport
from tests.support.pipeline import emit, pipeline
from tests.support.receiver import Receiver, Reply
from tests.support.wiring import install


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def post(url, body=b"", **options):
    transport = OtlpTransport(resolve(Signal.TRACES, base_url=url, **options))
    try:
        return transport.send(body, 1)
    finally:
        transport.close()


def test_json_has_hex_ids_and_goes_with_gzip_and_headers(monkeypatch, receiver):
    options = {
        "PROTOCOL": "http/json",
        "COMPRESSION": "gzip",
        "HEADERS": "a=b%20c",
        "ENDPOINT": receiver.url + "/x/?q=1",
    }
    with pipeline(
        monkeypatch, **{f"OTEL_EXPORTER_OTLP_{key}": value for key, value in options.items()}
    ) as provider:
        span = provider.get_tracer("test").start_span("one")
        span.end()
    (request,) = receiver.requests
    (sent,) = json.loads(request.body)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert (sent["spanId"], sent["kind"]) == (f"{span.context.span_id:016x}", 1)
    assert (request.path, request.headers["a"], request.headers["content-encoding"]) == (
        "/x/v1/traces?q=1",
        "b c",
        "gzip",
    )


@pytest.mark.parametrize(("text", "seconds"), [("10", 10), ("10000", 10), ("499", 499), ("0", None)])
def test_a_timeout_is_read_in_the_unit_that_makes_sense(monkeypatch, receiver, text, seconds):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", text)
    assert resolve(Signal.TRACES, base_url=receiver.url).timeout == seconds


def test_tls_needs_the_authority_and_the_client_certificate(monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("client.invalid")
    files = {
        "CERTIFICATE": authority.cert_pem,
        "CLIENT_KEY": client.private_key_pem,
        "CLIENT_CERTIFICATE": client.cert_chain_pems[0],
    }
    with Receiver(tls=context) as receiver:
        for name, pem in files.items():
            assert post(receiver.url).verdict is Verdict.RETRY
            pem.write_to_path(tmp_path / name)
            monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", str(tmp_path / name))
        assert post(receiver.url).verdict is Verdict.ACCEPTED


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        ("http://u:p@otlp.invalid", {}),
        ("http://otlp.invalid?api_key=1", {}),
        ("http://otlp.invalid", {"X-Token": "1"}),
    ],
)
def test_credentials_cross_plain_http_only_when_allowed(monkeypatch, receiver, url, headers):
    monkeypatch.setenv("http_proxy", receiver.url)
    assert (post(url, headers=headers), receiver.requests) == (INSECURE, [])
    monkeypatch.setenv("OTEL_PRISM_ALLOW_INSECURE_HTTP", "true")
    assert post(url, headers=headers).verdict is Verdict.ACCEPTED
    assert receiver.requests[0].path.startswith("http://otlp.invalid/v1/traces")


def test_a_host_that_parsers_read_differently_is_refused():
    assert resolve(Signal.TRACES, base_url="http://otlp.invalid\\@127.0.0.1") is None


def test_a_credential_provider_signs_requests(monkeypatch, receiver, tmp_path):
    source = "import requests\ndef make():\n s = requests.Session()\n s.headers['signed'] = 'yes'\n return s"
    monkeypatch.syspath_prepend(
        install(tmp_path / "site", "signer", source, {"opentelemetry_otlp_credential_provider": "make"})
    )
    monkeypatch.setenv("OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER", "signer")
    assert post(receiver.url).verdict is Verdict.ACCEPTED
    monkeypatch.setenv("http_proxy", receiver.url)
    assert post("http://otlp.invalid") == INSECURE
    assert [request.headers["signed"] for request in receiver.requests] == ["yes"]


def test_no_credential_is_stored_logged_or_given_to_on_error(
    monkeypatch, receiver, journal_dir, caplog, internal_errors
):
    caplog.set_level(logging.DEBUG)
    echo = json.dumps(
        {"partialSuccess": {"errorMessage": "saw canary-in-header canary-in-query canary-in-url"}}
    )
    replies = iter([Reply(None), Reply(500)])
    receiver.answer = lambda request: next(replies, Reply(body=echo.encode()))
    url = receiver.url.replace("//", "//user:canary-in-url@") + "?key=canary-in-query"
    headers = "authorization=Bearer%20canary-in-header,canary-malformed"
    with pipeline(
        monkeypatch, OTEL_EXPORTER_OTLP_ENDPOINT=url, OTEL_EXPORTER_OTLP_HEADERS=headers
    ) as provider:
        emit(provider, 1)
        assert provider.force_flush()
    files = [path.read_bytes() for path in journal_dir.rglob("*") if path.is_file()]
    assert ("saw" in caplog.text, len(internal_errors)) == (True, 2)
    assert "canary" not in f"{caplog.text}{internal_errors}{files}"
    internal_errors.clear()


@pytest.mark.parametrize("signal", [Signal.METRICS, Signal.LOGS])
def test_a_traces_only_backend_costs_one_notice(receiver, caplog, signal):
    receiver.answer = lambda request: Reply(404)
    sender = BestEffortSender(resolve(signal, base_url=receiver.url, protocol=Protocol.JSON))
    assert [sender.send(b""), sender.send(b""), sender.paused] == [False, False, True]
    sender.close()
    assert (receiver.requests[0].path, receiver.requests[0].body, len(caplog.messages)) == (
        f"/v1/{signal}",
        b"{}",
        1,
    )


def test_a_full_file_holds_its_cursor_and_resumes_when_moved(monkeypatch, tmp_path, caplog, internal_errors):
    path, texts = tmp_path / "out" / "spans.jsonl", []
    with pipeline(
        monkeypatch, OTEL_PRISM_EXPORT_FILE=path, OTEL_PRISM_EXPORT_FILE_MAX_BYTES=8000
    ) as provider:
        names, done = emit(provider, 100), False
        while not done:
            done = provider.force_flush()
            texts.append(path.rename(tmp_path / "moved").read_text())
    lines = [json.loads(line) for text in texts for line in text.splitlines()]
    assert [
        span["name"] for line in lines for span in line["resourceSpans"][0]["scopeSpans"][0]["spans"]
    ] == names
    assert max(map(len, texts)) <= 8000
    assert ["OTEL_PRISM_EXPORT_FILE_MAX_BYTES" in message for message in caplog.messages] == [True]
    internal_errors.clear()


@pytest.fixture
def collector():
    """A gRPC server for traces only, with a small size limit. Gives its URL and the names that it kept."""
    names = []

    def export(body, context):
        if dict(context.invocation_metadata()).get("x-key") != "right":
            context.set_trailing_metadata([("google.rpc.retryinfo-bin", b"\xff")])
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "no")
        if b"poison" in body:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no")
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            names.extend(span.name for scope in resource.scope_spans for span in scope.spans)
        return b""

    service = "opentelemetry.proto.collector.trace.v1.TraceService"
    handler = grpc.method_handlers_generic_handler(
        service, {"Export": grpc.unary_unary_rpc_method_handler(export)}
    )
    server = grpc.server(
        ThreadPoolExecutor(1), [handler], options=[("grpc.max_receive_message_length", 4000)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"http://127.0.0.1:{port}", names
    server.stop(0).wait()


def test_grpc_splits_bisects_and_keeps_credentials_from_a_proxy(
    monkeypatch, collector, receiver, internal_errors
):
    url, kept = collector
    options = {"PROTOCOL": "grpc", "COMPRESSION": "gzip", "HEADERS": "X-Key=right", "ENDPOINT": url}
    variables = {f"OTEL_EXPORTER_OTLP_{key}": value for key, value in options.items()}
    with pipeline(monkeypatch, http_proxy=receiver.url, **variables) as provider:
        emit(provider, 1, "poison")
        names = emit(provider, 200)
    assert sorted(kept) == sorted(names)
    assert "refused" in str(internal_errors.pop())


def test_grpc_faults_are_named(collector, caplog):
    url, _ = collector
    assert "UNAUTHENTICATED" in post(url, protocol=Protocol.GRPC).cause
    assert not BestEffortSender(resolve(Signal.METRICS, base_url=url, protocol=Protocol.GRPC)).send(b"")
    assert "does not take metrics" in caplog.text
