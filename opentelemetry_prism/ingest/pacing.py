"""Keeps the store close behind a busy receiver, so that the panel has little to read before it answers."""

import threading
from pathlib import Path

from opentelemetry_prism.guard import Guard
from opentelemetry_prism.timeline.journal import Journal

_UNREAD_SPANS = 5000
# A first build of the store can take minutes, and senders must not time out meanwhile.
_MAX_WAIT_SECONDS = 1.0


class Pacer:
    def __init__(self, directory: Path) -> None:
        self._journal = Journal(directory)
        self._unread = 0
        self._reading: threading.Thread | None = None

    def wait(self) -> None:
        """SQLite gives up the GIL at each row, so beside a busy thread it would take many times as long."""
        if self._reading:
            self._reading.join(_MAX_WAIT_SECONDS)

    def count(self, spans: int) -> None:
        self._unread += spans
        if self._unread >= _UNREAD_SPANS and not (self._reading and self._reading.is_alive()):
            self._unread, self._reading = 0, threading.Thread(target=self._read, daemon=True)
            self._reading.start()

    def _read(self) -> None:
        with Guard("Bringing the store up to date"):
            self._journal._ask(lambda db: None)
