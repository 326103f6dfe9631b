"""Stand-ins for an event stream, which show its attempt each event and how the reading ended."""

import time
from typing import Any

import wrapt
from botocore.exceptions import EventStreamError

from opentelemetry_prism.backports import Self
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.clients.attempts import Attempt
from opentelemetry_prism.tracing.values import identifier


class _Watched(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, stream: Any, attempt: Attempt) -> None:
        super().__init__(stream)
        self._self_attempt = attempt

    def close(self) -> Any:
        self._self_attempt.cancel(time.time_ns())
        return self.__wrapped__.close()


class Stream(_Watched):
    def __iter__(self) -> "_Events":
        return _Events(iter(self.__wrapped__), self)


class AsyncStream(_Watched):
    def __aiter__(self) -> "_AsyncEvents":
        return _AsyncEvents(aiter(self.__wrapped__), self)


class _Pass(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """One loop over a stream. It keeps the stream, which is dropped only when nothing can read it."""

    def __init__(self, events: Any, stream: _Watched) -> None:
        super().__init__(events)
        self._self_stream, self._self_attempt = stream, stream._self_attempt

    def _self_ended(self, error: BaseException) -> None:
        if isinstance(error, StopIteration | StopAsyncIteration):
            self._self_attempt.end()
        else:
            self._self_attempt.end(_code(error) or error)


class _Events(_Pass):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            event = next(self.__wrapped__)
        except BaseException as error:
            self._self_ended(error)
            raise
        self._self_attempt.read_event(event)
        return event


class _AsyncEvents(_Pass):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            event = await anext(self.__wrapped__)
        except BaseException as error:
            self._self_ended(error)
            raise
        self._self_attempt.read_event(event)
        return event


@guarded("Reading a Bedrock error")
def _code(error: BaseException) -> str | None:
    return identifier(error.response["Error"].get("Code")) if isinstance(error, EventStreamError) else None
