"""Reads a stream's events from its bytes as they pass, for a library that parses them in many places."""

import json
from collections.abc import Iterable
from typing import Any

from opentelemetry_prism.backports import Self
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.clients.attempts import Attempt
from opentelemetry_prism.instrumentation.clients.proxies import WatchedBody

_BOM = b"\xef\xbb\xbf"


class TappedBody(WatchedBody):
    """A byte stream of server-sent events, or of one JSON object a line."""

    # Set before the first read if the bytes are compressed: one of httpx's decoders, for us alone.
    _self_decoder: Any = None

    def _self_watched(self, chunks: Any) -> Any:
        return Lines(chunks, self._self_attempt, self._self_decoder)


class Lines:
    """Passes each chunk on unchanged, sync or async. It is no generator, for the reason in `proxies`."""

    def __init__(self, chunks: Any, attempt: Attempt, decoder: Any = None) -> None:
        self._chunks, self._attempt, self._decoder = chunks, attempt, decoder
        self._line: list[bytes] = []

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        try:
            chunk: bytes = next(self._chunks)
        except BaseException as error:
            self._stop(error)
            raise
        self._read(chunk)
        return chunk

    async def __anext__(self) -> bytes:
        try:
            chunk: bytes = await anext(self._chunks)
        except BaseException as error:
            self._stop(error)
            raise
        self._read(chunk)
        return chunk

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chunks, name)  # httpx2 closes a generator of chunks.

    def _stop(self, error: BaseException) -> None:
        is_complete = isinstance(error, StopIteration | StopAsyncIteration)
        if is_complete:
            self._decoder = None
            self._read(b"\n")
        self._attempt.end(None if is_complete else error)

    @guarded("Reading a model's stream")
    def _read(self, chunk: bytes) -> None:
        if not self._attempt.is_open:
            return
        for piece in self._decoded(chunk).splitlines(keepends=True):
            self._line.append(piece)
            if piece.endswith((b"\n", b"\r")):
                line, self._line = b"".join(self._line), []
                self._read_line(line.removeprefix(_BOM).removeprefix(b"data:").strip())
        # The library may raise for this event, and leave the response open.
        if self._attempt.reader.error_type:
            self._attempt.end()

    def _decoded(self, chunk: bytes) -> bytes:
        if self._decoder is None:
            return chunk
        decoded: bytes | Iterable[bytes] = self._decoder.decode(chunk)
        return decoded if isinstance(decoded, bytes) else b"".join(decoded)

    def _read_line(self, line: bytes) -> None:
        if line.startswith(b"{"):
            try:
                event = json.loads(line)
            except ValueError:
                return  # What follows is between the library and the app.
            self._attempt.read_event(event)
