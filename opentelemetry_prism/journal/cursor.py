"""How far one destination has read a slot, and how its last requests went."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from opentelemetry_prism.backports import StrEnum
from opentelemetry_prism.journal.format import Kind, frame, scan


class Role(StrEnum):
    """The cursors that a slot can have."""

    OTLP = "otlp"
    FILE = "file"
    SETTLED = "settled"  # Up to here, every span that a dead writer left open has been closed.


class Address(NamedTuple):
    """A destination. `name` is safe to show. `identity` may hold credentials, and is only ever hashed."""

    role: Role
    name: str
    identity: bytes

    def __repr__(self) -> str:
        return f"Address({self.role}, {self.name})"


class Position(NamedTuple):
    segment: int = 0
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Cursor:
    """Times are Unix milliseconds.

    `spans` counts the spans before the position in its segment. `ahead` lists, in hex, the ids of spans
    past it that were delivered out of turn.
    """

    position: Position = Position()  # noqa: RUF009 - immutable
    spans: int = 0
    name: str | None = None
    ahead: tuple[str, ...] = ()
    last_success: int | None = None
    last_error: str | None = None
    last_error_time: int | None = None

    def encode(self) -> bytes:
        return frame(
            Kind.CURSOR, 0, 0, json.dumps({name: getattr(self, name) for name in self.__slots__}).encode()
        )

    @classmethod
    def decode(cls, data: bytes) -> "Cursor":
        """A damaged cursor reads as the start of the slot: spans may repeat, but none is lost."""
        record = next(scan(data, complete=True), None)
        if record is None or record.kind != Kind.CURSOR:
            return cls()
        fields = json.loads(record.payload)
        known = {name: fields[name] for name in cls.__slots__ if name in fields}
        known.update(position=Position(*fields["position"]), ahead=tuple(fields["ahead"]))
        return cls(**known)
