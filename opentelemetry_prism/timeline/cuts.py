"""What the store holds of one window, by key."""

import sqlite3
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from opentelemetry_prism.model.spans import OPEN
from opentelemetry_prism.timeline.slices import ID_BITS, LAYERS, RANK_BITS, Cover, Key, Part, Slices

# How long before a window's end a message may have been sent, and still show as unanswered.
REQUEST_HORIZON_NS = 24 * 3600 * 10**9
_ID_MASK = (1 << ID_BITS) - 1


@dataclass(slots=True)
class Cut:
    """One key's rows that `ended` in the window, and the ids of those `open` at its end, oldest first."""

    ended: int = 0
    begun: int = 0
    length: int = 0
    open: list[int] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)

    def sample(self, most: int) -> list[int]:
        """Spread over the window, and mostly the same ones as it moves on."""
        limit = (2 * most + 16 << RANK_BITS) // max(self.ended, 1) << ID_BITS
        found = [each for part in self.parts for each in part.ranked[: bisect_left(part.ranked, limit)]]
        return [each & _ID_MASK for each in sorted(found)[:most]]

    def first(self) -> int:
        return self.parts[0].ids[0]

    def latest(self, most: int) -> list[int]:
        return [id for part in self.parts[-most:] for id in part.ids[-most:]][-most:]


class View:
    """`earliest` is the first start of any work in it. `working` are the delegations with open work."""

    def __init__(self, db: sqlite3.Connection, slices: Slices, start: int, end: int) -> None:
        self.cuts: defaultdict[Key, Cut] = defaultdict(Cut)
        self.tokens: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.covers: defaultdict[tuple[str, str], list[Cover]] = defaultdict(list)
        self.working: set[str] = set()
        self.earliest = start
        for each in slices.between(db, start, end):
            for key, part in each.parts.items():
                cut = self.cuts[key]
                cut.parts.append(part)
                cut.ended += len(part.ids)
                cut.begun += len(part.ids)
                cut.length += part.length
                if part.early:
                    cut.begun -= bisect_left(part.early, start)
                    if key[0] in LAYERS:
                        self.earliest = min(self.earliest, part.early[0])
            for lane, tokens in each.tokens.items():
                self.tokens[lane].update(tokens)
            for name, cover in each.covers.items():
                self.covers[name].append(cover)
        self._add_open(db, start, end)

    def _add_open(self, db: sqlite3.Connection, start: int, end: int) -> None:
        query = f"""
            SELECT spans.id, start, figure, request, trace_id || '-' || delegation
            FROM spans CROSS JOIN traces ON traces.id = trace
            WHERE finish > ?1 AND start <= ?1 AND (start >= ?2 OR finish < {OPEN} OR open)
            ORDER BY +start, span_id"""
        opened: dict[tuple[str, str], int] = {}
        for id, began, figure, request, delegation in db.execute(query, (end, end - REQUEST_HORIZON_NS)):
            if not (request or "").endswith("\tmessage\t"):
                self.working.add(delegation)
                self.earliest = min(self.earliest, began) if figure else self.earliest
            for key in (tuple(joined.split("\t")) for joined in (figure, request) if joined):
                self.cuts[key].open.append(id)
                self.cuts[key].begun += began >= start
                for layer in LAYERS.get(key[0], ()):
                    opened.setdefault((key[1], layer), began)
        for name, began in opened.items():
            self.covers[name].append(Cover([(began, end)]))
