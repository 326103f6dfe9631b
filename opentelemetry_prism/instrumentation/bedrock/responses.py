"""Follows an attempt from its response to its end. A stream or a body is seen only as the app reads it."""

import os
import time
import weakref
from collections.abc import Callable
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation import unfinished
from opentelemetry_prism.instrumentation.bedrock.body_copies import AsyncBytes, Bytes, Copy
from opentelemetry_prism.instrumentation.bedrock.event_streams import AsyncStream, Stream
from opentelemetry_prism.instrumentation.clients.attempts import Attempt
from opentelemetry_prism.instrumentation.clients.reader import Json, fields
from opentelemetry_prism.privacy import failed_errors
from opentelemetry_prism.tracing.values import text

_READING = Guard("Reading a Bedrock response")


def receive(attempt: Attempt, outcome: Any, operation: Any) -> None:
    """`outcome` is botocore's pair: the response with its parsed form, or else the exception."""
    error: BaseException | str | None = None
    try:
        with _READING:
            response, error = outcome
            if response is not None:
                http, parsed = response
                error = _read_head(attempt, http.status_code, parsed, operation.name)
                if error is None and _follow(attempt, http, parsed, operation.name):
                    return
    except BaseException as interrupt:
        attempt.end(interrupt)
        raise
    attempt.end(error)


def _read_head(attempt: Attempt, status: int, parsed: Json, operation: str) -> str | None:
    """Returns the error's type, if there is one."""
    metadata = fields(parsed.get("ResponseMetadata"))
    attempt.reader.headers = dict(fields(metadata.get("HTTPHeaders")))
    attempt.set_attributes({c.HTTP_STATUS: status, c.REQUEST_ID: text(metadata.get("RequestId"))})
    if status < 300:
        return None
    # The library raises later, with a message that starts in this way.
    failure = fields(parsed.get("Error"))
    opening = f"An error occurred ({failure.get('Code')}) when calling the {operation} operation"
    for message in (
        f"{opening}: {failure.get('Message')}",
        f"{opening} (reached max",
        failure.get("Message"),
    ):
        failed_errors.add_text(message)
    return str(status)


def _follow(attempt: Attempt, http: Any, parsed: dict[str, Any], operation: str) -> bool:
    """Returns whether the attempt stays open for the app's reading."""
    if operation == "Converse":
        attempt.reader.read_body(parsed)
        return False
    attempt._last_seen = time.time_ns()
    watched: object
    if attempt.streams:
        key = "stream" if "stream" in parsed else "body"
        watched = (AsyncStream if hasattr(parsed[key], "__aiter__") else Stream)(parsed[key], attempt)
        _when_dropped(watched, attempt, attempt.cancel)
        parsed[key] = watched
        return True
    copy, body = Copy(attempt), parsed["body"]
    if not hasattr(body, "__aiter__"):
        watched = body._raw_stream = Bytes(body._raw_stream, copy)
    elif hasattr(http.raw, "aread"):  # aiobotocore's experimental httpx backend
        return False
    else:
        watched = http.raw.content = AsyncBytes(http.raw.content, copy)
    _when_dropped(watched, attempt, copy.finish)
    return True


def _when_dropped(holder: object, attempt: Attempt, finish: Callable[[], None]) -> None:
    """A forked child has a copy of the holder, but the span is its parent's to end."""
    process = os.getpid()
    weakref.finalize(holder, lambda: finish() if os.getpid() == process else None).atexit = False
    unfinished.cancel_at_exit(attempt)
