"""The journal's model calls and tool calls by their own ids, and the segments that hold each trace.

It lives in a temporary SQLite file, so that memory does not grow with the journal.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opentelemetry_prism import conventions as c
from opentelemetry_prism.ingest import unfinished
from opentelemetry_prism.journal.format import TRACE_ID, NewerFormatError
from opentelemetry_prism.journal.reader import StoredSpan, read_segment
from opentelemetry_prism.journal.slots import DiskSlot, list_slots
from opentelemetry_prism.model.decoding import decode_span
from opentelemetry_prism.model.dialects import count, text
from opentelemetry_prism.model.senders import GEMINI_CALL
from opentelemetry_prism.pricing.charges import read_charges

_TABLES = """
    CREATE TABLE work (key BLOB PRIMARY KEY, trace, span, parent, run_id, session, turn, fullness)
        WITHOUT ROWID;
    CREATE TABLE homes (trace, segment, PRIMARY KEY (trace, segment)) WITHOUT ROWID;"""
_PUT = """
    INSERT INTO work VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET
        trace = ?2, span = ?3, parent = ?4, run_id = ?5, session = ?6, turn = ?7, fullness = ?8
    WHERE ?8 > fullness"""
_SIGNS_OF_WORK = tuple(sign.encode() for sign in (c.RESPONSE_ID, c.TOOL_CALL_ID, GEMINI_CALL))
OPEN, ENDED = 0, 1
# No report is fuller, so none is taken for a recount.
_FINAL = 2**62


class Place(NamedTuple):
    """Where the fullest span of a call is. Ids are in hex. A tool's `fullness` is OPEN or ENDED."""

    trace: str
    span: str
    parent: str | None
    run_id: str | None
    session: str | None
    turn: int | None
    fullness: int


def call_key(response_id: str) -> str:
    return f"call {response_id}"


def session_key(session: str) -> str:
    """For a session whose spans do not say which of its calls each is, as Gemini CLI's do not."""
    return f"session {session}"


def tool_key(trace: str, tool_id: str) -> str:
    """Some providers number tool calls, so an id alone does not tell that two are the same."""
    return f"{trace} {tool_id}"


def fullness(attributes: Mapping[str, object]) -> int:
    """Orders the reports of one call: by its tokens, then by what else is known of its price."""
    given, made = count(attributes, c.INPUT_TOKENS), count(attributes, c.OUTPUT_TOKENS)
    if given is None or made is None:
        return 0
    charges = read_charges(attributes, given, made, None, None, None)
    details = len(charges.parts) + sum(map(bool, (charges.tier, charges.speed, charges.region)))
    return min(given + made + 1, 2**50) * 64 + details * 2 + (not charges.other)


def _as_stored(key: str) -> bytes:
    """As the journal has an id with a lone surrogate, which SQLite refuses."""
    return key.encode(errors="backslashreplace")


class SessionIndex:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)
        # The size of each segment when it was read.
        self._sizes: dict[str, int] = {}
        self.catch_up(with_work=True)

    def get(self, key: str) -> Place | None:
        row = self._db.execute("SELECT * FROM work WHERE key = ?", (_as_stored(key),)).fetchone()
        return row and Place._make(row[1:])

    def put(self, key: str, place: Place) -> None:
        self._db.execute(_PUT, (_as_stored(key), *place))

    def segments_of(self, traces: Iterable[str]) -> dict[str, int] | None:
        """With their sizes. None if one has gone since the index was made."""
        query = "SELECT segment FROM homes WHERE trace = ?"
        found = {name for trace in traces for (name,) in self._db.execute(query, (trace,))}
        # A trace's open spans are written anew whenever they change.
        if any(
            unfinished.trace_of(DiskSlot(Path(name).parent)) is None for name in found - self._sizes.keys()
        ):
            return None
        return {name: self._sizes[name] for name in found & self._sizes.keys()}

    def catch_up(self, *, with_work: bool = False) -> None:
        before, self._sizes = self._sizes, {}
        for slot in list_slots(self._directory):
            segments = slot.segments()
            for segment in segments:
                name = segment_name(slot, segment)
                self._sizes[name] = slot.size(segment)
                if self._sizes[name] != before.get(name):
                    with suppress(NewerFormatError):  # The importer tells of it.
                        self._read(slot, segment, newest=segment == segments[-1], with_work=with_work)

    def close(self) -> None:
        self._db.close()

    def _read(self, slot: DiskSlot, segment: int, *, newest: bool, with_work: bool) -> None:
        traces, is_open = set(), unfinished.trace_of(slot) is not None
        for stored in read_segment(slot, segment, newest=newest):
            traces.add(stored.payload[TRACE_ID].hex())
            if with_work:
                self._add(stored, is_open=is_open)
        homes = [(trace, segment_name(slot, segment)) for trace in traces]
        self._db.executemany("INSERT OR IGNORE INTO homes VALUES (?, ?)", homes)

    def _add(self, stored: StoredSpan, *, is_open: bool) -> None:
        if not any(sign in stored.payload for sign in _SIGNS_OF_WORK):
            return
        span = decode_span(stored)
        attributes = span.attributes
        session, turn = text(attributes, c.CONVERSATION_ID), count(attributes, c.TURN)
        if session and span.part_of and span.name == GEMINI_CALL:
            key, rank = session_key(session), _FINAL
        elif response_id := text(attributes, c.RESPONSE_ID):
            key, rank = call_key(response_id), fullness(attributes)
        else:
            key = tool_key(span.trace_id, text(attributes, c.TOOL_CALL_ID) or "")
            rank = OPEN if is_open else ENDED
        self.put(key, Place(span.trace_id, span.span_id, span.parent_id, span.run_id, session, turn, rank))


def segment_name(slot: DiskSlot, segment: int) -> str:
    """Its path within the journal."""
    return f"{slot.path.name}/{slot.segment_path(segment).name}"
