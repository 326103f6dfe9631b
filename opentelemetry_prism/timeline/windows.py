"""`window`: the public way to the index."""

import functools
import threading
import time
from datetime import datetime
from pathlib import Path

from opentelemetry_prism import settings
from opentelemetry_prism.journal.backlog import failing_export
from opentelemetry_prism.journal.ledger import Drop, read_counts
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.timeline.folding import fold
from opentelemetry_prism.timeline.index.board import Board
from opentelemetry_prism.timeline.journal import Journal
from opentelemetry_prism.timeline.shapes import Export, Window

_MIN_WINDOW_MS, DEFAULT_WINDOW_MS, _MAX_WINDOW_MS = 30_000, 900_000, 86_400_000
# Another machine's browser may be a little ahead.
_CLOCK_SLACK_MS = 60_000
_UNREADABLE = (Drop.JOURNAL_FULL, Drop.DAMAGED, Drop.DELETED)

_lock = threading.Lock()
_board = functools.lru_cache(maxsize=2)(Board)


class WindowError(ValueError):
    """The message says what a window may be."""


def window(
    journal: Journal | None = None,
    window_ms: float = DEFAULT_WINDOW_MS,
    to: float | datetime | None = None,
    *,
    stuck_after_ms: float | None = None,
) -> Window:
    """The team's work in the `window_ms` up to `to`, which is Unix milliseconds or a datetime, or else now.

    The default journal is the one that traced programs write. A repeated call reads only what is new.
    """
    config, (start, end) = settings.load(), bounds(window_ms, to)
    stuck_after = config.stuck_after * 1000 if stuck_after_ms is None else stuck_after_ms
    directory = config.directory if journal is None else journal.directory
    counts = read_counts(directory).dropped if directory else {}
    dropped = sum(counts.get(reason, 0) for reason in _UNREADABLE)
    with _lock:
        view = _board(directory).view(start, end)
        return fold(view, start, end, _nanoseconds(stuck_after), export=_export(directory), dropped=dropped)


def bounds(window_ms: float, to: float | datetime | None) -> tuple[int, int]:
    """A window's start and end, in Unix nanoseconds."""
    now = time.time_ns()
    if not _MIN_WINDOW_MS <= window_ms <= _MAX_WINDOW_MS:
        raise WindowError(f"A window is from 30 seconds to 24 hours long, and {window_ms / 1000:g} s is not.")
    if isinstance(to, datetime):
        to = to.timestamp() * 1000
    if to is not None and not _MAX_WINDOW_MS <= to <= now / 10**6 + _CLOCK_SLACK_MS:
        raise WindowError("A window must end after 1970-01-01, and not in the future.")
    end = now if to is None else _nanoseconds(to)
    return end - _nanoseconds(window_ms), end


def _nanoseconds(milliseconds: float) -> int:
    return round(milliseconds * 1000) * 1000


def _export(directory: Path | None) -> Export:
    error = failing_export(directory)
    return {"failing": False} if error is None else {"failing": True, "error": clean_label(error, 200)}
