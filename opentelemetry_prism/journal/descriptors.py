"""Our open files. An app can close any descriptor, and its number then goes to a file of the app's."""

import os
from contextlib import suppress
from pathlib import Path

from opentelemetry_prism.forks import fork_waits
from opentelemetry_prism.journal.syscalls import NO_OFFSET, seek

_open: dict[int, "Descriptor"] = {}
_pid = os.getpid()


class Descriptor:
    """An open file of ours, which a forked child closes."""

    __slots__ = ("_file", "_mark", "_number")

    def __init__(self, path: Path, flags: int) -> None:
        self._mark = 0
        with fork_waits():
            self._number = os.open(path, flags | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
            self._file = os.fstat(self._number)
            if earlier := _open.get(self._number):
                earlier._number = -1
            _open[self._number] = self

    def mark(self) -> "Descriptor":
        """For one that stays open. It is known from now on by a random file position, which nothing moves.

        Asking for the position is quick and keeps the GIL, and unlike an inode it is not given out again.
        """
        with suppress(OSError):  # A file system that refuses the position leaves it known by its inode.
            self._mark = os.lseek(
                self.number, 1 << 30 | int.from_bytes(os.urandom(4), "big") >> 2, os.SEEK_SET
            )
        return self

    @property
    def number(self) -> int:
        """-1, on which every system call fails, once it is closed by us or by the app."""
        number = self._number
        if seek(number, NO_OFFSET, os.SEEK_CUR) == self._mark if self._mark else self._is_same_file():
            return number
        self._number = -1
        return -1

    def close(self) -> None:
        with fork_waits():
            number, self._number = self.number, -1
            _open.pop(number, None)
            with suppress(OSError):
                os.close(number)

    def __enter__(self) -> "Descriptor":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _is_same_file(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._number), self._file)
        except OSError:
            return False


def close_inherited() -> None:
    """An inherited descriptor keeps its lock held, which would make a dead parent look alive.

    Besides the fork hook, callers that notice a new process id call this: uWSGI forks from C.
    """
    global _pid
    if _pid != os.getpid():
        _pid = os.getpid()
        for descriptor in list(_open.values()):
            descriptor.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=close_inherited)
