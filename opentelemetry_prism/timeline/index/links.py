"""Puts rows on shelves, under the agent that each belongs to.

A span's parent, a request's reply and a run's calls may lie in another segment, or not be written yet. What
is still unknown once a segment is read stays in its sheet as rows. Those are completed here, on `joined`,
which is never stored: so a sheet stays true whichever others are loaded or removed.
"""

import marshal
from collections import defaultdict
from collections.abc import Iterable

from opentelemetry_prism.timeline.index.coverage import Coverage
from opentelemetry_prism.timeline.index.parents import Parents
from opentelemetry_prism.timeline.index.rows import NESTED, OPEN, REPLY, REQUEST, RETRY, Row
from opentelemetry_prism.timeline.index.sheets import CALLS, REQUESTS, RUNS, TOKENS, TOOLS, Calls, Sheet
from opentelemetry_prism.timeline.shapes import YOU

TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens")
# The lane of a model call that no agent made.
NOBODY = ""
# A lane's coverage by runs, by model calls, and by model and tool calls together.
BUSY, MODEL, WORK = "busy", "model", "work"

_LAYERS = {RUNS: (BUSY,), CALLS: (MODEL, WORK), TOOLS: (WORK,)}
_OWNED = ("model", "tool", "delegation", "agent")
_MAX_DEPTH = 256
_NO_CALLS: Calls = (None, 0, 0, 0)

Covers = defaultdict[tuple[str, str], Coverage]


