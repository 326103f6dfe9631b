"""Slots: series of segments with one writer at a time, on disk or in memory.

A new process takes over a dead one's slot, so the number of files follows how many processes run at once,
not how many have ever run.
"""

import itertools
import os
import re
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Protocol

from opentelemetry_prism.journal import locks, syscalls
from opentelemetry_prism.journal.cursor import Cursor, Position, Role
from opentelemetry_prism.journal.descriptors import Descriptor
from opentelemetry_prism.journal.format import TALLY_BYTES, check_version, read_tally

UNBOUND = "none"
_SLOT_NAME = re.compile(rf"([0-9a-f]{{16}}|{UNBOUND})-([0-9a-f]{{16}}|{UNBOUND})-\d+")
_SEGMENT_NAME = re.compile(r"\d{13,}\.seg")
_WRITER = "writer"
# The spans of a slot with this index or a higher one are never sent.
FIRST_LOCAL_INDEX = 1 << 64


class Slot(Protocol):
    def segments(self) -> list[int]:
        """Segment numbers, oldest first. A number is the Unix millisecond of its creation, or later."""

    def read(self, segment: int, offset: int = 0) -> bytes:
        """Empty if the segment is gone."""

    def cursor(self, role: Role) -> Cursor: ...

    def save_cursor(self, role: Role, cursor: Cursor) -> None: ...

    def open_segment(self, segment: int) -> None: ...

    def append(self, data: bytes) -> None:
        """All of `data` to the open segment, or nothing and an OSError."""

    def ends_with(self, data: bytes) -> bool: ...


class MemorySlot:
    _all: ClassVar[weakref.WeakValueDictionary[int, "MemorySlot"]] = weakref.WeakValueDictionary()
    _numbers = itertools.count()

    def __init__(self) -> None:
        self._all[id(self)] = self
        self.name = str(next(self._numbers))
        self.data: dict[int, bytearray] = {}
        self._cursors: dict[Role, Cursor] = {}
        self._open = bytearray()

    @classmethod
    def in_this_process(cls) -> list["MemorySlot"]:
        return [slot for reference in cls._all.valuerefs() if (slot := reference())]

    def has_live_writer(self) -> bool:
        return True

    def segments(self) -> list[int]:
        return list(self.data)

    def read(self, segment: int, offset: int = 0, size: int | None = None) -> bytes:
        return bytes(self.data.get(segment, b"")[offset : size and offset + size])

    def cursor(self, role: Role) -> Cursor:
        return self._cursors.get(role, Cursor())

    def save_cursor(self, role: Role, cursor: Cursor) -> None:
        self._cursors[role] = cursor

    def open_segment(self, segment: int) -> None:
        self._open = self.data.setdefault(segment, bytearray())

    def append(self, data: bytes) -> None:
        self._open += data

    def ends_with(self, data: bytes) -> bool:
        return self._open.endswith(data)


