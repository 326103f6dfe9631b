"""A file or a pipe, opened as JSON values of a known format."""

import io
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

from opentelemetry_prism.agent_clis.json_values import Located, Skip, read_values
from opentelemetry_prism.ingest.formats import STREAMS, detect
from opentelemetry_prism.ingest.pipe import Pipe


class Source(NamedTuple):
    format: str | None
    records: Iterator[Located]
    pipe: Pipe | None = None


class _CountedFile(io.FileIO):
    on_read: Callable[[int], object]

    def readinto(self, buffer: Any) -> int:
        self.on_read(size := super().readinto(buffer) or 0)
        return size


@contextmanager
def values_in(name: str | Path, skip: Skip, on_read: Callable[[int], object]) -> Iterator[Iterator[Located]]:
    """`on_read` is given the number of bytes as they are read from a file."""
    with ExitStack() as stack:
        stream = sys.stdin.buffer
        if name != "-":
            file = _CountedFile(name)
            file.on_read = on_read
            stream = stack.enter_context(io.BufferedReader(file))
        yield stack.enter_context(closing(read_values(cast(io.BufferedReader, stream), skip)))


@contextmanager
def from_pipe(format_name: str | None, skip: Skip, *, pass_through: bool) -> Iterator[Source]:
    """Whatever fails inside the block, a stream is passed through to its end."""
    pipe = Pipe(sys.stdin.fileno())
    stream = cast(io.BufferedReader, io.BufferedReader(pipe))
    with closing(read_values(stream, skip)) as records:
        found, rest = (format_name, records) if format_name else detect(records, skip)
        pipe.pass_through(pass_through and (found in STREAMS if found else pipe.held_no_json))
        if found in STREAMS:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda number, frame: pipe.stop_soon())
        try:
            yield Source(found, rest, pipe)
        finally:
            pipe.drain()
