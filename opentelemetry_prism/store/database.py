"""Where the store is: in a file beside the journal while that works, and otherwise in memory.

No file stays open between questions, so forks, closed descriptors and a deleted store need no care.
"""

import functools
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from zlib import crc32

from opentelemetry_prism import pricing, settings
from opentelemetry_prism.journal import locks
from opentelemetry_prism.journal.backlog import disk_bytes
from opentelemetry_prism.journal.retention import remove_old_index
from opentelemetry_prism.journal.slots import list_slots
from opentelemetry_prism.version import __version__

T = TypeVar("T")

_SCHEMA = Path(__file__).with_name("schema.sql").read_text()
_VERSION = crc32(f"{__version__}{_SCHEMA}".encode()) >> 1
_MIN_ALLOWANCE = 32 << 20
# Short runs of small spans take more room in the store than in the journal.
_ALLOWED_PER_BYTE = 4
_PAGE_BYTES = 4096
_PATIENCE_SECONDS = 60
_UNUSED_SECONDS = 3600

_in_memory: dict[tuple[Path | None, str], sqlite3.Connection] = {}
_memory_lock = threading.RLock()


class BusyError(Exception):
    """Another reader has kept the store locked for too long. It may have been suspended."""


def ask(directory: Path | None, question: Callable[[sqlite3.Connection], T]) -> T:
    """The question is put again, to a new store, if the first turns out to be unusable."""
    if directory and not list_slots(directory):
        with closing(_new_in_memory()) as empty:
            _remove_all(directory.glob("store-*.sqlite"))
            return question(empty)
    # Readers with other prices, or of another release, would otherwise undo each other's work.
    name = f"store-{crc32(f'{_VERSION}{pricing.fingerprint()}'.encode()):08x}.sqlite"
    if directory and (directory, name) not in _in_memory:
        for _ in range(2):
            try:
                with closing(_open(directory / name)) as db:
                    return question(db)
            except (OSError, BusyError):
                break
            except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
                _remove_all([directory / name])
                if "full" in str(error):
                    break
    with _memory_lock:
        if (directory, name) not in _in_memory:
            _in_memory.clear()
            _in_memory[directory, name] = _new_in_memory()
        return question(_in_memory[directory, name])


@contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    """SQLite's own wait tries too seldom to get a turn between another reader's batches."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    db.execute("PRAGMA busy_timeout = 1")
    while not db.in_transaction:
        try:
            db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if "locked" not in str(error):
                raise
            if time.monotonic() > deadline:
                raise BusyError from error
    db.execute(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")
    with db:
        yield


@contextmanager
def reading(db: sqlite3.Connection) -> Iterator[None]:
    """All queries inside see the store as it was at the first."""
    db.execute("BEGIN")
    with db:
        yield


def allow_growth(db: sqlite3.Connection, directory: Path) -> None:
    allowance = max(
        settings.load().journal_max_bytes, _ALLOWED_PER_BYTE * disk_bytes(directory), _MIN_ALLOWANCE
    )
    db.execute(f"PRAGMA max_page_count = {allowance // _PAGE_BYTES}")


def file_of(db: sqlite3.Connection) -> str:
    """Empty for a store in memory."""
    return str(db.execute("PRAGMA database_list").fetchone()[2])


_connect = functools.partial(
    sqlite3.connect, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
)


def _new_in_memory() -> sqlite3.Connection:
    db = _connect(":memory:")
    db.executescript(_SCHEMA)
    return db


def _open(path: Path) -> sqlite3.Connection:
    if not (held := locks.lock(path.with_name("store.lock"), _PATIENCE_SECONDS)):
        raise BusyError
    with held:
        new = not path.exists()
        others = sorted(set(path.parent.glob("store-*.sqlite")) - {path}, key=_last_used, reverse=True)
        _remove_all(others[1:] + [x for x in others[:1] if time.time() - _last_used(x) > _UNUSED_SECONDS])
        if new:
            _remove_all([path])
            remove_old_index(path.parent)
            path.touch(0o600)
        os.utime(path)
        db = _connect(path)
        try:
            if new:
                db.executescript(
                    f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
                    f"PRAGMA synchronous = NORMAL; BEGIN; {_SCHEMA} PRAGMA user_version = {_VERSION}; COMMIT"
                )
            if db.execute("PRAGMA user_version").fetchone() != (_VERSION,):
                raise sqlite3.DatabaseError("The store is of another version.")
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000")
        except BaseException:
            db.close()
            raise
    return db


def _last_used(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def _remove_all(stores: "Iterator[Path] | list[Path]") -> None:
    for path in list(stores):
        for suffix in ("", "-wal", "-shm"):
            with suppress(OSError):
                path.with_name(path.name + suffix).unlink()
