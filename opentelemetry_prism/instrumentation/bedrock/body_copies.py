"""Stand-ins below an `invoke_model` body, which copy what the app reads. They read nothing themselves."""

import json
from collections.abc import Callable
from typing import Any

import wrapt

from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.clients.attempts import Attempt
from opentelemetry_prism.instrumentation.clients.reader import fields

# A longer body holds images or many vectors. It is not copied, and its headers alone are read.
MAX_BODY_BYTES = 4 * 2**20

_READING = Guard("Reading a Bedrock response")


class Copy:
    """The bytes of an `invoke_model` body that the app has read so far."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self._pieces: list[bytes] = []
        self._size = 0
        self._length = attempt.reader.headers.get("content-length")

    def add(self, piece: bytes, *, is_last: bool) -> None:
        if self.attempt.is_open:
            self._size += len(piece)
            self._pieces.append(piece)
            if is_last or self._size > MAX_BODY_BYTES or str(self._size) == self._length:
                self.finish()

    def finish(self) -> None:
        """The model was done when the headers came, however late the app reads the body."""
        pieces, self._pieces = self._pieces, []
        if pieces and self._size <= MAX_BODY_BYTES:
            _read_body(self.attempt, pieces)
        self.attempt.end(None, self.attempt._last_seen)


@guarded("Reading a Bedrock response")
def _read_body(attempt: Attempt, pieces: list[bytes]) -> None:
    try:
        body = json.loads(b"".join(pieces))
    except ValueError:
        return  # Not JSON, or not read to its end. The headers still have the counts.
    attempt.reader.read_body(fields(body))


def _is_last(piece: bytes, size: int | None) -> bool:
    return size is None or size < 0 or (size > 0 and not piece)


class Bytes(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """urllib3's response, below the `StreamingBody` that the app has."""

    def __init__(self, raw: Any, copy: Copy) -> None:
        super().__init__(raw)
        self._self_copy = copy

    def read(self, amt: int | None = None, *args: Any, **kwargs: Any) -> Any:
        piece = self._self_call(self.__wrapped__.read, amt, *args, **kwargs)
        self._self_copy.add(piece, is_last=_is_last(piece, amt))
        return piece

    def readinto(self, buffer: Any) -> Any:
        size = self._self_call(self.__wrapped__.readinto, buffer)
        with _READING, memoryview(buffer) as view:
            piece = (view.cast("B") if view.ndim != 1 or view.itemsize != 1 else view)[:size].tobytes()
            self._self_copy.add(piece, is_last=_is_last(piece, view.nbytes))
        return size

    def readlines(self, *args: Any) -> Any:
        lines = self._self_call(self.__wrapped__.readlines, *args)
        self._self_copy.add(b"".join(lines), is_last=not args)
        return lines

    def close(self) -> Any:
        self._self_copy.finish()
        return self.__wrapped__.close()

    def __iter__(self) -> Any:
        return iter(self.__wrapped__)

    def _self_call(self, read: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return read(*args, **kwargs)
        except BaseException as error:
            self._self_copy.attempt.end(error)
            raise


class AsyncBytes(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """aiohttp's reader, which every way of reading aiobotocore's body comes to."""

    def __init__(self, reader: Any, copy: Copy) -> None:
        super().__init__(reader)
        self._self_copy = copy

    async def read(self, n: int = -1) -> Any:
        try:
            piece = await self.__wrapped__.read(n)
        except BaseException as error:
            self._self_copy.attempt.end(error)
            raise
        self._self_copy.add(piece, is_last=_is_last(piece, n))
        return piece

    def __aiter__(self) -> Any:
        return aiter(self.__wrapped__)
