"""Our HTTP sockets. An app can close any descriptor, and its number then goes to a file of the app's."""

import atexit
import functools
import io
import math
import os
import ssl
import time
from collections.abc import Callable
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import wait_for_read, wait_for_write

# Nothing wakes a wait on a number that has been closed.
_CHECK_SECONDS = 0.5

# Each socket with its identity. Held here so that its own finaliser, which checks nothing, never runs first.
_open: dict[Any, object] = {}


def check_sockets_of(session: requests.Session) -> None:
    for adapter in session.adapters.values():
        if isinstance(adapter, HTTPAdapter) and "cert_verify" not in vars(adapter):
            # The one public method that is shown the pool of each request, with or without a proxy.
            vars(adapter)["cert_verify"] = functools.partial(_prepare_pool, adapter.cert_verify)


def _prepare_pool(cert_verify: Callable[..., None], pool: Any, *args: Any, **kwargs: Any) -> None:
    if "ConnectionCls" not in vars(pool):
        pool.ConnectionCls = _checked(pool.ConnectionCls)
    for idle in tuple(pool.pool.queue):
        if isinstance(sock := getattr(idle, "sock", None), _CheckedSocket) and not sock.is_ours():
            idle.close()
    cert_verify(pool, *args, **kwargs)


@functools.cache
def _checked(kind: Any) -> type:
    def connect(self: Any) -> None:
        kind.connect(self)
        self.sock = _CheckedSocket(self.sock)

    return type(kind.__name__, (kind,), {"connect": connect})


def _identity(sock: Any) -> object:
    """Only Linux is sure to give a socket an inode."""
    return (os.name != "nt" and os.fstat(sock.fileno()).st_ino) or sock.getsockname()


def _is_ours(sock: Any) -> bool:
    """One that is not gives up its number, without closing it."""
    try:
        if _identity(sock) == _open[sock]:
            return True
    except (OSError, KeyError):
        pass
    if _open.pop(sock, None) is not None:
        sock.detach()
    return False


@atexit.register
def _check_all() -> None:
    """Python's last collection finalises objects in any order."""
    for sock in tuple(_open):
        _is_ours(sock)


class _CheckedSocket:
    """Checks its number before each use. It does its own waiting, as the number can go during a wait."""

    def __init__(self, stream: Any) -> None:
        # TLS inside a proxy's TLS is a layer over the socket, and works only by blocking.
        self._stream, self._socket = stream, getattr(stream, "socket", stream)
        self._readers, self._closed = 0, False
        try:
            _open[self._socket] = _identity(self._socket)
        except OSError:
            self._socket.detach()
            raise
        self._timeout: float | None = self._socket.gettimeout()
        if stream is self._socket:
            stream.settimeout(0)

    def __getattr__(self, name: str) -> Any:
        self.is_ours()
        return getattr(self._stream, name)

    def __del__(self) -> None:
        self._release()

    def is_ours(self) -> bool:
        return _is_ours(self._socket)

    def fileno(self) -> int:
        if not self.is_ours():
            raise ConnectionAbortedError
        return int(self._socket.fileno())

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds
        if self._stream is not self._socket and self.is_ours():
            self._stream.settimeout(seconds)

    def sendall(self, data: bytes) -> None:
        rest, deadline = memoryview(data), self._deadline()
        while rest:
            # gevent's TLS says 0 where Python's raises.
            if not (sent := self._when_ready(self._stream.send, rest, wait_for_write, deadline)):
                self._wait(wait_for_write, deadline)
            rest = rest[sent:]

    def recv_into(self, buffer: Any) -> int:
        return self._when_ready(self._stream.recv_into, buffer, wait_for_read, self._deadline())

    def makefile(self, mode: str) -> io.BufferedReader:
        self._readers += 1
        return io.BufferedReader(_Reader(self))

    def close(self) -> None:
        """As with any socket, a reply that is being read keeps it open."""
        self._closed = True
        if not self._readers:
            self._release()

    def reader_closed(self) -> None:
        self._readers -= 1
        if self._closed:
            self.close()

    def _release(self) -> None:
        if self.is_ours():
            _open.pop(self._socket, None)
            self._socket.close()

    def _deadline(self) -> float:
        return math.inf if self._timeout is None else time.monotonic() + self._timeout

    def _when_ready(
        self, transfer: Callable[[Any], int], buffer: Any, wait: Callable[..., bool], deadline: float
    ) -> int:
        while self.is_ours():
            try:
                return transfer(buffer)
            except BlockingIOError:
                self._wait(wait, deadline)
            except ssl.SSLWantReadError:
                self._wait(wait_for_read, deadline)
            except ssl.SSLWantWriteError:
                self._wait(wait_for_write, deadline)
        raise ConnectionAbortedError

    def _wait(self, wait: Callable[..., bool], deadline: float) -> None:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        wait(self, min(left, _CHECK_SECONDS))


class _Reader(io.RawIOBase):
    def __init__(self, sock: _CheckedSocket) -> None:
        self._socket = sock

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._socket.recv_into(buffer)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._socket.reader_closed()
