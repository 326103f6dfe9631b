"""The file destination: one OTLP/JSON request a line."""

import os
from pathlib import Path

from opentelemetry_prism.export.retry_policy import ACCEPTED, Answer, Verdict
from opentelemetry_prism.forks import importing
from opentelemetry_prism.journal import locks
from opentelemetry_prism.journal.cursor import Address, Role


class FileTransport:
    """Opens the path for each request, so the file can be moved away while the program runs."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self._path = path
        self._max_bytes = max_bytes

    def send(self, body: bytes, items: int) -> Answer:
        with importing():
            from opentelemetry_prism.export.otlp_json import to_json
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            held = locks.lock(self._path, wait=1)
            if held is None:
                return Answer(Verdict.RETRY, "another process keeps the file locked")
            with held:
                return self._append(held.number, to_json(body) + b"\n", items)
        except OSError as error:
            return Answer(Verdict.HOLD, f"{error.strerror}. Check OTEL_PRISM_EXPORT_FILE")

    def close(self) -> None:
        """Nothing stays open."""

    def _append(self, descriptor: int, line: bytes, items: int) -> Answer:
        with open(descriptor, "r+b", closefd=False) as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                if file.read() != b"\n":  # A writer was killed in mid-line.
                    line = b"\n" + line
            if size + len(line) <= self._max_bytes:
                file.write(line)
                return ACCEPTED
        if items > 1:
            return Answer(Verdict.TOO_LARGE)
        return Answer(
            Verdict.HOLD,
            f"the file has reached its cap of {self._max_bytes} bytes. Move it away, or raise "
            "OTEL_PRISM_EXPORT_FILE_MAX_BYTES",
        )


def file_address(path: Path) -> Address:
    return Address(Role.FILE, str(path), os.fsencode(path))
