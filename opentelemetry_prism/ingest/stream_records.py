"""Imported runs' records on their way into the trajectory file, each only once."""

import functools
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opentelemetry_prism.trajectories import draft, format, sink
from opentelemetry_prism.trajectories.lines import lines, open_file

# Inside a string these quotes would be escaped, so a record's content cannot match.
_RUN_ID = re.compile(rb'"run_id": ?"([0-9a-f]{32})"')
_FRAMES = re.compile(rb'"source_frames": ?(\d{1,18})')


class Written(NamedTuple):
    """How many frames a record was made from, and its labels."""

    frames: int
    labels: Mapping[str, object]

    def differs_from(self, labels: Mapping[str, object]) -> bool:
        return any(draft.name(value) != draft.name(self.labels.get(key)) for key, value in labels.items())


class StreamRecords:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._added: dict[str, Written] = {}

    def frames(self, run_id: str) -> int:
        if added := self._added.get(run_id):
            return added.frames
        return self._stored.get(int(run_id, 16), (0, 0))[0]

    def get(self, run_id: str) -> Written | None:
        """The run's fullest record, and of several such the last."""
        if run_id in self._added or not (found := self._stored.get(int(run_id, 16))):
            return self._added.get(run_id)
        record = None
        with suppress(OSError), open_file(self.path) as file:
            file.seek(found[1])
            record = format.decode(file.readline())
        # The file may have been pruned since it was read.
        return Written(found[0], _labels(record) if record and record.get("run_id") == run_id else {})

    def add(self, run_id: str, frames: int, record: format.Record) -> bool:
        if written := sink.write(record, self.path):
            self._added[run_id] = Written(frames, _labels(record))
        return written

    @functools.cached_property
    def _stored(self) -> dict[int, tuple[int, int]]:
        """By run, the frames and the offset of its record."""
        stored: dict[int, tuple[int, int]] = {}
        with suppress(OSError), open_file(self.path) as file:
            for offset, line in lines(file):
                seen = _FRAMES.search(line)
                if seen and (run := _RUN_ID.search(line)) and line.rstrip().endswith(b"}"):
                    key = int(run[1], 16)
                    stored[key] = max(stored.get(key, (0, 0)), (int(seen[1]), offset))
        return stored


def _labels(record: format.Record) -> format.Record:
    return {key: record[key] for key in format.LABELS if key in record}
