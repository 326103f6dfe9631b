"""The bytes of a segment: checksummed records, and how to find them again after damage.

docs/journal.md describes the format. The first record's layout holds for every future version, so that a
release can always tell a newer journal from a damaged one.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple
from zlib import crc32

VERSION = 1

# No UTF-8 text holds these bytes, so no attribute's text can pass for a record.
MARKER = b"\xf5\xffPJ"
_LEAD = struct.Struct("<4sBI")  # marker, kind, checksum
_CHECKED = struct.Struct("<IIQ")  # payload length, source id, time of append
_HEAD = struct.Struct("<4sBIIIQ")
_SOURCE_HEAD = struct.Struct("<I?")  # resource length, sampled
HEAD_BYTES = _HEAD.size
TALLY_BYTES = HEAD_BYTES + 4

# A span's payload opens with its trace id and span id, each behind a two-byte protobuf tag.
ID_BYTES = 28
TRACE_ID = slice(2, 18)
SPAN_ID = slice(20, 28)


class Kind(IntEnum):
    DAMAGE = 0  # Never stored: `scan` reports unreadable bytes with it.
    VERSION = 1
    SOURCE = 2
    SPAN = 3
    START = 4
    NAME = 5
    CURSOR = 6  # Only in cursor files.
    TALLY = 7
    HOST = 8
    ALIVE = 9


class Record(NamedTuple):
    kind: int
    source_id: int
    time: int
    payload: bytes
    end: int


class NewerFormatError(Exception):
    """The segment was written by a later release."""


@dataclass(frozen=True, slots=True)
class Source:
    """Where spans came from, as the fields of OTLP's ResourceSpans and ScopeSpans other than the spans.

    `sampled` says that the process kept only some of its traces. `host` has a record of its own, and is not
    exported.
    """

    resource: bytes = b""
    scope: bytes = b""
    sampled: bool = False
    host: str | None = None
    id: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", crc32(self.encode() + (self.host or "").encode()))

    def encode(self) -> bytes:
        return _SOURCE_HEAD.pack(len(self.resource), self.sampled) + self.resource + self.scope

    @classmethod
    def decode(cls, payload: bytes) -> "Source":
        length, sampled = _SOURCE_HEAD.unpack_from(payload)
        split = _SOURCE_HEAD.size + length
        return cls(payload[_SOURCE_HEAD.size : split], payload[split:], sampled)


def frame(kind: int, source_id: int, time: int, payload: bytes) -> bytes:
    checked = _CHECKED.pack(len(payload), source_id, time) + payload
    return _LEAD.pack(MARKER, kind, crc32(checked, kind)) + checked


def version_record(time: int) -> bytes:
    return frame(Kind.VERSION, 0, time, VERSION.to_bytes(4, "little"))


def check_version(segment_start: bytes) -> None:
    for record in scan(segment_start[: HEAD_BYTES + 4], complete=False):
        version = int.from_bytes(record.payload, "little")
        if record.kind == Kind.VERSION and version > VERSION:
            raise NewerFormatError(f"format {version}, and this release reads format {VERSION}")


def encode_name(stand_in: str, name: str) -> bytes:
    return f"{stand_in}\0{name}".encode(errors="backslashreplace")


def decode_name(payload: bytes) -> tuple[str, str]:
    stand_in, _, name = payload.decode().partition("\0")
    return stand_in, name


def scan(data: bytes, *, complete: bool, offset: int = 0, starts: bool = True) -> Iterator[Record]:
    """The records in `data`, which lies at `offset` in its segment.

    Unreadable bytes give one DAMAGE record for each record that they seem to have held. At the very end
    they may be a write in progress, so there they count only if the segment is `complete`. Without
    `starts`, start records are stepped over unread wherever that is safe.
    """
    at = good = 0
    size = len(data)
    unpack, new, lead, last = _HEAD.unpack_from, tuple.__new__, _LEAD.size, size - HEAD_BYTES
    skipped = None if starts else int(Kind.START)
    while 0 <= at <= last:
        marker, kind, checksum, length, source_id, time = unpack(data, at)
        end = at + HEAD_BYTES + length
        if kind == skipped and at == good and data.find(MARKER, at + 1) == end:
            at = good = end
            continue
        if marker != MARKER or end > size or crc32(data[at + lead : end], kind) != checksum:
            at = data.find(MARKER, at + 1)
            continue
        if at > good:
            yield from _damage(data, good, at, offset)
        yield new(Record, (kind, source_id, time, data[at + HEAD_BYTES : end], offset + end))
        at = good = end
    if complete and good < size:
        yield from _damage(data, good, size, offset)


def count_spans(data: bytes) -> int:
    """Far quicker than `scan`, because it does not verify the records."""
    return data.count(MARKER + bytes([Kind.SPAN]))


def tally_record(spans: int, time: int) -> bytes:
    return frame(Kind.TALLY, 0, time, spans.to_bytes(4, "little"))


def read_tally(segment_end: bytes) -> int | None:
    """How many spans a full segment says that it holds, from its last TALLY_BYTES."""
    for record in scan(segment_end, complete=False):
        if record.kind == Kind.TALLY:
            return int.from_bytes(record.payload, "little")
    return None


def _damage(data: bytes, start: int, end: int, offset: int) -> list[Record]:
    return [Record(Kind.DAMAGE, 0, 0, b"", offset + end)] * (1 + data.count(MARKER, start + 1, end))
