"""Which session files need not be read again. The list is in the journal's folder, and is safe to delete.

It has only hashes and counts. An entry holds while every segment that has the file's spans is there.
"""

import functools
import hashlib
import json
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opentelemetry_prism.ingest.finding import Found, size
from opentelemetry_prism.ingest.session_index import SessionIndex
from opentelemetry_prism.ingest.stream_records import StreamRecords
from opentelemetry_prism.ingest.streams import Imported
from opentelemetry_prism.version import __version__

_FILE = "imported.json"


class Entry(NamedTuple):
    """`segments` has the size that each had, and `records` each run's count of frames."""

    state: str
    spans: int
    left_open: int
    segments: dict[str, int]
    records: dict[str, int]


class Unchanged:
    """`options` are all else that decides what a file gives."""

    def __init__(self, directory: Path, records: StreamRecords | None, options: object) -> None:
        self._directory, self._records = directory, records
        self._options = repr((__version__, records is None, options))
        self._read: list[tuple[str, Entry, set[str]]] = []
        self._size = functools.cache(lambda segment: size(directory / segment))

    def state(self, file: Found) -> str | None:
        """To be taken before the file is read, since it may grow meanwhile. None for what is no file."""
        if not (file.paths and all(map(os.path.isfile, file.paths))):
            return None
        statuses = map(Path.stat, file.paths)
        marks = sorted((each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in statuses)
        return _hash(repr((self._options, marks)))

    def entry(self, file: Found, state: str | None) -> Entry | None:
        entry = self._entries.get(_key(file))
        if entry is None or entry.state != state:
            return None
        records = self._records
        has_records = records is None or all(records.frames(run) >= n for run, n in entry.records.items())
        return entry if has_records else None

    def note(self, file: Found, state: str, imported: Imported, spans: int, left_open: int) -> None:
        self._read.append((_key(file), Entry(state, spans, left_open, {}, imported.records), imported.traces))

    @property
    def has_news(self) -> bool:
        return bool(self._read)

    def save(self, index: SessionIndex) -> None:
        """Once all that was read is in the journal."""
        index.catch_up()
        for key, entry, traces in self._read:
            if (segments := index.segments_of(traces)) is not None:
                self._entries[key] = entry._replace(segments=segments)
        with suppress(OSError):
            descriptor, name = tempfile.mkstemp(dir=self._directory, prefix=_FILE)
            try:
                with os.fdopen(descriptor, "w") as file:
                    json.dump(self._entries, file, separators=(",", ":"))
                Path(name).replace(self._directory / _FILE)
            finally:
                Path(name).unlink(missing_ok=True)

    @functools.cached_property
    def _entries(self) -> dict[str, Entry]:
        with suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads((self._directory / _FILE).read_bytes())
            entries = {key: Entry(*fields) for key, fields in stored.items()}
            return {key: entry for key, entry in entries.items() if self._are_whole(entry.segments.items())}
        return {}

    def _are_whole(self, segments: Iterable[tuple[str, int]]) -> bool:
        return all(self._size(name) >= length for name, length in segments)


def _key(file: Found) -> str:
    return _hash(str(Path(file.name).absolute()))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
