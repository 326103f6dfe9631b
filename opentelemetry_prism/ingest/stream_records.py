"""Imported streams' records on their way into the trajectory file, each only once."""

import functools
import re
from contextlib import suppress
from pathlib import Path

from opentelemetry_prism.trajectories import format, sink
from opentelemetry_prism.trajectories.lines import lines, open_file

# Inside a string these quotes would be escaped, so a record's content cannot match.
_RUN_ID = re.compile(rb'"run_id": ?"([0-9a-f]{32})"')
_FRAMES = re.compile(rb'"source_frames": ?(\d{1,18})')


class StreamRecords:
    def __init__(self, path: Path) -> None:
        self._path = path

    def has(self, run_id: str, frames: int) -> bool:
        """A longer copy of a stream is news."""
        return self._frames.get(int(run_id, 16), 0) >= frames

    def add(self, run_id: str, frames: int, record: format.Record) -> bool:
        if written := sink.write(record, self._path):
            self._frames[int(run_id, 16)] = frames
        return written

    @functools.cached_property
    def _frames(self) -> dict[int, int]:
        """By run, how many frames its fullest record was made from."""
        frames: dict[int, int] = {}
        with suppress(OSError), open_file(self._path) as file:
            for _, line in lines(file):
                seen = _FRAMES.search(line)
                if seen and (run := _RUN_ID.search(line)) and line.rstrip().endswith(b"}"):
                    frames[int(run[1], 16)] = max(frames.get(int(run[1], 16), 0), int(seen[1]))
        return frames
