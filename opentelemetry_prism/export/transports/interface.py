"""What every transport offers."""

from typing import Protocol

from opentelemetry_prism.export.retry_policy import Answer


class Transport(Protocol):
    def send(self, body: bytes, items: int) -> Answer:
        """`body` is an OTLP export request in protobuf, with `items` spans or records."""

    def close(self) -> None: ...


class Connection(Protocol):
    def post(self, body: bytes, timeout: float | None) -> Answer: ...

    def close(self) -> None: ...


class SetupError(Exception):
    """The settings do not allow a connection. The message is safe to show."""
