"""Dropping old records while agents go on appending.

The file is copied without the lock. Appenders wait only while the lines that they added meanwhile are copied.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from opentelemetry_prism import settings
from opentelemetry_prism.backports import UTC
from opentelemetry_prism.journal import locks
from opentelemetry_prism.journal.descriptors import Descriptor
from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.lines import open_file
from opentelemetry_prism.trajectories.sink import File, lock_path
from opentelemetry_prism.trajectories.values import moment

_LOCK_SECONDS = 30.0


def prune(
    path: File | None = None, retention_days: float | None = None, *, now: datetime | None = None
) -> int:
    """Removes the records past the retention, and returns how many. Zero days or less keeps all.

    The defaults are OTEL_PRISM_TRAJECTORY_LOG_PATH and OTEL_PRISM_TRAJECTORY_RETENTION_DAYS. Lines that are
    no dated trajectory stay. After an OSError the file is as it was.
    """
    config = settings.load()
    target = path or config.trajectory_path
    days = config.trajectory_retention_days if retention_days is None else retention_days
    if target is None or not days > 0:
        return 0
    oldest = (now or datetime.now(UTC)).timestamp() - days * 86_400
    real = Path(target).expanduser().resolve()
    while real.exists():
        if (removed := _replace(real, oldest)) is not None:
            return removed
    return 0


def _replace(path: Path, oldest: float) -> int | None:
    """None if the file was rotated, or pruned by another process, meanwhile."""
    with open_file(path) as old:
        if not any(expired for _, expired in _pieces(old, oldest)):
            return 0
        old.seek(0)
        beginning = old.peek()
        descriptor, temporary = tempfile.mkstemp(prefix=f".{path.name}.", suffix=".tmp", dir=path.parent)
        try:
            with os.fdopen(descriptor, "wb") as new:
                removed = 0
                for piece, expired in _pieces(old, oldest):
                    removed += expired
                    new.write(b"" if expired else piece)
                _sync(new)
                status = os.fstat(old.fileno())
                with _lock(path, status):
                    if not _is_unchanged(path, old, beginning):
                        return None
                    shutil.copyfileobj(old, new)
                    _sync(new)
                    _give(Path(temporary), status)
                    old.close()
                    new.close()
                    Path(temporary).replace(path)
            return removed
        finally:
            Path(temporary).unlink(missing_ok=True)


def _pieces(file: IO[bytes], oldest: float) -> Iterator[tuple[bytes, bool]]:
    """The file's bytes, and whether each piece is an expired record. An overlong line comes in several."""
    at_start = True
    while piece := file.readline(format.MAX_READ_BYTES):
        record = format.decode(piece) if at_start else None
        when = moment(record.get("ts")) if record else None
        at_start = piece.endswith(b"\n")
        yield piece, when is not None and when.timestamp() < oldest


def _is_unchanged(path: Path, old: IO[bytes], beginning: bytes) -> bool:
    """logrotate renames the file, or else copies and empties it."""
    with suppress(FileNotFoundError), path.open("rb") as current:
        status = os.fstat(current.fileno())
        same = os.path.samestat(status, os.fstat(old.fileno())) and status.st_size >= old.tell()
        return same and current.read(len(beginning)) == beginning
    return False


def _lock(path: Path, owner: os.stat_result) -> Descriptor:
    held = locks.lock(lock_path(path), _LOCK_SECONDS)
    if held is None:
        raise TimeoutError(f"Another process has held {lock_path(path)} for {_LOCK_SECONDS:g} s")
    with suppress(OSError):  # A lock file that root's cron job made must not shut the agents out.
        _give(lock_path(path), owner)
    return held


def _give(path: Path, like: os.stat_result) -> None:
    status = path.lstat()
    if (status.st_uid, status.st_gid) != (like.st_uid, like.st_gid):
        os.chown(path, like.st_uid, like.st_gid, follow_symlinks=False)
    if stat.S_ISREG(status.st_mode):
        path.chmod(stat.S_IMODE(like.st_mode))


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
