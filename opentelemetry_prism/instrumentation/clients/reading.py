"""The hooks that follow a response after its send. They have the same names in both libraries."""

import contextlib
import inspect
import time
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any

from opentelemetry_prism.instrumentation.clients.attempts import Attempt, awaiting
from opentelemetry_prism.instrumentation.clients.proxies import WatchedEvents, watched_events
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import (
    Arguments,
    DirectPatch,
    Keywords,
    Patch,
    Step,
    around,
    for_content,
    only_while,
)
from opentelemetry_prism.tracing.retries import Retries


def features(library: str) -> tuple[Feature, ...]:
    """Without any of these, a call still ends when its response is closed."""
    streaming = f"{library}._streaming"
    return (
        retrying(f"{library}._base_client", "SyncAPIClient.request", "AsyncAPIClient.request"),
        Feature(
            "the tokens and replies of streams",
            [DirectPatch(f"{library}._base_client", "BaseClient._process_response_data", _reading_events)],
        ),
        Feature(
            "errors inside streams",
            [Patch(streaming, f"{stream}.__stream__", _watch_events) for stream in ("Stream", "AsyncStream")],
        ),
        Feature(None, around(streaming, "Stream.close", "AsyncStream.close", _close)),
        Feature(
            "the tokens and replies of with_streaming_response",
            only_while(
                awaiting,
                *around(f"{library}._response", "APIResponse.read", "AsyncAPIResponse.read", _read_body),
            ),
        ),
    )


def retrying(module: str, sync_name: str, async_name: str) -> Feature:
    """For the method that holds a library's loop of attempts. Without it, each has a trajectory record."""
    return Feature(None, for_content(*around(module, sync_name, async_name, lambda *_: Retries())))


def _reading_events(process: Callable[..., Any], armed: list[bool]) -> Callable[..., Any]:
    """Passing the arguments on by name is quicker, so a method with other parameters counts as missing."""
    if list(inspect.signature(process).parameters) != ["self", "data", "cast_to", "response"]:
        raise AttributeError(process.__name__)

    def read_event(self: object, *, data: object, cast_to: object, response: object) -> Any:
        attempt = awaiting.get(id(response))
        if attempt is not None and armed:
            attempt.read_event(data)
        return process(self, data=data, cast_to=cast_to, response=response)

    return read_event


def _watch_events(wrapped: Callable[..., Any], stream: Any, args: Arguments, kwargs: Keywords) -> Any:
    events = wrapped(*args, **kwargs)
    attempt = awaiting.get(id(getattr(stream, "response", None)))
    if attempt is None:
        return events
    return (watched_events if type(events) is GeneratorType else WatchedEvents)(events, attempt)


def _close(stream: Any, args: Arguments, kwargs: Keywords) -> None:
    """This is deliberate even in the middle of a read, which another thread or task may be waiting in."""
    if attempt := awaiting.get(id(stream.response)):
        attempt.cancel(time.time_ns())


def _read_body(response: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    attempt = awaiting.get(id(response.http_response))
    return attempt and _reading(attempt)


@contextlib.contextmanager
def _reading(attempt: Attempt) -> Iterator[Callable[[bytes], object]]:
    attempt.is_reading = True
    try:
        yield attempt.finish_with
    except BaseException as error:
        attempt.end(error)
        raise
