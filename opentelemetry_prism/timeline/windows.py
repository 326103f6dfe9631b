"""`window`: the team's work over a stretch of time."""

import functools
import sqlite3
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from opentelemetry_prism import settings
from opentelemetry_prism.journal.backlog import failing_export
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.store.catching_up import Needs, catch_up
from opentelemetry_prism.store.database import ask, reading
from opentelemetry_prism.timeline.cuts import REQUEST_HORIZON_NS, View
from opentelemetry_prism.timeline.drawing import Drawings
from opentelemetry_prism.timeline.folding import Folding
from opentelemetry_prism.timeline.journal import Journal, unreadable_spans
from opentelemetry_prism.timeline.shapes import Export, Window
from opentelemetry_prism.timeline.slices import Slices

_MIN_WINDOW_MS, DEFAULT_WINDOW_MS, _MAX_WINDOW_MS = 30_000, 900_000, 86_400_000
# Another machine's browser may be a little ahead.
_CLOCK_SLACK_MS = 60_000

_lock = threading.Lock()


@functools.lru_cache(maxsize=2)
def _kept(directory: Path | None) -> tuple[Slices, Drawings]:
    return Slices(), Drawings()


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
    facts: dict[str, Any] = {
        "export": _export(directory),
        "dropped": unreadable_spans(directory),
        "in_memory": directory is None,
    }

    def answer(db: sqlite3.Connection) -> Window:
        slices, drawings = _kept(directory)
        since = start
        while True:
            catch_up(
                db, directory, Needs(since, end - REQUEST_HORIZON_NS), journal.progress if journal else None
            )
            with _lock, reading(db):
                drawings.forget(slices.forget_changed(db))
                view = View(db, slices, start, end)
                # What began before the window may have its calls in segments that were left unread.
                unread = "SELECT 1 FROM segments WHERE unread AND latest >= ?"
                if view.earliest >= since or not db.execute(unread, (view.earliest,)).fetchone():
                    limits = _nanoseconds(stuck_after), config.runaway_turns
                    return Folding(db, view, drawings, start, end, *limits).window(**facts)
            since = view.earliest

    return ask(directory, answer)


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
