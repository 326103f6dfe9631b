"""Counts of dropped spans and repaired values, by reason: this process's own, and the directory's.

The directory also keeps the keys that the filter dropped. Their names stay on this machine.
"""

import json
import os
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from opentelemetry_prism.backports import StrEnum
from opentelemetry_prism.guard import notice, tell_listeners
from opentelemetry_prism.journal import locks
from opentelemetry_prism.journal.descriptors import Descriptor

MAX_FILTERED_KEYS = 256
_SAVE_INTERVAL = 1.0


class Drop(StrEnum):
    JOURNAL_FULL = "journal_full"
    EXPIRED = "expired"
    DAMAGED = "damaged"
    DELETED = "deleted"
    TOO_LARGE = "too_large"
    REFUSED = "refused"
    PARTIAL_SUCCESS = "partial_success"
    INTERNAL_ERROR = "internal_error"


_EXPLANATIONS = {
    Drop.JOURNAL_FULL: "the journal filled up before they were sent. Raise OTEL_PRISM_JOURNAL_MAX_BYTES",
    Drop.EXPIRED: "they were still unsent after OTEL_PRISM_RETENTION_HOURS",
    Drop.DAMAGED: "their records in the journal are damaged",
    Drop.DELETED: "the journal was deleted before they were sent",
    Drop.TOO_LARGE: "they are too large. Set OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT to shorten their values",
    Drop.REFUSED: "the backend refuses them, and accepts others",
    Drop.INTERNAL_ERROR: "they could not be filtered or encoded",
}


class SpansDroppedError(Exception):
    """What `on_error` receives when spans are given up."""


@dataclass(slots=True)
class Counts:
    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)
    filtered_keys: list[str] = field(default_factory=list)


class DropCounts:
    def __init__(self, directory: Path | None) -> None:
        self.own = Counts()
        self._directory = directory
        self._unsaved: deque[Counts] = deque()
        self._next_save = 0.0

    def drop(self, reason: Drop, spans: int = 1, *, warn: bool = True) -> None:
        if spans <= 0:
            return
        self.own.dropped[reason] += spans
        self._record(Counts(dropped=Counter({reason: spans})))
        if warn:
            tell_listeners(SpansDroppedError(f"{spans} spans dropped: {reason}"))
            if reason in _EXPLANATIONS:
                notice(f"Spans were dropped: {_EXPLANATIONS[reason]}. `otel-prism status` counts them.")

    def repair(self, reason: str) -> None:
        self.own.repaired[reason] += 1
        self._record(Counts(repaired=Counter({reason: 1})))

    def note_filtered(self, keys: set[str]) -> None:
        """A span's end calls this, so it waits for no lock."""
        if self._directory is not None:
            self._unsaved.append(Counts(filtered_keys=sorted(keys)))
            self.save(wait=0)

    def save(self, wait: float = 0.1) -> None:
        """Adds to the directory's counts. What cannot be saved now is kept for the next time."""
        self._next_save = time.monotonic() + _SAVE_INTERVAL
        if self._directory is None or not self._unsaved:
            return
        unsaved = Counts()
        with suppress(IndexError):
            while counts := self._unsaved.popleft():
                unsaved.dropped += counts.dropped
                unsaved.repaired += counts.repaired
                unsaved.filtered_keys = _newest_keys(unsaved, counts)
        with suppress(OSError):
            if _add_to_directory(self._directory, unsaved, wait):
                return
        self._unsaved.append(unsaved)

    def _record(self, counts: Counts) -> None:
        if self._directory is not None:
            self._unsaved.append(counts)
            if time.monotonic() >= self._next_save:
                self.save()


def read_counts(directory: Path) -> Counts:
    try:
        stored = json.loads((directory / "counts.json").read_bytes())
        counts = Counts(Counter(stored["dropped"]), Counter(stored["repaired"]))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return Counts()
    if isinstance(keys := stored.get("filtered_keys"), list):
        counts.filtered_keys = [key for key in keys if isinstance(key, str)]
    return counts


def _newest_keys(older: Counts, newer: Counts) -> list[str]:
    return list(dict.fromkeys(older.filtered_keys + newer.filtered_keys))[-MAX_FILTERED_KEYS:]


def _is_newer(directory: Path) -> bool:
    try:
        return bool(json.loads((directory / "counts.json").read_bytes())["version"] > 1)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return False


def _add_to_directory(directory: Path, counts: Counts, wait: float) -> bool:
    held = locks.lock(directory / "counts.lock", wait)
    if held is None:
        return False
    with held:
        if _is_newer(directory):
            return False
        total = read_counts(directory)
        document = {
            "version": 1,
            "dropped": total.dropped + counts.dropped,
            "repaired": total.repaired + counts.repaired,
            "filtered_keys": _newest_keys(total, counts),
        }
        with Descriptor(directory / "counts.new", os.O_WRONLY | os.O_TRUNC) as file:
            data = json.dumps(document).encode()
            if os.write(file.number, data) < len(data):
                return False  # The disk is full, and half a document would erase the counts.
        (directory / "counts.new").replace(directory / "counts.json")
    return True