class Links:
    def __init__(self) -> None:
        self.joined = Sheet()
        self.covers: Covers = defaultdict(Coverage)
        self.calls: dict[int, Calls] = {}
        self.asked: dict[int, Row] = {}
        self._replies: dict[int, Row] = {}
        self._parents = Parents()
        # The parents of spans that have only started, and the spans of run ids.
        self._hints: dict[int, int] = {}
        self._lanes: dict[int, str] = {}
        self._pending: list[Row] = []
        self._claims: list[Row] = []
        self._waiting: defaultdict[int, list[Row]] = defaultdict(list)
        self._taken_for_root: set[int] = set()

    def repeats(self, sheet: Sheet) -> bool:
        return self._parents.has_any_of(sheet)

    def absorb(self, sheet: Sheet) -> None:
        """Takes in a sheet that was filled earlier."""
        self._parents.add(sheet)
        self._lanes.update(sheet.lanes)
        both = {
            key: _sum(self.calls[key], sheet.calls[key]) for key in self.calls.keys() & sheet.calls.keys()
        }
        self.calls.update(sheet.calls | both)
        for key, shelf in sheet.shelves.items():
            for layer in _LAYERS.get(key[0], ()):
                self.covers[key[1], layer].extend(shelf.starts, shelf.ends)
        for row in sheet.open.values():
            self._learn(row, self._hints)
        for row in sheet.messages.values():
            self._hold(row)
        self._pending += sheet.loose
        self._claims += sheet.claims
        self._wake(sheet.keys)

    def fold(self, sheet: Sheet, ended: list[Row], started: Iterable[Row] = ()) -> None:
        """Adds new rows to a sheet. A span that is already known is passed over."""
        rows, starts, known = [], [row.start for row in ended], self._parents.unpacked
        self._parents.unpack_between(min(starts, default=OPEN), max(starts, default=0))
        for row in ended:
            if row.key not in known:
                self._learn(row, known)
                rows.append(row)
        for row in started:
            self._learn(row, self._hints)
            self._wake([row.key])
        keys = [row.key for row in rows]
        sheet.keys.extend(keys)
        sheet.parents.extend([row.parent for row in rows])
        self._wake(keys)
        # Two instrumentations of one call give a span inside a span. The inner one counts.
        inner = {
            (row.parent, _echo(row))
            for row in rows
            if row.kind == "tool" or (row.tokens and (not row.facts or row.facts == RETRY))
        }
        for row in rows:
            if row.kind in _OWNED and (row.key, _echo(row)) not in inner:
                self._file_ended(sheet, row)
            elif row.kind == REQUEST:
                sheet.messages[row.key] = self._hold(row)
        for row in rows:
            if row.kind == REPLY and row.parent in sheet.messages and row.parent in self.asked:
                del sheet.messages[row.parent]
                _file_message(sheet, self.asked.pop(row.parent), row)
            elif row.kind == REPLY:
                sheet.messages[row.key] = self._hold(row)

    def settle(self) -> None:
        """Completes what can now be completed."""
        pending, self._pending = self._pending, []
        for row in pending:
            above = self._above(row)
            if above and above not in self._lanes:
                self._waiting[above].append(row)
            if row.kind == "agent":
                self._revise_root(row, above)
            elif not above or above in self._lanes:
                self._file_under(self.joined, row, above, self.covers)
        for key in self.asked.keys() & self._replies.keys():
            _file_message(self.joined, self.asked.pop(key), self._replies.pop(key))
        while self._claims:
            self._file_claim(self._claims.pop())

    def unended(self, rows: Iterable[Row], since: int) -> tuple[Sheet, Covers]:
        """Shelves for one read: of these running or lost rows, and of requests unanswered since a time."""
        sheet, covers = Sheet(), Covers(Coverage)
        for row in rows:
            if row.kind in _OWNED and self._parents.get(row.key) is None:
                above = self._above(row)
                if row.kind == "agent":
                    _file_run(sheet, row, covers)
                self._file_under(sheet, row, above if above in self._lanes else 0, covers)
        for row in self.asked.values():
            if row.start >= since:
                _file_message(sheet, row, None)
        return sheet, covers

    def ancestors(self, key: int) -> Iterable[int]:
        for _ in range(_MAX_DEPTH):
            if not (key := self._parent(key) or 0):
                return
            yield key

    def _parent(self, key: int) -> int | None:
        return self._hints[key] if key in self._hints else self._parents.get(key)

    def _learn(self, row: Row, parents: dict[int, int]) -> None:
        parents[row.key] = row.parent
        if row.kind == "agent":
            self._lanes[row.key] = row.name
        if row.run and row.kind in ("agent", "workflow"):
            self._hints[row.run] = row.key

    def _wake(self, keys: Iterable[int]) -> None:
        for key in self._waiting.keys() & keys if self._waiting else ():
            self._pending += self._waiting.pop(key)

    def _hold(self, message: Row) -> Row:
        if message.kind == REQUEST:
            self.asked[message.key] = message
        elif message.end < self._replies.setdefault(message.parent, message).end:
            self._replies[message.parent] = message
        return message

    def _above(self, row: Row) -> int:
        """The nearest agent above, 0 if there is none, or else the first ancestor that is unknown."""
        key, run = row.parent, 0 if row.kind == "agent" else self._hints.get(row.run, 0)
        for _ in range(_MAX_DEPTH):
            if not key or key in self._lanes:
                return 0 if key == row.key else key
            if (parent := self._parent(key)) is None:
                # An app's own span is unknown until it ends, but the row names its run.
                if not run:
                    return key
                parent, run = run, 0
            key = parent
        return 0

    def _file_ended(self, sheet: Sheet, row: Row) -> None:
        if row.kind == "agent":
            sheet.lanes[row.key] = row.name
            _file_run(sheet, row, self.covers)
            if row.tokens:
                sheet.claims.append(row)
                self._claims.append(row)
        above = self._above(row)
        if not above or above in self._lanes:
            self._file_under(sheet, row, above, self.covers)
        else:
            sheet.loose.append(row)
            self._pending.append(row)

    def _file_under(self, sheet: Sheet, row: Row, run: int, covers: Covers) -> None:
        kind, lane = row.kind, self._lanes.get(run, NOBODY)
        if kind == "model":
            nested = row.facts == NESTED
            if not nested and (run or row.facts != RETRY):  # Outside agents, a call counts once.
                _put(sheet, (CALLS, lane), row, None, covers)
            if run:
                self._spend(sheet, run, None if row.embeds or nested else row.name, row)
        elif kind == "agent" and not run:
            sheet.shelves[REQUESTS, YOU, row.name, "run"].add(row.start, row.end, _request_item(row))
        elif kind == "agent":
            if run not in self.calls:  # Says that something beneath that run is counted.
                self.calls[run] = sheet.calls[run] = _NO_CALLS
        elif kind == "tool" and run:
            item = marshal.dumps((row.ids, row.key, row.error))
            _put(sheet, (TOOLS, lane, row.status, row.name), row, item, covers)
        elif kind == "delegation" and run:
            sheet.shelves[REQUESTS, lane, row.name, kind].add(row.start, row.end, _request_item(row))

    def _spend(self, sheet: Sheet, run: int, model: str | None, row: Row) -> None:
        given, made, cached = row.tokens or (None, None, None)
        spent = (model, given or 0, made or 0, cached or 0)
        for table in (sheet.calls, self.calls):
            table[run] = _sum(table[run], spent) if run in table else spent
        if row.tokens:
            _file_tokens(sheet, self._lanes[run], row.end, row.tokens)

    def _revise_root(self, row: Row, above: int) -> None:
        """Until its ancestors say otherwise, a run is a root: its parent may be on another host."""
        if above not in self._lanes and row.key not in self._taken_for_root:
            self._taken_for_root.add(row.key)
            self._file_under(self.joined, row, 0, self.covers)
        elif above in self._lanes:
            if row.key in self._taken_for_root:
                self.joined.shelves[REQUESTS, YOU, row.name, "run"].remove(row.end, _request_item(row))
            self._file_under(self.joined, row, above, self.covers)

    def _file_claim(self, row: Row) -> None:
        """A runtime's own total adds what its calls lack. Another library's may cover sub-agents too."""
        _, *counted = self.calls.get(row.key, _NO_CALLS)
        if row.tokens and (row.facts[3] or not self._has_work_beneath(row.key)):
            pairs = zip(row.tokens, counted, strict=True)
            rest = [None if own is None else max(own - calls, 0) for own, calls in pairs]
            _file_tokens(self.joined, row.name, row.end, rest)

    def _has_work_beneath(self, run: int) -> bool:
        calls = self.calls.get(run)
        return calls is not None and (calls == _NO_CALLS or any(calls[1:]))