class DiskSlot:
    """Whoever holds the writer's lock may append, and whoever holds a cursor's lock may move it.

    The open segment and the held cursors stay usable when the directory does not, as after `setuid`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        otlp, file, index = path.name.split("-")
        self.index = int(index)
        self.is_local = self.index >= FIRST_LOCAL_INDEX
        self.keys = {role: key for role, key in ((Role.OTLP, otlp), (Role.FILE, file)) if key != UNBOUND}
        self._locks: dict[str, Descriptor] = {}
        self._held_cursors: dict[Role, Cursor] = {}
        self._cursor_files: dict[Role, Descriptor] = {}
        self._open: Descriptor | None = None
        self._open_path = b""
        self._open_segment, self._open_size = 0, syscalls.Offset(0)
        self._last_listed: list[int] = []

    def segment_path(self, segment: int) -> Path:
        return self.path / f"{segment:013}.seg"

    def segments(self) -> list[int]:
        try:
            names = os.listdir(self.path)  # noqa: PTH208 - only the names are needed
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError:
            if self._open is None:
                raise
            return sorted({*self._last_listed, self._open_segment})
        numbers = sorted(int(name[:-4]) for name in names if _SEGMENT_NAME.fullmatch(name))
        # Until a segment's first write, which a kill can prevent, the open spans are in the one before.
        while len(numbers) > 1 and not self.size(numbers[-1]):
            numbers.pop()
        self._last_listed = numbers
        return numbers.copy()

    def read(self, segment: int, offset: int = 0, size: int = -1) -> bytes:
        try:
            with self.segment_path(segment).open("rb", buffering=0) as file:
                check_version(file.read(64))
                file.seek(offset)
                return file.read(size)
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError:
            if segment != self._open_segment:
                raise
            return self.read_open_segment(offset)

    def tally(self, segment: int) -> int | None:
        """The spans in a full segment, if its writer left a count."""
        return read_tally(self.read(segment, max(0, self.size(segment) - TALLY_BYTES)))

    def size(self, segment: int) -> int:
        try:
            return self.segment_path(segment).stat().st_size
        except (FileNotFoundError, NotADirectoryError):
            return 0
        except OSError:
            if segment != self._open_segment:
                raise
            return self._open_size.value

    def end(self) -> Position:
        segments = self.segments()
        return Position(segments[-1], self.size(segments[-1])) if segments else Position()

    def bytes_after(self, position: Position) -> int:
        return sum(
            max(0, self.size(segment) - (position.offset if segment == position.segment else 0))
            for segment in self.segments()
            if segment >= position.segment
        )

    def check_format(self) -> None:
        """Raises NewerFormatError if a later release was the last to write here."""
        end = self.end()
        self.read(end.segment, end.offset)

    def cursor(self, role: Role) -> Cursor:
        if self.is_local and role is Role.OTLP:
            return Cursor()
        if role in self._held_cursors:
            return self._held_cursors[role]
        try:
            return Cursor.decode((self.path / f"{role}.cursor").read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return Cursor()

    def save_cursor(self, role: Role, cursor: Cursor) -> None:
        held = self._locks.get(_WRITER if role is Role.SETTLED else role)
        if held is None:
            return  # The slot was let go of while a request was in flight.
        self._held_cursors[role] = cursor
        # One write in place: whole after `kill -9`, and in no need of new blocks on a full disk. If it
        # fails all the same, this process goes on from memory and a later one repeats some spans.
        with suppress(OSError):
            if os.fstat(held.number).st_nlink:  # After a deletion, the path may be another process's slot.
                if role not in self._cursor_files:
                    self._cursor_files[role] = Descriptor(self.path / f"{role}.cursor", os.O_WRONLY).mark()
                syscalls.pwrite(self._cursor_files[role].number, cursor.encode(), 0)

    def open_segment(self, segment: int) -> None:
        if error := self.path_error():
            raise error  # The descriptor of the open segment is the only way left to its spans.
        path = self.segment_path(segment)
        new = Descriptor(path, os.O_RDWR | os.O_APPEND).mark()
        size, name = os.fstat(new.number).st_size, os.fsencode(path)
        previous, self._open = self._open, new
        self._open_path, self._open_segment, self._open_size.value = name, segment, size
        if previous:
            previous.close()

    def append(self, data: bytes) -> None:
        number, size = self._open.number if self._open else -1, len(data)
        written = syscalls.write_at(number, data, size, self._open_size)
        if written != size:
            self._finish_write(number, data, max(0, written))
        self._open_size.value += size

    def _finish_write(self, number: int, data: bytes, written: int) -> None:
        """Python's own call finishes a write that a signal interrupted, or else names the error."""
        try:
            while written < len(data):
                written += syscalls.pwrite(number, data[written:], self._open_size.value + written)
        except OSError:
            if written:
                os.ftruncate(number, os.fstat(number).st_size - written)
            raise

    def path_error(self) -> OSError | None:
        """Why the open segment can no longer be reached by its name."""
        if self._open is not None and not syscalls.exists(self._open_path):
            try:
                self.segment_path(self._open_segment).stat()
            except OSError as error:
                return error
        return None

    def read_open_segment(self, offset: int = 0) -> bytes:
        """Works after the file's name is gone."""
        number = self._open.number if self._open else -1
        return syscalls.pread(number, max(0, os.fstat(number).st_size - offset), offset)

    def ends_with(self, data: bytes) -> bool:
        """Whether a write that was interrupted has reached the open segment."""
        size = self._open_size.value = self.size(self._open_segment)
        return self.read(self._open_segment, max(0, size - len(data))) == data

    def was_closed_by_the_app(self) -> bool:
        held = (self._open, *self._locks.values(), *self._cursor_files.values())
        return any(descriptor is not None and descriptor.number < 0 for descriptor in held)

    def lock_again(self) -> bool:
        """After the app has closed our files. Another process may have moved the cursors meanwhile."""
        cursors = self._held_cursors
        self._close_files()
        if not self.lock_all():
            return False
        for role, ours in cursors.items():
            stored = DiskSlot(self.path).cursor(role)
            self.save_cursor(role, stored if stored.position > ours.position else ours)
        return True

    def has_live_writer(self) -> bool:
        return locks.is_held(self.path / f"{_WRITER}.lock")

    def lock_writer(self, wait: float = 0) -> bool:
        return self._lock(_WRITER, wait)

    def lock_cursor(self, role: Role) -> bool:
        return self._lock(role, 0)

    def lock_all(self) -> bool:
        if self.lock_writer() and all(self.lock_cursor(role) for role in {Role.OTLP, *self.keys}):
            return True
        self.release()
        return False

    def release_writer(self) -> None:
        if self._open:
            self._open.close()
            self._open = None
        if held := self._locks.pop(_WRITER, None):
            held.close()

    def release(self) -> None:
        self._close_files()
        self._held_cursors = {}

    def _close_files(self) -> None:
        self.release_writer()
        while self._cursor_files:
            self._cursor_files.popitem()[1].close()
        while self._locks:
            self._locks.popitem()[1].close()

    def _lock(self, name: str, wait: float) -> bool:
        try:
            held = locks.lock(self.path / f"{name}.lock", wait)
        except FileNotFoundError:
            return False
        if held:
            self._locks[name] = held.mark()
        return held is not None


def slot_name(keys: Mapping[Role, str], index: int) -> str:
    return f"{keys.get(Role.OTLP, UNBOUND)}-{keys.get(Role.FILE, UNBOUND)}-{index}"


def list_slots(directory: Path) -> list[DiskSlot]:
    try:
        names = os.listdir(directory)  # noqa: PTH208 - only the names are needed
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [DiskSlot(directory / name) for name in sorted(names) if _SLOT_NAME.fullmatch(name)]
