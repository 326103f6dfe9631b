"""File locks that end with their process and are not passed on by `fork`."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    # Windows keeps readers from a locked byte, so it lies past any content.
    _LOCKED_BYTE = 2**31 - 2

    def _try_lock(descriptor: int) -> bool:
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        finally:
            os.lseek(descriptor, 0, os.SEEK_SET)
        return True

else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


_open: set["Descriptor"] = set()
# Held while a descriptor is opened or closed, so that a fork never copies one that `_open` does not list.
_changing = threading.RLock()
_pid = os.getpid()


class Descriptor:
    """An open file of ours, which a forked child closes. `number` is -1 once it is closed."""

    __slots__ = ("number",)

    def __init__(self, path: Path, flags: int) -> None:
        with _changing:
            self.number = os.open(path, flags | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
            _open.add(self)

    def close(self) -> None:
        with _changing:
            number, self.number = self.number, -1
            _open.discard(self)
            with suppress(OSError):
                os.close(number)

    def __enter__(self) -> "Descriptor":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def lock(path: Path, wait: float = 0) -> Descriptor | None:
    """None if another holder keeps the lock for `wait` seconds. Closing the result releases it."""
    deadline = time.monotonic() + wait
    descriptor = Descriptor(path, os.O_RDWR)
    held = False
    try:
        while not _try_lock(descriptor.number):
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.002)
        # A lock on a file that was deleted meanwhile excludes nobody.
        held = os.fstat(descriptor.number).st_nlink > 0
        return descriptor if held else None
    finally:
        if not held:
            descriptor.close()


def is_held(path: Path) -> bool:
    """Needs read access only. A lock file that is gone is held by nobody."""
    try:
        with _changing, path.open("rb") as file:
            return not _try_lock(file.fileno())
    except FileNotFoundError:
        return False


def close_inherited() -> None:
    """An inherited descriptor keeps its lock held, which would make a dead parent look alive.

    Besides the fork hook, callers that notice a new process id call this: uWSGI forks from C.
    """
    global _changing, _pid
    if _pid != os.getpid():
        _changing, _pid = threading.RLock(), os.getpid()
        for descriptor in list(_open):
            descriptor.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _changing.acquire(),
        after_in_parent=lambda: _changing.release(),
        after_in_child=close_inherited,
    )
