"""The way to a destination, opened on first use so that start-up imports no HTTP or protobuf library."""

import os
import time
from contextlib import nullcontext

from opentelemetry_prism.export.endpoint import Endpoint, Protocol
from opentelemetry_prism.export.retry_policy import NO_DESCRIPTOR, Answer, Verdict
from opentelemetry_prism.export.transports.interface import Connection, SetupError
from opentelemetry_prism.forks import fork_waits, importing
from opentelemetry_prism.late_imports import lacks_descriptor, require_descriptors

_MAX_TIMEOUT_FACTOR = 8
# Short of descriptors, gRPC aborts the process.
_DESCRIPTORS_FOR_HTTP, _DESCRIPTORS_FOR_GRPC = 2, 16


class OtlpTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._connection: Connection | None = None
        self._pid = os.getpid()
        self._timeout_factor = 1

    def send(self, body: bytes, items: int) -> Answer:
        # A forked child must not share its parent's socket.
        if self._connection is None or self._pid != os.getpid():
            try:
                self._connection, self._pid = _connect(self._endpoint), os.getpid()
            except SetupError as error:
                return Answer(Verdict.HOLD, str(error))
            except (OSError, ImportError) as error:
                if lacks_descriptor(error):
                    return NO_DESCRIPTOR
                raise
        timeout, started = self._endpoint.timeout, time.monotonic()
        with fork_waits() if self._endpoint.url.lower().startswith("https") else nullcontext():
            answer = self._connection.post(body, timeout and timeout * self._timeout_factor)
        # A backend that stores and then answers too late would be sent the same spans for ever.
        if answer.timed_out:
            self._timeout_factor = min(_MAX_TIMEOUT_FACTOR, self._timeout_factor * 2)
        elif timeout and time.monotonic() - started < timeout / 2:
            self._timeout_factor = 1
        return answer

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection and self._pid == os.getpid():
            connection.close()


def _connect(endpoint: Endpoint) -> Connection:
    with importing():
        require_descriptors(
            _DESCRIPTORS_FOR_GRPC if endpoint.protocol is Protocol.GRPC else _DESCRIPTORS_FOR_HTTP
        )
        if endpoint.protocol is not Protocol.GRPC:
            from opentelemetry_prism.export.transports.http import HttpConnection

            return HttpConnection(endpoint)
        try:
            from opentelemetry_prism.export.transports.grpc import GrpcConnection
        except ImportError as error:
            raise SetupError(
                "the protocol is grpc, which needs the grpc extra: pip install 'opentelemetry-prism[grpc]'"
            ) from error
        return GrpcConnection(endpoint)
