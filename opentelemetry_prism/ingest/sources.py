"""A file or a pipe, opened as JSON values of a known format."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple, cast

from opentelemetry_prism.agent_clis.json_values import Located, Skip, read_values
from opentelemetry_prism.ingest.formats import STREAMS, detect
from opentelemetry_prism.ingest.pipe import Pipe


class Source(NamedTuple):
    format: str | None
    records: Iterator[Located]
    pipe: Pipe | None = None


@contextmanager
def from_file(name: str, format_name: str | None, skip: Skip) -> Iterator[Source]:
    with ExitStack() as stack:
        stream = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
        records = stack.enter_context(closing(read_values(cast(io.BufferedReader, stream), skip)))
        yield Source(format_name, records) if format_name else Source(*detect(records, skip))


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
