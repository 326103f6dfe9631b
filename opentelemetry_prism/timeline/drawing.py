"""The bars and arrows of a window, thinned to what a page can draw."""

import functools
import marshal
from collections.abc import Mapping
from typing import Any

from opentelemetry_prism.model.records import known, milliseconds
from opentelemetry_prism.timeline.index.cuts import Cut, Entry
from opentelemetry_prism.timeline.index.links import Links
from opentelemetry_prism.timeline.index.sheets import REQUESTS, RUNS, Key

# For each of runs, tools and arrows.
MAX_DRAWN = 1000
_MAX_DRAWN_BYTES = 480_000


def draw_all(cuts: Mapping[Key, Cut], links: Links) -> tuple[list[Any], bool]:
    """In order of start, and whether any were left out."""
    most = MAX_DRAWN
    while True:
        chosen = _choose(cuts, most)
        if sum(_fixed(*pair)[2] for pair in chosen) <= _MAX_DRAWN_BYTES:
            break
        most = len(chosen) * 3 // 4
    chosen.sort(key=lambda pair: pair[1][0])
    total = sum(each.ended + len(each.open) for each in cuts.values())
    return [draw(key, entry, links) for key, entry in chosen], len(chosen) < total


def draw(key: Key, entry: Entry, links: Links) -> Any:
    """A Bar or an Arrow, as the key has it."""
    fixed, span, _ = _fixed(key, entry)
    if key[0] == RUNS and (calls := links.calls.get(span)) and calls[0]:
        return fixed | {"model": calls[0]}
    return fixed.copy()


def span_of(key: Key, entry: Entry) -> int:
    return _fixed(key, entry)[1]


def _choose(cuts: Mapping[Key, Cut], most: int) -> list[tuple[Key, Entry]]:
    """What is open comes first. The rest is shared out so that rare kinds, such as failures, stay whole."""
    opened = sorted(((key, entry) for key, each in cuts.items() for entry in each.open), key=_start)
    chosen = opened[: most // 2 if any(each.ended for each in cuts.values()) else most]
    ranked = sorted(cuts.items(), key=lambda pair: pair[1].ended)
    for done, (key, each) in enumerate(ranked):
        if share := (most - len(chosen)) // (len(ranked) - done):
            chosen += [(key, entry) for entry in each.sample(share)]
    return chosen


def _start(pair: tuple[Key, Entry]) -> int:
    return pair[1][0]


@functools.lru_cache(maxsize=8 * MAX_DRAWN)
def _fixed(key: Key, entry: Entry) -> tuple[dict[str, Any], int, int]:
    """The JSON that never changes, the span's key, and about how many bytes it takes when printed."""
    start, end, item = entry
    ids, span, *facts = marshal.loads(item)
    trace_id, span_id = ids[:16].hex(), ids[16:].hex()
    if end is None:  # How it went on is later than the window.
        facts[0] = None
    if key[0] == REQUESTS:
        status, length, reply_length = (*facts, None, None)[:3]
        fields = known(id=f"{trace_id}-{span_id}", kind=key[3], sender=key[1], recipient=key[2])
        fields |= known(status=status, length=length, reply_length=None if end is None else reply_length)
    else:
        fields = known(span_id=span_id, lane=key[1], status="running" if end is None else key[2])
        if key[0] == RUNS:
            fields |= known(error=facts[0], run_id=facts[1], label=facts[2], group=facts[3])
        else:
            fields |= known(error=facts[0], name=key[3])
    fields |= known(
        trace_id=trace_id, start_ms=milliseconds(start), end_ms=None if end is None else milliseconds(end)
    )
    return fields, span, len(ascii(fields)) + 8 * len(fields) + 40
