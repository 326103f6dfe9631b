"""Stdin as a pipe: read as it arrives, timed, and passed on to stdout.

A thread does all three, so that a slow journal holds up neither the agent nor whatever reads its output.
"""

import io
import os
import queue
import select
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from opentelemetry_prism.agent_clis.json_values import MAX_CHARACTERS
from opentelemetry_prism.agent_clis.work import Arrival

# A writer that is silent for this long is working. One that copies a file never is.
_PAUSE_SECONDS = 0.05
_PROMPT_READ_NS = 200_000_000
_CHUNK_BYTES = 1 << 15
_MAX_CHUNKS = 256
_GRACE_SECONDS = 1.0
_STDOUT = 1


class Pipe(io.RawIOBase):
    """`arrival` is that of the bytes read last. They are held for stdout until `pass_through` decides."""

    def __init__(self, descriptor: int) -> None:
        self.arrival: Arrival | None = None
        self.passing = False
        self._descriptor = descriptor
        self._held: deque[bytes] | None = deque()
        self._held_size = 0
        self._lock = threading.Lock()
        self._chunks: queue.Queue[tuple[bytes, Arrival | None]] = queue.Queue(_MAX_CHUNKS)
        self._rest = b""
        self._ended = False
        self._deadline = float("inf")
        threading.Thread(target=self._pump, name="prism-pipe", daemon=True).start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest and not self._ended and time.monotonic() < self._deadline:
            with suppress(queue.Empty):
                self._rest, self.arrival = self._chunks.get(timeout=_GRACE_SECONDS / 4)
                self._ended = not self._rest
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    @property
    def held_no_json(self) -> bool:
        """As when a CLI only printed an error."""
        with self._lock:
            return self._held is not None and not any(b"{" in chunk for chunk in self._held)

    def pass_through(self, wanted: bool) -> None:
        with self._lock:
            held, self._held = self._held, None
            self.passing = wanted and held is not None
            while self.passing and held:
                _write(held.popleft())

    def stop_soon(self) -> None:
        """A signal reaches the agent too, which may yet print its closing frame."""
        self._deadline = min(self._deadline, time.monotonic() + _GRACE_SECONDS)

    def drain(self) -> None:
        """Returns once all has been passed through."""
        while self.passing and self.read(_CHUNK_BYTES):
            continue

    def _pump(self) -> None:
        at, pauses, exact, chunk = 0, 0, False, b""
        with suppress(OSError):
            while True:
                # A CLI prints whole lines. Silence inside one is a slow copy.
                waited = self._is_silent() and chunk[-1:] in (b"", b"\n")
                pauses += waited and bool(chunk)
                if not (chunk := os.read(self._descriptor, _CHUNK_BYTES)):
                    break
                before, at = at, time.time_ns()
                exact = waited or (exact and at - before < _PROMPT_READ_NS)
                self._pass(chunk)
                self._chunks.put((chunk, Arrival(at, pauses, exact)))
        self._chunks.put((b"", self.arrival))

    def _is_silent(self) -> bool:
        """The kernel is asked, since a slow read may only mean that this process was kept waiting."""
        if os.name == "nt" or select.select([self._descriptor], [], [], _PAUSE_SECONDS)[0]:
            return False
        select.select([self._descriptor], [], [])
        return True

    def _pass(self, chunk: bytes) -> None:
        with self._lock:
            if self.passing:
                _write(chunk)
            elif self._held is not None:
                self._held.append(chunk)
                self._held_size += len(chunk)
                if self._held_size > MAX_CHARACTERS:
                    self._held = None


def _write(chunk: bytes) -> None:
    """A reader that has gone costs no span."""
    with suppress(OSError):
        while chunk:
            try:
                chunk = chunk[os.write(_STDOUT, chunk) :]
            except BlockingIOError:  # Node leaves a terminal that it shares non-blocking.
                select.select([], [_STDOUT], [])
