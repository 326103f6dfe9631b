"""Which steps a run keeps when they do not all fit: its first, its last and its failures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.format import Record
from opentelemetry_prism.trajectories.values import count, table

# The characters that a text keeps at each end, tried in turn.
_RESULT_LENGTHS = (1000, 500, 250, 100)
_OTHER_LENGTHS = (1000, 500, 250)
_LEAST_LENGTH = 25
# A text that would lose no more than this is not worth the words that say so.
_ELISION_LENGTH = 40
_STEPS_AT_EACH_END = 4
_MAX_OPEN_CALLS = 64
# Enough for counts in the billions.
_MARKER_BYTES = 180


@dataclass(slots=True, eq=False)
class Entry:
    """An item of one of a record's lists, with the bytes that it takes there."""

    value: Any
    size: int
    kept: bool = True

    @staticmethod
    def of(value: object) -> "Entry":
        return Entry(value, len(format.encode(value)) + len(b","))


def size(entries: Iterable[Entry]) -> int:
    return sum([entry.size for entry in entries if entry.kept])


def keep_ends(entries: Sequence[Entry], room: int) -> None:
    """Keeps as many of the last and of the first as fit, in about equal bytes."""
    first, last, head, tail = 0, len(entries) - 1, 0, 0
    while first <= last and head + tail + entries[first if head < tail else last].size <= room:
        if head < tail:
            head, first = head + entries[first].size, first + 1
        else:
            tail, last = tail + entries[last].size, last - 1
    for entry in entries[first : last + 1]:
        entry.kept = False


def cut(steps: Sequence[Entry], room: int, most: int, *, running: bool = False) -> None:
    """Shortens texts, and only then leaves steps out. The failures alone may take up to `most` bytes.

    While a run is `running`, a call that has no result yet may still fail.
    """
    chosen = _important(steps, running=running)
    important = [step for step in steps if step in chosen]
    ordinary = [step for step in steps if step not in chosen]
    results = [step for step in ordinary if table(step.value).get("kind") == format.TOOL_RESULT]
    _shorten(results, _RESULT_LENGTHS, room - size(steps) + size(results))
    _shorten(ordinary, _OTHER_LENGTHS, room - size(important))
    if size(steps) <= room:
        return
    # A cut may follow each row of important steps, and fall at both ends and in the middle.
    markers = _MARKER_BYTES * (4 + sum(kept for kept, _ in groupby(steps, chosen.__contains__)))
    _shorten(important, _RESULT_LENGTHS, max(room - size(ordinary), room // 2 - markers))
    if size(steps) <= room:
        return
    _shorten(important, (_LEAST_LENGTH,), most - markers)
    if size(important) + markers > most:
        _keep_ends_with_markers(steps, chosen, most - 4 * _MARKER_BYTES)
    keep_ends(ordinary, room - markers - size(important))


def marked(steps: Iterable[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """What stands in the record, each with the step in whose place it is. Adjacent cuts become one."""
    for is_cut, row in groupby(steps, lambda step: not step.kept or is_marker(step.value)):
        if is_cut:
            gone = list(row)
            omitted = tally(step.value for step in gone)
            yield gone[0], Entry.of({"kind": format.CUT, "content": words(omitted), "omitted": omitted})
        else:
            yield from ((step, step) for step in row)


def words(omitted: Record) -> str:
    steps, calls, failed = (omitted.get(key, 0) for key in format.STEP_COUNTS)
    among = [f"{calls:,} tool call{'s' * (calls != 1)}"] * bool(calls) + [f"{failed:,} failed"] * bool(failed)
    return f"{steps:,} step{'s' * (steps != 1)} left out" + f" ({', '.join(among)})" * bool(among)


def is_marker(step: object) -> bool:
    return table(step).get("kind") == format.CUT


def tally(steps: Iterable[object]) -> Record:
    """The counts of `format.STEP_COUNTS`, with all that the markers among the steps stand for."""
    counts: Counter[str] = Counter()
    for step in map(table, steps):
        if is_marker(step):
            counts.update({key: count(value) or 0 for key, value in table(step.get("omitted")).items()})
        else:
            counts["steps"] += 1
            counts["tool_calls"] += step.get("kind") == format.TOOL_CALL
            counts["failed"] += step.get("status") == c.ERROR
    return {key: counts[key] for key in format.STEP_COUNTS}


def _important(steps: Sequence[Entry], *, running: bool) -> set[Entry]:
    """The first and last few, and each failed result with its call."""
    chosen = {*steps[:_STEPS_AT_EACH_END], *steps[-_STEPS_AT_EACH_END:]}
    open_calls: dict[str, Entry] = {}
    for entry in steps:
        step = table(entry.value)
        key = str(step.get("tool_id") or step.get("name"))
        call = (
            open_calls.pop(key, None) if step.get("kind") in (format.TOOL_CALL, format.TOOL_RESULT) else None
        )
        if step.get("kind") == format.TOOL_CALL:
            open_calls[key] = entry
        elif step.get("status") == c.ERROR:
            chosen.update((entry, call or entry))
    return chosen.union(list(open_calls.values())[-_MAX_OPEN_CALLS:] if running else ())


def _shorten(steps: Sequence[Entry], lengths: Iterable[int], room: int) -> None:
    for length in lengths:
        if size(steps) <= room:
            return
        for entry in steps:
            text = table(entry.value).get("content")
            if isinstance(text, str) and len(text) > 2 * length + _ELISION_LENGTH:
                entry.value = entry.value | {"content": format.elide(text, length)}
                entry.size = Entry.of(entry.value).size


def _keep_ends_with_markers(steps: Sequence[Entry], chosen: set[Entry], room: int) -> None:
    """For more failures than fit. Each row of them pays for the marker that follows it."""
    charged = [
        Entry(step, step.size + _MARKER_BYTES * (following not in chosen))
        for step, following in zip(steps, [*steps[1:], steps[-1]], strict=True)
        if step in chosen
    ]
    keep_ends(charged, room)
    for entry in charged:
        entry.value.kept = entry.kept
