"""Reading the body and headers of an OTLP reply."""

import json
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from opentelemetry_prism.backports import UTC
from opentelemetry_prism.export.retry_policy import ACCEPTED, CHECK_ENDPOINT, Answer, Verdict, partial_success

# Some receivers acknowledge with a word. Any other word, such as "Unauthorized", must not move the cursor.
_ACKNOWLEDGEMENTS = (b"", b"ok", b"accepted", b"success", b"null", b"true", b"[]")
_NOT_OTLP = Answer(
    Verdict.HOLD, f"the answer is not OTLP, and may be a login page (HTTP 200). {CHECK_ENDPOINT}"
)


def read_success(body: bytes, content_type: str) -> Answer:
    """A 2xx answer. Partial success has the same protobuf layout for all three signals."""
    if body.strip().strip(b'"').lower() in _ACKNOWLEDGEMENTS:
        return ACCEPTED
    # The body decides, since receivers and proxies often give the wrong content type.
    with suppress(ValueError, RecursionError):
        return _read_json(json.loads(body))
    # Much short text is valid protobuf, made of unknown fields. A real answer opens with field 1.
    if body.startswith(b"\n") or "protobuf" in content_type.lower():
        with suppress(DecodeError):
            reply = ExportTraceServiceResponse.FromString(body)
            return partial_success(reply.partial_success.rejected_spans, reply.partial_success.error_message)
    return _NOT_OTLP


def read_retry_after(header: str | None, now: float) -> float:
    """Seconds to wait, from a number of seconds or an HTTP date."""
    try:
        if header and header.strip().replace(".", "", 1).isdecimal():
            return float(header)
        date = parsedate_to_datetime(header or "")
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    except (ValueError, OverflowError):
        return 0


def _read_json(document: Any) -> Answer:
    if not isinstance(document, dict) or document.get("error"):
        return _NOT_OTLP
    partial = document.get("partialSuccess") or document.get("partial_success")
    if not isinstance(partial, dict):
        return ACCEPTED
    counts = [str(count) for key, count in partial.items() if key.startswith("rejected")]
    message = partial.get("errorMessage") or partial.get("error_message") or ""
    return partial_success(sum(int(count) for count in counts if count.isdecimal()), str(message))
