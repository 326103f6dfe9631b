"""Where each run lies in a file that others append to, prune and rotate. Content stays in the file."""

import io
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from pathlib import Path
from typing import IO

from opentelemetry_prism.trajectories import fields, format
from opentelemetry_prism.trajectories.filters import Filter, holds, trace_in_line
from opentelemetry_prism.trajectories.lines import lines, open_file, skim, unreadable
from opentelemetry_prism.trajectories.rows import Row, row_of

_SEAM_BYTES = 4096


class Index:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        self.problem: str | None = None
        self._lock = threading.Lock()
        self._file: IO[bytes] = io.BytesIO()
        self._forget()

    def _forget(self) -> None:
        self.rows: list[Row] = []  # Newest first.
        self.skipped_lines = self._skipped_whole_lines = 0
        self._by_id: dict[tuple[str, str | None], Row] = {}
        self._status: os.stat_result | None = None
        self._read_to = 0
        self._seam = b""
        self._phrase = ""
        self._verdicts: dict[Row, bool] = {}

    @contextmanager
    def current(self) -> Iterator[None]:
        """Catches up with the file. The rest of this class is for use in the block, which holds it open."""
        with self._lock, ExitStack() as stack:
            self.problem = None
            try:
                self._file = stack.enter_context(open_file(self.path))
                self._catch_up()
            except OSError as error:
                self._forget()
                if not isinstance(error, FileNotFoundError):
                    self.problem = unreadable(self.path, error)
            yield

    @property
    def revision(self) -> str | None:
        """It differs once the file has changed."""
        status = self._status
        return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}" if status else None

    def line(self, row: Row) -> bytes:
        self._file.seek(row.offset)
        return self._file.read(row.length)

    def matches(self, wanted: Filter) -> Sequence[Row]:
        rows = wanted.by_fields(self.rows)
        if not (phrase := wanted.phrase):
            return rows
        if phrase != self._phrase:
            # What lacks a phrase lacks a longer one too, so each further letter that is typed costs less.
            longer = self._phrase in phrase
            self._verdicts = {row: False for row, held in self._verdicts.items() if longer and not held}
            self._phrase = phrase
        trace = trace_in_line(phrase)
        for row in sorted((row for row in rows if row not in self._verdicts), key=attrgetter("offset")):
            line = self.line(row)
            made_up = row.run_id.startswith(fields.MADE_UP_ID) and phrase in row.run_id
            self._verdicts[row] = made_up or (trace in line.lower() and _line_holds(line, phrase))
        return [row for row in rows if self._verdicts[row]]

    def _catch_up(self) -> None:
        status, before = os.fstat(self._file.fileno()), self._status
        if before and os.path.samestat(status, before) and self._seam == self._read_seam():
            if (status.st_size, status.st_mtime_ns) == (before.st_size, before.st_mtime_ns):
                return
            if status.st_size <= before.st_size:
                self._forget()
        else:
            self._forget()
        self._status = status
        self._file.seek(self._read_to)
        self.skipped_lines = self._skipped_whole_lines
        for offset, line in lines(self._file):
            self.skipped_lines += not self._add(offset, line) and not line.isspace()
            if not line.endswith(b"\n"):  # Its writer may be at work, so it is read again next time.
                break
            self._read_to, self._skipped_whole_lines = offset + len(line), self.skipped_lines
        self._seam = self._read_seam()
        self.rows = sorted(self._by_id.values(), key=attrgetter("time"))[::-1]

    def _read_seam(self) -> bytes:
        """The last bytes that were read. They differ once the file was emptied and has grown again."""
        start = self._file.seek(max(0, self._read_to - _SEAM_BYTES))
        return self._file.read(self._read_to - start)

    def _add(self, offset: int, line: bytes) -> bool:
        if (skimmed := skim(line)) is None:
            return False
        record, row = skimmed[0], row_of(*skimmed)
        key = fields.run_id(record, line), fields.label(record.get("trace_id"))
        (row.run_id, row.trace_id), row.offset, row.length = key, offset, len(line)
        self._by_id.pop(key, None)
        self._by_id[key] = row
        return True


def _line_holds(line: bytes, phrase: str) -> bool:
    """A common word is often in the prompt or the output, which spares parsing the steps."""
    if (skimmed := skim(line)) and holds(skimmed[0], phrase):
        return True
    return holds(format.decode(line) or {}, phrase)
