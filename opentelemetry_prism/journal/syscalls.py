"""The system calls on the path of `span.end()`, made without letting go of the GIL.

`os.write` lets go of it, and beside a CPU-bound thread getting it back takes 5 to 10 ms. The price is that a
stalled disk stalls every thread, so the journal belongs on a local disk.
"""

import ctypes
import errno
import os
import sys
from collections.abc import Callable

Offset = ctypes.c_int64
NO_OFFSET = Offset(0)

write_at: Callable[[int, bytes, int, Offset], int]
"""C's `pwrite`: the number of bytes written, or -1."""
seek: Callable[[int, Offset, int], int]
"""C's `lseek`: the position, or -1."""

if sys.platform == "win32":

    def pwrite(descriptor: int, data: bytes, offset: int) -> int:
        before = os.lseek(descriptor, 0, os.SEEK_CUR)
        try:
            os.lseek(descriptor, offset, os.SEEK_SET)
            return os.write(descriptor, data)
        finally:
            os.lseek(descriptor, before, os.SEEK_SET)

    def pread(descriptor: int, size: int, offset: int) -> bytes:
        """Only needed for a file that has lost its name, which an open one cannot here."""
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    def _write_at(descriptor: int, data: bytes, size: int, offset: Offset) -> int:
        return pwrite(descriptor, data, offset.value)

    def _seek(descriptor: int, offset: Offset, whence: int) -> int:
        try:
            return os.lseek(descriptor, offset.value, whence)
        except OSError:
            return -1

    write_at, seek = _write_at, _seek

    def exists(path: bytes) -> bool:
        return os.access(path, os.F_OK)

else:
    pread, pwrite = os.pread, os.pwrite

    _libc = ctypes.PyDLL(None)
    # Where the plain names take a 32-bit offset, there are these too.
    _pwrite, _lseek = (getattr(_libc, f"{name}64", None) or _libc[name] for name in ("pwrite", "lseek"))
    # With no `argtypes`, whose checks cost as much as the calls.
    _pwrite.restype, _lseek.restype = ctypes.c_ssize_t, Offset
    write_at, seek, _access = _pwrite, _lseek, _libc.access

    def exists(path: bytes) -> bool:
        return bool(_access(path, os.F_OK) == 0)
