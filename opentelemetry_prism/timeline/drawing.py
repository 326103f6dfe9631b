"""The bars and arrows of a window, thinned to what a page can draw."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple
from zlib import crc32

from opentelemetry_prism.model.records import known, milliseconds
from opentelemetry_prism.privacy.labels import clean_code, clean_id
from opentelemetry_prism.store.lanes import FAILURES, REQUESTS, RUNS, clean
from opentelemetry_prism.store.traces import TICK_BITS
from opentelemetry_prism.timeline.cuts import Cut
from opentelemetry_prism.timeline.slices import Key

# For each of runs, tools and arrows.
MAX_DRAWN = 1000
_MAX_DRAWN_BYTES = 480_000
_MAX_KEPT = 20 * MAX_DRAWN


class _Drawn(NamedTuple):
    """`size` is about how many bytes `fields` take when printed."""

    start: int
    span_id: str
    finish: int
    size: int
    fields: dict[str, Any]


class Drawings:
    """Bars and arrows by key and row. Those that have ended are kept until their time changes."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Key, int], _Drawn] = {}

    def forget(self, ticks: Sequence[int] | None) -> None:
        if ticks is None or len(self._kept) > _MAX_KEPT:
            self._kept = {}
        elif changed := set(ticks):
            self._kept = {name: x for name, x in self._kept.items() if x.finish >> TICK_BITS not in changed}

    def draw(self, db: sqlite3.Connection, rows: Sequence[tuple[Key, int]], end: int) -> list[Any]:
        """In order of start."""
        return [each.fields.copy() for each in sorted(self._get(db, rows, end), key=itemgetter(0, 1))]

    def draw_some(self, db: sqlite3.Connection, cuts: Mapping[Key, Cut], end: int) -> tuple[list[Any], bool]:
        """Also says whether any were left out."""
        chosen = _choose(cuts, MAX_DRAWN)
        while sum(each.size for each in self._get(db, chosen, end)) > _MAX_DRAWN_BYTES:
            chosen = _choose(cuts, len(chosen) * 3 // 4)
        return self.draw(db, chosen, end), len(chosen) < sum(x.ended + len(x.open) for x in cuts.values())

    def _get(self, db: sqlite3.Connection, rows: Sequence[tuple[Key, int]], end: int) -> list[_Drawn]:
        kept, found, missing = self._kept, [], {}
        for name in rows:
            if (drawn := kept.get(name)) and drawn.finish <= end:
                found.append(drawn)
            else:
                missing[name[1]] = name[0]
        query = f"""
            SELECT spans.id, trace_id, span_id, start, finish, status, error, label, details
            FROM spans JOIN traces ON traces.id = trace WHERE spans.id IN ({",".join(map(str, missing))})"""
        for id, *row in db.execute(query) if missing else ():
            found.append(drawn := _draw(missing[id], end, *row))
            if drawn.finish <= end:
                kept[missing[id], id] = drawn
        return found


def has_failed(key: Key) -> bool:
    return key[4 if key[0] == REQUESTS else 2] in FAILURES


def _choose(cuts: Mapping[Key, Cut], most: int) -> list[tuple[Key, int]]:
    """What is open, then failures, then the rest. Each is shared out so that rare kinds stay whole."""
    opened = sorted((age, key, id) for key, each in cuts.items() for age, id in enumerate(each.open))
    chosen = [row[1:] for row in opened[: max(most // 2, most - sum(each.ended for each in cuts.values()))]]
    for failures in (True, False):
        ranked = [key for key, each in cuts.items() if each.ended and has_failed(key) is failures]
        # With more kinds than room, the first get none, and their names must not decide which.
        ranked.sort(key=lambda key: (cuts[key].ended, crc32("".join(key).encode()), key))
        for done, key in enumerate(ranked):
            if share := (most - len(chosen)) // (len(ranked) - done):
                chosen += [(key, id) for id in cuts[key].sample(share)]
    return chosen


def _draw(key: Key, end: int, trace_id: str, span_id: str, start: int, finish: int, *rest: Any) -> _Drawn:
    """How it went on after the window's end is left out."""
    status, error, label, stored = rest
    ended, details = finish <= end, json.loads(stored) if stored else {}
    if key[0] == REQUESTS:
        fields = known(id=f"{trace_id}-{span_id}", kind=key[3], sender=key[1], recipient=key[2])
        fields |= known(
            status=status if ended and key[3] != "message" else None,
            length=details.get("length"),
            reply_length=details.get("reply_length") if ended else None,
        )
    else:
        fields = known(span_id=span_id, lane=key[1], status=status if ended else "running")
        fields |= known(error=clean_code(error) if ended else None)
        if key[0] == RUNS:
            fields |= known(run_id=clean_id(details.get("id")), label=label, group=details.get("group"))
            fields |= known(model=details.get("model"))
            fields |= {x: name for x in ("service", "host") if (name := clean(details.get(x, "")))}
        else:
            fields["name"] = key[3]
    fields |= known(
        trace_id=trace_id, start_ms=milliseconds(start), end_ms=milliseconds(finish) if ended else None
    )
    return _Drawn(start, span_id, finish, len(ascii(fields)) + 8 * len(fields) + 40, fields)
