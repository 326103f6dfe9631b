"""Stand-ins for two private parts of a stream, which tell its attempt how the reading ended.

They are not generators: an event loop that shuts down would close a wrapper and its inner generator at once.
"""

import sys
import time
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


def _ended(attempt: "Attempt", error: BaseException) -> None:
    attempt.end(None if isinstance(error, StopIteration | StopAsyncIteration) else error)


class WatchedBody(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """A response's byte stream. Every way of closing the response comes here, and no byte passes through."""

    def __init__(self, body: Any, request: object, attempt: "Attempt") -> None:
        super().__init__(body)
        self._self_parts = (request, attempt)

    def __iter__(self) -> Any:
        return iter(self.__wrapped__)

    def __aiter__(self) -> Any:
        return aiter(self.__wrapped__)

    def close(self) -> Any:
        self._self_closing()
        return self.__wrapped__.close()

    def aclose(self) -> Any:
        self._self_closing()
        return self.__wrapped__.aclose()

    def _self_closing(self) -> None:
        request, attempt = self._self_parts
        if attempt.is_reading or not attempt.is_open:
            return
        # An app that reads the bytes itself gets its transport error just after this close. Such an error
        # refers to the request, unlike one of the app's own that happens to be in flight.
        error = sys.exc_info()[1]
        if error is not None and any(value is request for value in vars(error).values()):
            attempt.end(error)
        else:
            attempt.cancel(time.time_ns())
