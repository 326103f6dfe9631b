"""The OTLP/HTTP receiver, as an ASGI app. It has no route that reads."""

import asyncio
import hmac
import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from opentelemetry_prism.guard import notice
from opentelemetry_prism.ingest.otlp_bodies import (
    ENCODINGS,
    JSON,
    PROTOBUF,
    RefusedError,
    check_size,
    read_body,
)
from opentelemetry_prism.ingest.otlp_limits import MAX_BODY_BYTES
from opentelemetry_prism.ingest.pacing import Pacer
from opentelemetry_prism.ingest.received import Received
from opentelemetry_prism.journal.wire import nested
from opentelemetry_prism.settings import Settings

TRACES_PATH = "/v1/traces"
_DISCARDED_PATHS = ("/v1/metrics", "/v1/logs")
MAX_WAITING_REQUESTS = 64
_MAX_WAITING_BYTES = 2 * MAX_BODY_BYTES
_UPLOAD_SECONDS = 30
_REFUSAL_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "POST"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "2"},
}


class Receiver:
    def __init__(self, config: Settings, directory: Path, token: str | None) -> None:
        self._received, self._pacer, self._token = Received(config, directory), Pacer(directory), token
        # The SDK logs a line for each attribute of a resource or a scope that it leaves out.
        logging.getLogger("opentelemetry.attributes").setLevel(logging.ERROR)
        # One request at a time is decoded, which bounds memory, and leaves the event loop to the panel.
        self._thread = ThreadPoolExecutor(1, "prism-receiver")
        self._thread.submit(self._received.prepare)
        self._bodies: dict[int, bytearray] = {}

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._received.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            self._check_sender(request)
            encoding = _check_form(request, media_type)
            kept = scope["path"] == TRACES_PATH
            response = _accepted(
                await self._take(request, media_type, encoding) if kept else Counter(), media_type
            )
        except RefusedError as refusal:
            response = _refused(refusal, media_type)
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    def _check_sender(self, request: Request) -> None:
        # A browser puts this header on every POST, and a page cannot take it off.
        if "origin" in request.headers:
            raise RefusedError(HTTPStatus.FORBIDDEN, "A web page may not send spans here.")
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self._token.encode())
        ):
            reason = "This needs the header Authorization: Bearer, with OTEL_PRISM_RECEIVE_TOKEN's value."
            raise RefusedError(HTTPStatus.UNAUTHORIZED, reason)

    async def _take(self, request: Request, media_type: str, encoding: str) -> Counter[str]:
        body = self._bodies[id(request)] = bytearray()
        try:
            await asyncio.wait_for(self._read(request, body), _UPLOAD_SECONDS)
            return await asyncio.wrap_future(self._thread.submit(self._store, body, media_type, encoding))
        except asyncio.TimeoutError:
            reason = f"The body did not arrive within {_UPLOAD_SECONDS} s."
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, reason) from None
        finally:
            del self._bodies[id(request)]

    async def _read(self, request: Request, body: bytearray) -> None:
        async for chunk in request.stream():
            body += chunk
            check_size(len(body))
            waiting = self._bodies.values()
            if len(waiting) > MAX_WAITING_REQUESTS or sum(map(len, waiting)) > _MAX_WAITING_BYTES:
                raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, "Spans arrive faster than they are stored.")

    def _store(self, body: bytearray, media_type: str, encoding: str) -> Counter[str]:
        self._pacer.wait()
        spans, rejected = read_body(bytes(body), media_type, encoding)
        try:
            if spans:
                rejected += self._received.store(spans)
        except OSError as error:
            reason = f"The journal cannot be written ({error.strerror})."
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, reason) from error
        self._pacer.count(len(spans))
        return rejected


def _check_form(request: Request, media_type: str) -> str:
    """Returns the body's encoding."""
    if request.scope["path"] not in (TRACES_PATH, *_DISCARDED_PATHS):
        raise RefusedError(HTTPStatus.NOT_FOUND, f"Send traces to {TRACES_PATH}, over OTLP/HTTP.")
    if request.method != "POST":
        raise RefusedError(HTTPStatus.METHOD_NOT_ALLOWED, "The receiver only takes POST.")
    encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
    if media_type not in (JSON, PROTOBUF) or encoding not in ENCODINGS:
        reason = f"Send {PROTOBUF} or {JSON}, as it is or with gzip or deflate."
        raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
    check_size(int(request.headers.get("content-length", 0)))
    return encoding


def _accepted(rejected: Counter[str], media_type: str) -> Response:
    if not rejected:
        return JSONResponse({}) if media_type == JSON else Response(b"", media_type=PROTOBUF)
    message = " ".join(f"A span {reason}." for reason in rejected)
    notice(f"The receiver rejected some spans. {message}")
    if media_type == JSON:
        return JSONResponse(
            {"partialSuccess": {"rejectedSpans": str(rejected.total()), "errorMessage": message}}
        )
    answer = ExportTraceServiceResponse()
    answer.partial_success.rejected_spans = rejected.total()
    answer.partial_success.error_message = message
    return Response(answer.SerializeToString(), media_type=PROTOBUF)


def _refused(refusal: RefusedError, media_type: str) -> Response:
    """The body is a `google.rpc.Status`, of which a sender reads only the message."""
    status, headers = refusal.status, _REFUSAL_HEADERS.get(refusal.status)
    notice(f"The receiver refused a request with {status.value}. {refusal}")
    if media_type == PROTOBUF:
        return Response(nested(2, str(refusal).encode()), status, headers, PROTOBUF)
    return JSONResponse({"message": str(refusal)}, status, headers)
