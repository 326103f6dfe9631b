"""gRPC's settings and failures, against a real server. A bad setting could abort, so those get a process."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from google.rpc.error_details_pb2 import ErrorInfo, RetryInfo
from google.rpc.status_pb2 import Status

from opentelemetry_prism.export.endpoint import Protocol
from opentelemetry_prism.export.retry_policy import Verdict
from tests.export.test_protocols import no_proxies, post  # noqa: F401
from tests.support.processes import run_app

AUTHORITY = trustme.CA()
SEND_WITH_EACH = """
    import json, os
    from opentelemetry_prism.export.endpoint import Protocol, Signal, resolve
    from opentelemetry_prism.export.transports.otlp import OtlpTransport
    for case in json.loads(os.environ["CASES"]):
        case = {name if name.islower() else f"OTEL_EXPORTER_OTLP_{name}": case[name] for name in case}
        os.environ.update(case)
        transport = OtlpTransport(resolve(Signal.TRACES, protocol=Protocol.GRPC))
        print(transport.send(b"", 1).cause or "accepted", flush=True)
        transport.close()
        for name in case:
            del os.environ[name]
"""


@contextmanager
def serving(export=lambda body, context: b"", *, tls=False):
    handler = grpc.method_handlers_generic_handler(
        "opentelemetry.proto.collector.trace.v1.TraceService",
        {"Export": grpc.unary_unary_rpc_method_handler(export)},
    )
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    if tls:
        own = AUTHORITY.issue_cert("127.0.0.1")
        pair = (own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes())
        credentials = grpc.ssl_server_credentials([pair], AUTHORITY.cert_pem.bytes(), True)
        url = f"https://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
    else:
        url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield url
    finally:
        server.stop(0).wait()


def check(shared, cases):
    variables = json.dumps([shared | case for case, _ in cases])
    causes = run_app(SEND_WITH_EACH, instrument=False, CASES=variables).stdout.splitlines()
    assert [
        (case, cause) for (case, words), cause in zip(cases, causes, strict=True) if words not in cause
    ] == []


def test_any_certificate_setting_works_or_is_named(tmp_path):
    def file(name, content):
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    client, stranger = AUTHORITY.issue_cert("client.invalid"), trustme.CA()
    key, chain = client.private_key_pem.bytes(), client.cert_chain_pems[0].bytes()
    locked = serialization.load_pem_private_key(key, None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"password"),
    )
    both, key_file, chain_file = file("both", key + chain), file("key", key), file("chain", chain)
    empty, cut = file("empty", b""), file("cut", chain[:100] + chain[200:])
    other_key = file("other key", stranger.private_key_pem.bytes())
    cases = [
        ({"CLIENT_CERTIFICATE": both}, "accepted"),
        ({"CLIENT_KEY": both}, "accepted"),
        ({"CLIENT_CERTIFICATE": file("reversed", b"Subject: \xc3\xa9\n" + chain + key)}, "accepted"),
        ({"CLIENT_CERTIFICATE": chain_file, "CLIENT_KEY": key_file}, "accepted"),
        ({}, "TLS failed"),
        ({"CLIENT_KEY": key_file}, "TLS failed"),
        ({"CLIENT_KEY": both, "CERTIFICATE": file("other", stranger.cert_pem.bytes())}, "TLS failed"),
        ({"CLIENT_CERTIFICATE": chain_file}, "CLIENT_KEY"),
        ({"CLIENT_CERTIFICATE": empty, "CLIENT_KEY": key_file}, "CLIENT_KEY"),
        ({"CLIENT_CERTIFICATE": cut, "CLIENT_KEY": key_file}, "CLIENT_KEY"),
        ({"CLIENT_CERTIFICATE": chain_file, "CLIENT_KEY": other_key}, "CLIENT_KEY"),
        ({"CLIENT_CERTIFICATE": file("locked", locked + chain)}, "unencrypted"),
        ({"CERTIFICATE": empty}, "no valid PEM"),
        ({"CERTIFICATE": cut}, "no valid PEM"),
        ({"CERTIFICATE": str(tmp_path / "missing")}, "cannot be read"),
    ]
    with serving(tls=True) as url, serving() as plain:
        cases.append(({"ENDPOINT": plain.replace("http", "https")}, "TLS failed"))
        cases.append(({"ENDPOINT": url.replace("127.0.0.1", "localhost"), "CLIENT_KEY": both}, "TLS failed"))
        check({"ENDPOINT": url, "CERTIFICATE": file("authority", AUTHORITY.cert_pem.bytes())}, cases)


def test_any_other_setting_works_or_is_named(receiver):
    with serving() as url, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}"
        cases = [
            ({"HEADERS": "a-bin=b,te=x,grpc-timeout=x,content-type=x,user-agent=x,empty="}, "accepted"),
            ({"HEADERS": "a!=b"}, "not valid gRPC metadata"),
            ({"HEADERS": "a=%C3%A9"}, "not valid gRPC metadata"),
            ({"TIMEOUT": "1e300"}, "accepted"),
            ({"TIMEOUT": "-1", "COMPRESSION": "zstd"}, "accepted"),
            ({"COMPRESSION": "deflate"}, "accepted"),
            ({"ENDPOINT": "http://a..b%00:1"}, "malformed"),
            ({"ENDPOINT": closed}, "the connection failed"),
            ({"http_proxy": closed}, "the proxy"),
            ({"http_proxy": receiver.url}, "the proxy"),
            ({"http_proxy": "http://"}, "accepted"),
            ({"http_proxy": receiver.url, "no_proxy": "127.0.0.1", "ENDPOINT": closed}, "connection failed"),
        ]
        check({"ENDPOINT": url}, cases)


def status_with(detail):
    status = Status(code=8, message="no")
    status.details.add().Pack(detail)
    return [("grpc-status-details-bin", status.SerializeToString())]


@pytest.mark.parametrize(
    ("trailers", "verdict", "wait"),
    [
        ([], Verdict.REFUSED, 0),
        (status_with(ErrorInfo()), Verdict.REFUSED, 0),
        (status_with(RetryInfo()), Verdict.RETRY, 0),
        (status_with(RetryInfo(retry_delay={"seconds": 7})), Verdict.RETRY, 7),
        ([("google.rpc.retryinfo-bin", b"\n\x02\x08\x07")], Verdict.RETRY, 7),
    ],
)
def test_resource_exhausted_is_retried_only_with_retry_info(trailers, verdict, wait):
    def export(body, context):
        context.set_trailing_metadata(trailers)
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "no")

    with serving(export) as url:
        answer = post(url, protocol=Protocol.GRPC)
    assert (answer.verdict, answer.retry_after) == (verdict, wait)