def _echo(row: Row) -> object:
    return row.name if row.kind == "tool" else (row.kind == "model" and (row.embeds,)) or row.key


def _sum(old: Calls, new: Calls) -> Calls:
    return new[0] or old[0], old[1] + new[1], old[2] + new[2], old[3] + new[3]


def _put(sheet: Sheet, key: tuple[str, ...], row: Row, item: bytes | None, covers: Covers) -> None:
    sheet.shelves[key].add(row.start, row.end, item)
    for layer in _LAYERS[key[0]]:
        covers[key[1], layer].add(row.start, row.end)


def _file_run(sheet: Sheet, row: Row, covers: Covers) -> None:
    item = marshal.dumps((row.ids, row.key, row.error, *row.facts[:3]))
    _put(sheet, (RUNS, row.name, row.status), row, item, covers)


def _file_tokens(sheet: Sheet, lane: str, time: int, tokens: Iterable[int | None]) -> None:
    for field, amount in zip(TOKEN_FIELDS, tokens, strict=True):
        if amount is not None:
            sheet.shelves[TOKENS, lane, field].add(min(amount, OPEN), time)


def _request_item(row: Row, *lengths: int | None) -> bytes:
    # Format 2 has no shared references, so equal values give equal bytes.
    return marshal.dumps((row.ids, row.key, None if lengths else row.status, *lengths), 2)


def _file_message(sheet: Sheet, request: Row, reply: Row | None) -> None:
    sender, length = request.facts
    item = _request_item(request, length, reply.facts[1] if reply else None)
    end = max(reply.end, request.start) if reply else OPEN
    sheet.shelves[REQUESTS, sender, request.name, "message"].add(request.start, end, item)
