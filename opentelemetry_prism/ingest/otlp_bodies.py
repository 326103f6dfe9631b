"""The body of an OTLP/HTTP request, as its spans."""

import gzip
import io
import json
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from http import HTTPStatus

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import ReadableSpan

from opentelemetry_prism.ingest import otlp, otlp_limits, otlp_protobuf
from opentelemetry_prism.ingest.otlp_limits import MAX_BODY_BYTES, TooManyError
from opentelemetry_prism.ingest.otlp_values import InvalidError

JSON, PROTOBUF = "application/json", "application/x-protobuf"
ENCODINGS = ("identity", "gzip", "deflate")


class RefusedError(Exception):
    """Its text never quotes the request."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise too_large(f"{MAX_BODY_BYTES >> 20} MiB")


def read_body(body: bytes, media_type: str, encoding: str) -> tuple[list[ReadableSpan], Counter[str]]:
    """The valid spans, and how many others there are, by reason."""
    reasons: list[str] = []
    spans = list(_decode(_decompress(body, encoding), media_type, reasons.append))
    return spans, Counter(reasons)


def _decompress(body: bytes, encoding: str) -> bytes:
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif encoding == "deflate":
            body = (stream := zlib.decompressobj()).decompress(body, MAX_BODY_BYTES + 1)
            if not stream.eof and len(body) <= MAX_BODY_BYTES:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise _bad(f"is not whole {encoding} data") from None
    check_size(len(body))
    return body


def _decode(body: bytes, media_type: str, reject: Callable[[str], None]) -> Iterator[ReadableSpan]:
    try:
        if media_type == JSON:
            yield from otlp.read_request(_parse_json(body), reject)
        else:
            yield from otlp_protobuf.read_request(_parse_protobuf(body), reject)
    except TooManyError as error:
        raise too_large(str(error)) from None
    except InvalidError as error:
        raise _bad(str(error)) from None
    except (DecodeError, ValueError, RecursionError):
        raise _bad(f"is not valid {media_type}, or is nested too deeply") from None


def _parse_json(body: bytes) -> object:
    text = body.decode(json.detect_encoding(body), "surrogatepass")
    otlp_limits.check_json(text)
    document = json.loads(text or "{}")
    otlp_limits.check_document(document)
    return document


def _parse_protobuf(body: bytes) -> ExportTraceServiceRequest:
    otlp_limits.check_protobuf(body)
    request = ExportTraceServiceRequest.FromString(body)
    otlp_limits.check_request(request)
    return request


def _bad(fault: str) -> RefusedError:
    return RefusedError(HTTPStatus.BAD_REQUEST, f"The body {fault}.")


def too_large(limit: str) -> RefusedError:
    return RefusedError(HTTPStatus(413), f"The body holds more than {limit}. Send smaller batches.")
