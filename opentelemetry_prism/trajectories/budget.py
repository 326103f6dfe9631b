"""Fits a record into one line."""

from typing import Any

from opentelemetry_prism.trajectories import cutting
from opentelemetry_prism.trajectories.cutting import Entry, size
from opentelemetry_prism.trajectories.format import MAX_LINE_BYTES, Record, encode
from opentelemetry_prism.trajectories.values import table

_MAX_NAME_LIST_BYTES = 20_000
NAME_LISTS = ("tools", "skills_triggered", "skills_available")

_CHARGED = ("turns", "source_items", "steps")
_FLAGS = {"truncated": True, "source_items_truncated": True}


def fit(record: Record) -> Record:
    """Texts are already cut, so all but the lists of a record always has room.

    One that loses entries gets `step_counts`, unless it came with steps missing that nothing counts.
    """
    record = {key: value for key, value in record.items() if value not in (None, "", [], {})}
    if len(encode(record)) < MAX_LINE_BYTES:
        return record
    fitted = {key: value for key, value in record.items() if key not in _CHARGED}
    turns, items, steps = (list(map(Entry.of, record.get(key, ()))) for key in _CHARGED)
    if not record.get("truncated"):
        fitted["step_counts"] = cutting.tally(record.get("steps", ()))
    for key in filter(record.get, NAME_LISTS):
        fitted[key] = _ends(list(map(Entry.of, record[key])), _MAX_NAME_LIST_BYTES)
    room = MAX_LINE_BYTES - len(b"\n") - len(encode(fitted | _FLAGS | {key: [] for key in _CHARGED}))
    if room < 0:
        raise ValueError(f"The record passes {MAX_LINE_BYTES:,} bytes even without its steps and turns.")

    cutting.cut(steps, room - min(size(turns) + size(items), room // 3), room)
    standing = [entry for _, entry in cutting.marked(steps)]
    room -= size(standing)
    turns = _of_kept_steps(turns, standing)
    fitted["turns"] = _ends(turns, room - min(size(items), room // 2))
    fitted["source_items"] = _ends(items, room - size(turns))
    fitted["steps"] = [entry.value for entry in standing]

    shorter = {key for key in (*NAME_LISTS, *_CHARGED) if len(fitted.get(key, ())) < len(record.get(key, ()))}
    if shorter or not all(step.kept for step in steps):
        fitted["truncated"] = True
    elif not record.get("truncated"):
        del fitted["step_counts"]
    if "source_items" in shorter:
        fitted["source_items_truncated"] = True
    return {key: value for key, value in fitted.items() if value != []}


def _ends(entries: list[Entry], room: int) -> list[Any]:
    cutting.keep_ends(entries, room)
    return [entry.value for entry in entries if entry.kept]


def _of_kept_steps(turns: list[Entry], steps: list[Entry]) -> list[Entry]:
    """A turn goes with its steps."""
    named = {str(step["turn"]) for entry in steps if "turn" in (step := table(entry.value))}
    if not named or not any(cutting.is_marker(entry.value) for entry in steps):
        return turns
    return [turn for turn in turns if str(table(turn.value).get("turn")) in named]
