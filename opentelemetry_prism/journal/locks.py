"""File locks that end with their process and are not passed on by `fork`."""

import os
import sys
import time
from pathlib import Path

from opentelemetry_prism.forks import fork_waits
from opentelemetry_prism.journal.descriptors import Descriptor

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
        with fork_waits(), path.open("rb") as file:
            return not _try_lock(file.fileno())
    except FileNotFoundError:
        return False
