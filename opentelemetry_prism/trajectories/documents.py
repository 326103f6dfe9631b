"""What the commands print and the routes answer. The key of an unknown value is absent."""

import math
from collections.abc import Sequence

from opentelemetry_prism.trajectories import cutting, fields
from opentelemetry_prism.trajectories.filters import NONE, Filter
from opentelemetry_prism.trajectories.format import Record, known
from opentelemetry_prism.trajectories.index import Index
from opentelemetry_prism.trajectories.lines import skim
from opentelemetry_prism.trajectories.reader import whole_record
from opentelemetry_prism.trajectories.rows import Row, row_of, totals
from opentelemetry_prism.trajectories.story import story

VERSION = 1
DEFAULT_LIMIT = 200

_PREVIEW = 160
_LISTED = ("ts", "repo", "issue", "stage", "agent_role", "backend", "session_id", "trace_id", "status")
_ALSO_LISTED = ("error_type", "run_usage", "truncated", "step_counts")


class RunLookupError(LookupError):
    """The message names the cause and the next step."""


def listing(
    index: Index, wanted: Filter, limit: int = DEFAULT_LIMIT, offset: int = 0, *, choices: bool = False
) -> Record:
    """The summary covers every match. `choices` adds the values that each filter can take, and the file's
    revision.
    """
    with index.current():
        rows = index.matches(wanted)
        document = {
            "version": VERSION,
            "runs": [_entry(row, index.line(row)) for row in rows[offset : offset + limit]],
            "summary": totals(rows),
            "file": str(index.path.absolute()),
            "total": len(index.rows),
            "skipped_lines": index.skipped_lines,
            "problem": index.problem,
            "choices": _choices(index.rows, wanted) if choices else None,
            "revision": index.revision if choices else None,
        }
    return known(document)


def find(index: Index, reference: str | None, trace_id: str | None = None) -> Record:
    """`reference` is the whole or the start of a run id or a trace id, and None is the newest run.

    A run that was resumed has a record in each of its traces. Without `trace_id` it is the newest.
    """
    with index.current():
        if not index.rows:
            raise RunLookupError(index.problem or f"No trajectories in {str(index.path)!r} yet.")
        rows: Sequence[Row] = [row for row in index.rows if not trace_id or row.trace_id == trace_id]
        if reference is not None:
            rows = _named(rows, reference)
        if not rows:
            raise RunLookupError(f"No trajectory matches {reference!r}. It may have been pruned or rotated.")
        if record := whole_record(index.line(rows[0])):
            return record
    raise RunLookupError(f"The line of run {rows[0].run_id!r} is damaged, at byte {rows[0].offset:,}.")


def recorded(index: Index, run_id: str) -> bool:
    with index.current():
        return any(row.run_id == run_id for row in index.rows)


def facts(record: Record) -> Record:
    """What a run's card says beyond the record itself."""
    row, usage = row_of(record), record.get("run_usage", {})
    includes = usage.get("input_includes_cache")
    turns = [turn | _input(turn, includes) for turn in record.get("turns", ())]
    return {
        **_derived(row),
        "failed_tool_calls": cutting.tally(record.get("steps", ()))["failed"],
        "usage": usage | _input(usage, includes),
        "turns": turns,
        "story": story(record, turns),
        **known({"truncation": _truncation(record, row)}),
    }


def _truncation(record: Record, row: Row) -> str | None:
    """What a truncated record lacks, in a sentence or two."""
    if not row.truncated:
        return None
    if row.undercounted:
        return "Truncated: the run outgrew its line, so its last steps may be missing."
    gone = cutting.tally(filter(cutting.is_marker, record.get("steps", ())))["steps"]
    whole = record["step_counts"].get("steps", gone)
    lacks = (
        f"{gone:,} of its {whole:,} steps are left out where marked" if gone else "its lists are shortened"
    )
    return f"Truncated: the run outgrew its line, so {lacks}. Its counts and usage are whole."


def _input(usage: Record, includes_cache: bool | None) -> Record:
    """`whole_input` counts the cache once. In older records only `cached_tokens` says it is included."""
    read = usage.get("cached_tokens") or usage.get("cache_read_tokens", usage.get("cached_tokens"))
    found = {} if read is None else {"cache_read_tokens": read}
    if (whole := usage.get("input_tokens")) is None:
        return found
    if not (includes_cache or usage.get("cached_tokens")):
        whole += (read or 0) + usage.get("cache_write_tokens", 0)
    hit = {"cache_hit": read / whole} if read is not None and whole and read <= whole else {}
    return found | {"whole_input": whole} | hit


def _derived(row: Row) -> Record:
    time = {"time_ms": round(row.time * 1000)} if math.isfinite(row.time) else {}
    return time | {
        "tool_calls": row.tool_calls,
        "undercounted": row.undercounted,
        "fixture": row.labels.fixture,
    }


def _entry(row: Row, line: bytes) -> Record:
    record = skimmed[0] if (skimmed := skim(line)) else {}
    listed = fields.clean({key: record.get(key) for key in (*_LISTED, *_ALSO_LISTED)})
    for key, field in (("prompt", "user_input"), ("output", "output"), ("error", "error")):
        if words := " ".join((fields.text(record.get(field)) or "")[: 4 * _PREVIEW].split()):
            listed[key] = words if len(words) <= _PREVIEW else words[: _PREVIEW - 1] + "…"
    return {"run_id": row.run_id, **listed, **_derived(row)}


def _named(rows: Sequence[Row], reference: str) -> Sequence[Row]:
    spellings = (reference, reference.lower())
    if exact := [row for row in rows if row.run_id in spellings]:
        return exact
    if in_trace := [row for row in rows if row.trace_id in spellings]:
        return in_trace
    by_run = [row for row in rows if row.run_id.startswith(spellings)]
    found = by_run + [row for row in rows if row.trace_id and row.trace_id.startswith(spellings)]
    if len({row.run_id for row in found}) > 1 and (by_run or len({row.trace_id for row in found}) > 1):
        raise RunLookupError(f"{reference!r} matches more than one run. Give more of the id.")
    return found


def _choices(rows: Sequence[Row], wanted: Filter) -> dict[str, list[str]]:
    labels = {row.labels for row in rows}
    names = ("repo", "backend", "role", "stage", "status")
    in_repo = Filter(repo=wanted.repo).by_fields(rows) if wanted.repo else ()
    choices = {name: _sorted({getattr(each, name) for each in labels}) for name in names}
    return choices | {"issue": _sorted({row.issue for row in in_repo})}


def _sorted(values: set[str | None]) -> list[str]:
    """Numbers come first, from the highest, as issues are newest first. Case makes no second name."""
    spellings = {name.lower(): name for name in sorted(filter(None, values))}
    names = sorted(spellings.values(), key=str.lower)
    numbers = sorted(filter(str.isdecimal, names), key=lambda name: (len(name), name), reverse=True)
    return numbers + [name for name in names if not name.isdecimal()] + [NONE] * (None in values)
