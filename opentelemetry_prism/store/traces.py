"""Works out the rows of the traces that have changed.

A short trace is done whole. Of a long one, only these are: the changed spans, all above them, all beneath any
of those that has figures of its own to divide, and the newest spans, among which retries find their turn.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from opentelemetry_prism.model.dialects import Kind
from opentelemetry_prism.model.spans import OPEN, Span
from opentelemetry_prism.store.rows import Row, feedback_rows, rows_of
from opentelemetry_prism.store.segments import DEAD, SEALED, Files, Place, Segment

# Changes are logged by stretches of 2**33 ns, about nine seconds.
TICK_BITS = 33
SHORT_TRACE = 256
_LOGGED_CHANGES = 20_000
_INSERT = f"INSERT INTO spans VALUES (?{', ?' * (6 + len(Row._fields))})"


class _Stored:
    __slots__ = ("id", "place", "row", "run", "values")

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values, self.id, self.run = values, values[0], values[6]
        self.place, self.row = Place._make(values[2:6]), Row._make(values[7:])


class Batch:
    """Collects changes, and writes them together."""

    def __init__(self, db: sqlite3.Connection, files: Files) -> None:
        self._db, self._files = db, files
        self._arrived: defaultdict[str, list[tuple[Span, Place]]] = defaultdict(list)
        # By trace, the spans whose rows are out of date, and those that have gone.
        self._touched: defaultdict[str, set[str]] = defaultdict(set)
        self._removed: defaultdict[str, set[str]] = defaultdict(set)
        self._rows: list[tuple[Any, ...]] = []
        self._feedback: list[tuple[Any, ...]] = []
        self._runs: dict[str, int] = {}
        self._stale: set[int | None] = set()
        self._ticks: set[int] = set()
        self._next_id = 0

    def add(self, span: Span, place: Place) -> None:
        self._arrived[span.trace_id].append((span, place))

    def remove(self, segment: int, only_open: bool = False) -> None:
        for trace_id, stored in self._in_segment(segment, only_open):
            self._delete(stored)
            self._removed[trace_id].update(filter(None, (stored.row.span_id, stored.row.own_id)))
            self._touched[trace_id].update(filter(None, (stored.row.parent_id, stored.row.orphan_of)))

    def revisit_open(self, segment: Segment) -> None:
        """A sealed segment's open spans go, unless the next segment has repeated them by then."""
        for trace_id, stored in self._in_segment(segment.id, only_open=True):
            if segment.state in (SEALED, DEAD) or stored.row.status != "running":
                self._touched[trace_id].add(stored.row.span_id)

    def write(self) -> None:
        db = self._db
        self._files.segment.cache_clear()
        (self._next_id,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM spans").fetchone()
        for trace_id in {**self._arrived, **self._touched, **self._removed}:
            self._update(trace_id)
        db.executemany(_INSERT, self._rows)
        db.executemany("INSERT INTO feedback VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", self._feedback)
        for _, target, *_ in self._feedback:
            self._stale.update(
                run for (run,) in db.execute("SELECT run FROM spans WHERE own_id = ?", (target,))
            )
        db.executemany("UPDATE run_keys SET stale = 1 WHERE id = ? AND NOT stale", zip(self._stale))
        db.executemany("INSERT INTO changes (tick) VALUES (?)", zip(self._ticks - {OPEN >> TICK_BITS}))
        db.execute("DELETE FROM changes WHERE id < (SELECT max(id) FROM changes) - ?", (_LOGGED_CHANGES,))

    def _in_segment(self, segment: int, only_open: bool) -> list[tuple[str, _Stored]]:
        query = (
            "SELECT s.*, trace_id FROM spans s JOIN traces t ON t.id = trace WHERE segment = ? AND open >= ?"
        )
        return [(row[-1], _Stored(row[:-1])) for row in self._db.execute(query, (segment, int(only_open)))]

    def _delete(self, stored: _Stored) -> None:
        self._db.execute("DELETE FROM spans WHERE id = ?", (stored.id,))
        given = self._db.execute("SELECT run FROM feedback WHERE span = ?", (stored.id,)).fetchall()
        if given:
            self._db.execute("DELETE FROM feedback WHERE span = ?", (stored.id,))
        self._stale.update([stored.run], *given)
        self._ticks.add(stored.row.finish >> TICK_BITS)

    def _update(self, trace_id: str) -> None:
        db = self._db
        found = db.execute("SELECT id FROM traces WHERE trace_id = ?", (trace_id,)).fetchone()
        number = (
            found[0] if found else db.execute("INSERT INTO traces VALUES (NULL, ?)", (trace_id,)).lastrowid
        )
        trace = _Trace(db, self._files, number or 0, is_new=not found)
        touched, fresh = self._touched.get(trace_id, set()), self._removed.get(trace_id, set())
        for span, place in self._arrived.get(trace_id, ()):
            if trace.offer(span, place):
                # A start that a later segment repeats tells nothing new about the spans beneath it.
                (touched if place.open and span.span_id in trace.stored else fresh).add(span.span_id)
        for stored in trace.expire(touched):
            self._delete(stored)
            fresh.update(filter(None, (stored.row.span_id, stored.row.own_id)))
            touched.update(filter(None, (stored.row.parent_id, stored.row.orphan_of)))
        sure = trace.choose(touched, fresh)
        for span, run_key, row in rows_of([span for span, _ in trace.spans.values()]):
            if sure is None or span.span_id in sure:
                self._put(trace, span, run_key, row, is_part=sure is not None)
        if sure is None and not trace.spans and not trace.stored:
            db.execute("DELETE FROM traces WHERE id = ?", (number,))

    def _put(self, trace: "_Trace", span: Span, run_key: str | None, row: Row, *, is_part: bool) -> None:
        old, place = trace.stored.get(span.span_id), trace.spans[span.span_id][1]
        if old and is_part and old.row.details and row.details and row.finish == OPEN:
            # What only the spans that were left out say, such as the last model called, still holds.
            row = row._replace(details=json.dumps(json.loads(old.row.details) | json.loads(row.details)))
        run = None if run_key is None else self._runs.get(run_key) or self._run_number(run_key)
        values = (old.id if old else self._next_id, trace.number, *place, run, *row)
        if old is None:
            self._next_id += 1
        elif values == old.values:
            return
        else:
            self._delete(old)
        self._rows.append(values)
        self._ticks.add(row.finish >> TICK_BITS)
        self._stale.add(run)
        if span.events or row.kind == "other":
            self._feedback += ((values[0], *each) for each in feedback_rows(span, row))

    def _run_number(self, key: str) -> int:
        added = self._db.execute("INSERT OR IGNORE INTO run_keys VALUES (NULL, ?, 1)", (key,))
        query = "SELECT id FROM run_keys WHERE key = ?"
        number = added.lastrowid if added.rowcount else self._db.execute(query, (key,)).fetchone()[0]
        return self._runs.setdefault(key, number or 0)


class _Trace:
    """`stored` are the rows that have been fetched, and `spans` the spans to work the rows out from."""

    def __init__(self, db: sqlite3.Connection, files: Files, number: int, *, is_new: bool) -> None:
        self._db, self._files, self.number = db, files, number
        self.stored: dict[str, _Stored] = {}
        self.spans: dict[str, tuple[Span, Place]] = {}
        newest = f"id IN (SELECT id FROM spans WHERE trace = ?1 ORDER BY id DESC LIMIT {SHORT_TRACE + 1})"
        self._newest = [] if is_new else self._fetch(newest)
        self._is_whole = len(self._newest) <= SHORT_TRACE

    def offer(self, span: Span, place: Place) -> bool:
        """Of a span's copies, an ended one stands before an open one, and then the oldest."""
        held = self.spans.get(span.span_id)
        if other := held[1] if held else (stored := self._get(span.span_id)) and stored.place:
            winner, loser = sorted((other, place), key=self._rank)
            if winner.segment != loser.segment and not (loser.open and self._is_expired(loser)):
                self._db.execute(
                    "INSERT OR IGNORE INTO copies VALUES (?, ?)", (winner.segment, loser.segment)
                )
            if winner == other:
                return False
        self.spans[span.span_id] = span, place
        return True

    def expire(self, span_ids: Iterable[str]) -> list[_Stored]:
        found = filter(None, map(self._get, [each for each in span_ids if each not in self.spans]))
        return [self.stored.pop(each.row.span_id) for each in found if self._is_expired(each.place)]

    def choose(self, touched: set[str], fresh: set[str]) -> set[str] | None:
        """Loads the spans that are needed. Returns those whose rows can then be trusted, or None for all."""
        if self._is_whole:
            for span_id in self.stored:
                self._load(span_id)
            return None
        seen: set[str] = set()
        newest = sorted(
            self._newest, key=lambda span_id: self.stored[span_id].id if span_id in self.stored else 0
        )
        self._spread([*touched, *fresh, *newest[SHORT_TRACE // 2 :]], fresh, seen)
        sure = seen.copy()
        self._spread(newest, fresh, seen)
        return sure

    def _spread(self, pending: list[str], fresh: set[str], seen: set[str]) -> None:
        below: list[tuple[str, bool]] = [(each, each in fresh) for each in pending]
        opened: set[str] = set()
        while below:
            key, with_all_beneath = below.pop()
            span = self._load(key)
            if key not in seen:
                seen.add(key)
                if span is None:  # It may be the id of a run.
                    below += ((each, False) for each in self._fetch("own_id = ?2 AND +trace = ?1", key))
                elif span.parent_id:
                    known = self._load(span.parent_id) or not span.run_id
                    below.append((span.parent_id if known else span.run_id or "", False))
            has_figures = span and (span.end_ns is not None or span.operation.kind is Kind.MODEL)
            if (with_all_beneath or has_figures) and key not in opened:
                opened.add(key)
                beneath = self._fetch("trace = ?1 AND parent_id = ?2", key)
                if span is None or span.operation.kind in (Kind.AGENT, Kind.WORKFLOW):
                    beneath += self._fetch("trace = ?1 AND orphan_of = ?2", (span and span.run_id) or key)
                below += ((each, True) for each in beneath)

    def _fetch(self, condition: str, *values: str) -> list[str]:
        rows = self._db.execute(f"SELECT * FROM spans WHERE {condition}", (self.number, *values)).fetchall()
        self.stored.update({row[7]: _Stored(row) for row in rows if row[7] not in self.stored})
        return [row[7] for row in rows]

    def _get(self, span_id: str) -> _Stored | None:
        if span_id not in self.stored and not self._is_whole:
            self._fetch("trace = ?1 AND span_id = ?2", span_id)
        return self.stored.get(span_id)

    def _load(self, span_id: str) -> Span | None:
        stored = None if span_id in self.spans else self._get(span_id)
        if stored and (span := self._files.load(stored.place)):
            self.spans[span_id] = span, stored.place
        return self.spans[span_id][0] if span_id in self.spans else None

    def _is_expired(self, place: Place) -> bool:
        segment = self._files.segment(place.segment)
        return bool(place.open) and (segment is None or segment.state == SEALED)

    def _rank(self, place: Place) -> tuple[object, ...]:
        segment = self._files.segment(place.segment)
        age = (segment.number, segment.slot) if segment else (OPEN, "")
        return self._is_expired(place), place.open, *age, place.position
