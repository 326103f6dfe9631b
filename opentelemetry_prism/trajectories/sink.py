"""Appending to the trajectory file."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from opentelemetry_prism import settings
from opentelemetry_prism.guard import Guard, notice, tell_listeners
from opentelemetry_prism.journal import locks
from opentelemetry_prism.journal.descriptors import Descriptor
from opentelemetry_prism.privacy.snapshots import snapshot
from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.budget import fit
from opentelemetry_prism.trajectories.format import Record

File = str | os.PathLike[str]

_LOCK_SECONDS = 2.0
_GUARD = Guard("Writing a trajectory")


def append(record: Mapping[str, Any], path: File | None = None) -> bool:
    """Masks and bounds a record, and adds it to the file: by default, OTEL_PRISM_TRAJECTORY_LOG_PATH.

    Never raises. False if the file is off, or the record could not be written, which is logged.
    """
    with _GUARD:
        if (target := path or settings.load().trajectory_path) is not None:
            return write(fit(format.head() | _elided(snapshot(dict(record)))), Path(target).expanduser())
    return False


def write(record: Record, path: Path) -> bool:
    """For a record that is masked and fits. The path is opened anew each time, which logrotate relies on."""
    line = format.encode(record) + b"\n"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        flags = os.O_RDWR | os.O_APPEND | getattr(os, "O_NONBLOCK", 0)
        with _turn_to_write(path), Descriptor(path, flags) as file:
            if os.fstat(file.number).st_size:
                os.lseek(file.number, -1, os.SEEK_END)
                if os.read(file.number, 1) != b"\n":  # A torn line must not take this one with it.
                    line = b"\n" + line
            while line:
                line = line[os.write(file.number, line) :]
    except OSError as error:
        notice(
            f"A trajectory could not be written to {str(path)!r}: {error.strerror}. The run is not affected."
        )
        tell_listeners(error)
        return False
    return True


def lock_path(path: Path) -> Path:
    real = path.resolve()
    return real.with_name(f"{real.name}.lock")


def _turn_to_write(path: Path) -> AbstractContextManager[object]:
    """With the lock out of reach, one unlocked append is better than a lost record or a waiting app."""
    with suppress(OSError):
        if not path.is_dir() and (held := locks.lock(lock_path(path), _LOCK_SECONDS)):
            return held
    return nullcontext()


def _elided(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _elided(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_elided, value))
    return format.elide(value) if isinstance(value, str) else value
