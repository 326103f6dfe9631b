"""OTLP over gRPC. The request is already protobuf, so it goes as plain bytes."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from opentelemetry_prism.export import retry_policy
from opentelemetry_prism.export.endpoint import Endpoint, Signal
from opentelemetry_prism.export.responses import read_success
from opentelemetry_prism.export.retry_policy import Answer, Verdict
from opentelemetry_prism.export.transports import grpc_settings
from opentelemetry_prism.export.transports.credentials import from_provider
from opentelemetry_prism.export.transports.interface import SetupError
from opentelemetry_prism.version import __version__

_METHODS = {
    Signal.TRACES: "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    Signal.METRICS: "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
    Signal.LOGS: "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
}
_COMPRESSIONS = {None: None, "gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}
_OPTIONS = (
    ("grpc.primary_user_agent", f"opentelemetry-prism/{__version__}"),
    # We choose when to try again. By default gRPC would wait up to two minutes to reconnect.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)
# The status code alone does not tell a size limit from a rate limit. The server's text does.
_TOO_LARGE = re.compile("larger than max|exceeds maximum size|message length too large")
# Nor does it tell the server's UNAVAILABLE from a failure to reach the server.
_NOT_CONNECTED = re.compile("failed to connect to all addresses|DNS resolution failed|errors resolving")
_TLS = re.compile(r"\b(ssl|tls|tsi)|handshake failed|peer name|hostname verification|ALPN", re.IGNORECASE)
# Under TLS 1.3 a server refuses the client's certificate only after the handshake, by hanging up.
_HUNG_UP = re.compile("socket closed|connection reset|broken pipe|end of tcp stream", re.IGNORECASE)
_BUSY = (Verdict.RETRY, "The backend is busy or down")
_VERDICTS = {
    grpc.StatusCode.RESOURCE_EXHAUSTED: (Verdict.REFUSED, "See the backend's limits and quotas"),
    grpc.StatusCode.INVALID_ARGUMENT: (Verdict.REFUSED, retry_policy.CHECK_REQUIREMENTS),
    grpc.StatusCode.INTERNAL: (Verdict.SERVER_ERROR, "See the backend's log"),
    grpc.StatusCode.UNKNOWN: (Verdict.SERVER_ERROR, "See the backend's log"),
    grpc.StatusCode.UNAUTHENTICATED: (Verdict.HOLD, retry_policy.CHECK_CREDENTIALS),
    grpc.StatusCode.PERMISSION_DENIED: (Verdict.HOLD, retry_policy.CHECK_CREDENTIALS),
    grpc.StatusCode.UNIMPLEMENTED: (Verdict.UNSUPPORTED, retry_policy.CHECK_ENDPOINT),
    grpc.StatusCode.NOT_FOUND: (Verdict.HOLD, retry_policy.CHECK_ENDPOINT),
    grpc.StatusCode.FAILED_PRECONDITION: (Verdict.HOLD, "See the backend's log"),
    grpc.StatusCode.ALREADY_EXISTS: (Verdict.REFUSED, "See the backend's log"),
}


class GrpcConnection:
    def __init__(self, endpoint: Endpoint) -> None:
        if endpoint.would_expose_credentials(list(endpoint.headers)):
            raise SetupError(retry_policy.INSECURE.cause)
        self._metadata = grpc_settings.metadata(endpoint)
        self._secure = urlsplit(endpoint.url).scheme == "https"
        # Credentials for a loopback address must not leave the host by way of $http_proxy.
        exposed = not self._secure and endpoint.has_credentials(list(endpoint.headers))
        self._proxy = None if exposed and not endpoint.allow_insecure else grpc_settings.proxy()
        options = (*_OPTIONS, ("grpc.enable_http_proxy", int(self._proxy is not None)))
        target, compression = grpc_settings.target(endpoint), _COMPRESSIONS[endpoint.compression]
        if self._secure:
            self._channel = grpc.secure_channel(target, _credentials(endpoint), options, compression)
        else:
            self._channel = grpc.insecure_channel(target, options, compression)
        self._export: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(
            _METHODS[endpoint.signal]
        )

    def post(self, body: bytes, timeout: float | None) -> Answer:
        try:
            return read_success(self._export(body, timeout, self._metadata), "application/x-protobuf")
        except grpc.RpcError as error:
            details = error.details() or ""
            if error.code() is grpc.StatusCode.UNAVAILABLE and _NOT_CONNECTED.search(details):
                return _from_connection_failure(details, self._proxy, secure=self._secure)
            return _from_error(error)

    def close(self) -> None:
        self._channel.close()


def _credentials(endpoint: Endpoint) -> grpc.ChannelCredentials:
    if endpoint.credential_provider:
        return from_provider(endpoint.credential_provider, grpc.ChannelCredentials)
    return grpc.ssl_channel_credentials(
        grpc_settings.authorities(endpoint), *grpc_settings.key_and_chain(endpoint)
    )


def _from_connection_failure(details: str, proxy: SplitResult | None, *, secure: bool) -> Answer:
    """gRPC's own text is never shown: it can quote an address."""
    if "HTTP proxy" in details:
        return retry_policy.PROXY_FAILED
    if secure and "failed to connect" in details and (_TLS.search(details) or _HUNG_UP.search(details)):
        return retry_policy.TLS_FAILED
    # The text names the address that was tried, which is not the proxy's if $no_proxy applies.
    if proxy and re.search(rf":{proxy.port or 443}\b|for {re.escape(proxy.hostname or '')}\b", details):
        return retry_policy.PROXY_FAILED
    return retry_policy.CONNECTION_FAILED


def _from_error(error: grpc.RpcError) -> Answer:
    code = error.code()
    retry_after = _retry_after(error)
    if _TOO_LARGE.search(error.details() or ""):
        return Answer(Verdict.TOO_LARGE, f"gRPC {code.name}. The request is too large for it")
    will_recover = code is grpc.StatusCode.RESOURCE_EXHAUSTED and retry_after is not None
    verdict, advice = _BUSY if will_recover else _VERDICTS.get(code, _BUSY)
    timed_out = code is grpc.StatusCode.DEADLINE_EXCEEDED
    return Answer(verdict, f"gRPC {code.name}. {advice}", retry_after or 0, timed_out=timed_out)


def _retry_after(error: grpc.RpcError) -> float | None:
    """None if the server sent no RetryInfo."""
    info, found = RetryInfo(), False
    metadata: Any = error.trailing_metadata()
    with suppress(DecodeError):
        for key, value in metadata or ():
            if key == "google.rpc.retryinfo-bin":
                info.ParseFromString(value)
                found = True
            elif key == "grpc-status-details-bin":
                found |= any(detail.Unpack(info) for detail in Status.FromString(value).details)
    seconds: float = info.retry_delay.seconds + info.retry_delay.nanos / 1e9
    return min(max(0, seconds), retry_policy.MAX_RETRY_AFTER) if found else None
