"""Where `google-genai` is patched: below its retries and its automatic function calling."""

import contextlib
import re
import time
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from google.genai.errors import APIError

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation import unfinished
from opentelemetry_prism.instrumentation.clients import attempts, other_instrumentors, reading
from opentelemetry_prism.instrumentation.clients.attempts import Attempt
from opentelemetry_prism.instrumentation.clients.proxies import WatchedEvents
from opentelemetry_prism.instrumentation.clients.reader import fields, integer
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.google_genai.readers import EmbeddingsReader, GenerateContentReader
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step, around
from opentelemetry_prism.tracing.tools import ToolCall

_MODULE = "google.genai._api_client"
_CALL = re.compile(r"/([^/]+):(generateContent|streamGenerateContent|embedContent|batchEmbedContents)$")
_PEERS = other_instrumentors.for_library("google_genai")
_READING = Guard("Reading a Gemini response")
_streams: weakref.WeakKeyDictionary[Any, Attempt] = weakref.WeakKeyDictionary()


class _Segments(WatchedEvents):
    def __next__(self) -> Any:
        return _read(self._self_parts[1], super().__next__())

    async def __anext__(self) -> Any:
        return _read(self._self_parts[1], await super().__anext__())


def _read(attempt: Attempt, event: Any) -> Any:
    attempt.read_event(event)
    if attempt.reader.error_type and fields(event).get("error"):
        attempt.end()  # The library raises above this stream, which it then never reads again.
    return event


def _send(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    request = args[0] if args else kwargs["http_request"]
    url = urlsplit(request.url)
    if not (match := _CALL.search(url.path)):
        return None
    model, method = match.groups()
    # A retry sends the same request object again.
    number = request._prism_attempt = getattr(request, "_prism_attempt", 0) + 1
    body = fields(request.data)
    streams = method == "streamGenerateContent"
    sending = attempts.begin(
        GenerateContentReader if streams or method == "generateContent" else EmbeddingsReader,
        {**body, **fields(body.get("generationConfig")), "model": model, "stream": streams},
        provider="gcp.vertex_ai" if client.vertexai else "gcp.gemini",
        url=SimpleNamespace(host=url.hostname, port=url.port, scheme=url.scheme),
        number=number,
        known_peers=_PEERS,
    )
    return sending and _sending(sending.attempt)


@contextlib.contextmanager
def _sending(attempt: Attempt) -> Iterator[Callable[[Any], object]]:
    try:
        with attempt.activate():
            yield partial(_receive, attempt)
    except BaseException as error:
        status = _status(error)
        attempt.set_attributes({c.HTTP_STATUS: status})
        attempt.end(str(status) if status else error)
        raise


@guarded("Reading a Gemini error")
def _status(error: BaseException) -> int | None:
    return integer(error.code) if isinstance(error, APIError) else None


def _receive(attempt: Attempt, response: Any) -> None:
    with _READING:
        if attempt.streams:
            attempt._last_seen = time.time_ns()
            _streams[response] = attempt
            unfinished.cancel_when_dropped(attempt, response)
            return
        attempt.finish_with(response.response_stream[0])
    attempt.end()


def _watch(wrapped: Callable[..., Any], response: Any, args: Arguments, kwargs: Keywords) -> Any:
    events = wrapped(*args, **kwargs)
    with _READING:
        if attempt := _streams.pop(response, None):
            return _Segments(events, attempt)
    return events


def _function(_: Any, args: Arguments, kwargs: Keywords) -> Step:
    arguments, function = args
    return _calling(ToolCall(getattr(function, "__name__", None)), function, arguments)


@contextlib.contextmanager
def _calling(tool: ToolCall, function: object, arguments: object) -> Iterator[Callable[[Any], object]]:
    with tool:
        tool.set_description(getattr(function, "__doc__", None))
        tool.set_arguments(arguments)
        yield tool.set_result


FEATURES = (
    reading.retrying(_MODULE, "BaseApiClient._request", "BaseApiClient._async_request"),
    Feature(
        "model calls",
        around(_MODULE, "BaseApiClient._request_once", "BaseApiClient._async_request_once", _send),
        # Releases from before `retry_options`.
        around(_MODULE, "BaseApiClient._request", "BaseApiClient._async_request", _send),
    ),
    Feature(
        "the token usage of streams",
        [
            Patch(_MODULE, "HttpResponse.segments", _watch),
            Patch(_MODULE, "HttpResponse.async_segments", _watch),
        ],
    ),
    Feature(
        "tool calls",
        around(
            "google.genai._extra_utils",
            "invoke_function_from_dict_args",
            "invoke_function_from_dict_args_async",
            _function,
        ),
    ),
)
