"""Stand-ins for the private parts of a stream, which tell its attempt how the reading ended.

None is an async generator: a loop that shuts down would close a wrapper and its inner generator at once.
"""

import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import wrapt

from opentelemetry_prism.backports import Self

if TYPE_CHECKING:
    from opentelemetry_prism.instrumentation.clients.attempts import Attempt


class WatchedEvents(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """A stream's generator of events, sync or async. Errors inside a stream surface only here."""

    def __init__(self, events: Any, attempt: "Attempt") -> None:
        super().__init__(events)
        self._self_parts = (events, attempt)

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        events, attempt = self._self_parts
        attempt.is_reading = True
        try:
            return next(events)
        except BaseException as error:
            _ended(attempt, error)
            raise
        finally:
            attempt.is_reading = False

    async def __anext__(self) -> Any:
        events, attempt = self._self_parts
        attempt.is_reading = True
        try:
            return await anext(events)
        except BaseException as error:
            _ended(attempt, error)
            raise
        finally:
            attempt.is_reading = False


def watched_events(events: Generator[Any, None, None], attempt: "Attempt") -> Generator[Any, None, None]:
    """`WatchedEvents` for a plain generator, at a fraction of the cost for each event."""
    try:
        attempt.is_reading = True
        for event in events:
            attempt.is_reading = False
            yield event
            attempt.is_reading = True
        attempt.end()
    except GeneratorExit:
        events.close()
        raise
    except BaseException as error:
        attempt.end(error)
        raise
    finally:
        attempt.is_reading = False


def _ended(attempt: "Attempt", error: BaseException) -> None:
    attempt.end(None if isinstance(error, StopIteration | StopAsyncIteration) else error)


class _WatchedBytes(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """The chunks of a body that the app reads itself. Not every httpx closes a response that fails."""

    def __init__(self, chunks: Any, attempt: "Attempt") -> None:
        super().__init__(chunks)
        self._self_attempt = attempt

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            return next(self.__wrapped__)
        except Exception as error:
            self._self_stopped(error)
            raise

    async def __anext__(self) -> Any:
        try:
            return await anext(self.__wrapped__)
        except Exception as error:
            self._self_stopped(error)
            raise

    def _self_stopped(self, error: Exception) -> None:
        attempt = self._self_attempt
        if not attempt.is_reading and not isinstance(error, StopIteration | StopAsyncIteration):
            attempt.end(error)


class WatchedBody(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """A response's byte stream. Every way of closing the response comes here.

    While the library reads it, no byte passes through.
    """

    def __init__(self, body: Any, attempt: "Attempt") -> None:
        super().__init__(body)
        self._self_attempt = attempt

    def __iter__(self) -> Any:
        return self._self_watched(iter(self.__wrapped__))

    def __aiter__(self) -> Any:
        return self._self_watched(aiter(self.__wrapped__))

    def close(self) -> Any:
        self._self_closing()
        return self.__wrapped__.close()

    def aclose(self) -> Any:
        self._self_closing()
        return self.__wrapped__.aclose()

    def _self_watched(self, chunks: Any) -> Any:
        return chunks if self._self_attempt.is_reading else _WatchedBytes(chunks, self._self_attempt)

    def _self_closing(self) -> None:
        attempt = self._self_attempt
        if attempt.is_open and not attempt.is_reading:
            attempt.cancel(time.time_ns())
