"""The system calls on the path of `span.end()`, made without letting go of the GIL.

`os.write` lets go of it, and beside a CPU-bound thread getting it back takes 5 to 10 ms. The price is that a
stalled disk stalls every thread, so the journal belongs on a local disk.
"""

import errno
import os
import sys
from collections.abc import Callable

write_at: Callable[[int, bytes, int, int], int]
"""C's `pwrite`: the number of bytes written, or -1."""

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

    def _write_at(descriptor: int, data: bytes, size: int, offset: int) -> int:
        return pwrite(descriptor, data, offset)

    write_at = _write_at

    def position(descriptor: int) -> int:
        try:
            return os.lseek(descriptor, 0, os.SEEK_CUR)
        except OSError:
            return -1

    def exists(path: bytes) -> bool:
        return os.access(path, os.F_OK)

else:
    import ctypes

    pread, pwrite = os.pread, os.pwrite

    _libc = ctypes.PyDLL(None)
    # Where the plain names take a 32-bit offset, there are these too.
    _pwrite, _lseek = (getattr(_libc, f"{name}64", None) or _libc[name] for name in ("pwrite", "lseek"))
    _pwrite.argtypes = (ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int64)
    _pwrite.restype, _lseek.restype = ctypes.c_ssize_t, ctypes.c_int64
    write_at, _access = _pwrite, _libc.access
    _NO_OFFSET = ctypes.c_int64(0)

    def position(descriptor: int) -> int:
        """-1 if it is closed, or no file."""
        return _lseek(descriptor, _NO_OFFSET, 1)  # type: ignore[no-any-return]

    def exists(path: bytes) -> bool:
        return bool(_access(path, os.F_OK) == 0)
