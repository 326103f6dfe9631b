"""Finding one run. The store says which traces it is in, and their spans are read from the journal."""

import sqlite3
from dataclasses import dataclass

from opentelemetry_prism.model.spans import OPEN
from opentelemetry_prism.runs.recounts import merge_recounts
from opentelemetry_prism.runs.roots import RUN_KINDS, Run, find_runs
from opentelemetry_prism.store.listing import ListedRun, listed_runs
from opentelemetry_prism.store.segments import Files, Place, damaged_records

_OF_RUN_KIND = f"kind IN {tuple(kind.value for kind in RUN_KINDS)}"


class RunLookupError(LookupError):
    """The message names the cause and the next step."""


@dataclass(frozen=True, slots=True)
class Found:
    run: Run
    listed: ListedRun
    others: tuple[Run, ...]  # The rest of its trace's runs, oldest first.
    damaged_records: int | None


def last_run(db: sqlite3.Connection) -> int | None:
    """The run in which an agent, workflow or model call last started or ended. A lost one only started."""
    ended = f"SELECT finish, run FROM spans WHERE finish < {OPEN} AND status != 'lost' AND {_OF_RUN_KIND}"
    last = db.execute(f"{ended} ORDER BY finish DESC LIMIT 1").fetchone() or (0, None)
    begun = f"SELECT start, run FROM spans WHERE finish > ? AND {_OF_RUN_KIND} ORDER BY start DESC LIMIT 1"
    run: int | None = max([last, *db.execute(begun, last[:1])], key=lambda row: row[0])[1]
    return run


def named_run(db: sqlite3.Connection, reference: str) -> int | None:
    """`reference` is the whole or the start of a run id or a trace id.

    A sub-agent's id gives the run that it is part of, and a trace id gives that trace's last run.
    """
    given = reference.encode(errors="replace").decode()
    exact = "SELECT run FROM spans WHERE own_id IN (?, ?) ORDER BY start DESC LIMIT 1"
    by_id = "SELECT DISTINCT run FROM spans WHERE own_id BETWEEN ?1 AND ?1 || x'ff' LIMIT 2"
    by_trace = """
        SELECT (
            SELECT run FROM spans WHERE trace = traces.id AND root ORDER BY start DESC, span_id DESC LIMIT 1
        ) run
        FROM traces WHERE trace_id BETWEEN ?1 AND ?1 || x'ff' AND run IS NOT NULL LIMIT 2"""
    matches = {run for (run,) in db.execute(exact, (given, given.lower()))} or {
        run
        for query in (by_id, by_trace)
        for each in {given, given.lower()}
        for (run,) in db.execute(query, (each,))
    }
    if len(matches) > 1:
        raise RunLookupError(f"{reference!r} matches more than one run. Give more of the id.")
    return matches.pop() if matches else None


def load_run(db: sqlite3.Connection, files: Files, number: int) -> Found | None:
    """None if retention has just removed it."""
    query = """
        SELECT segment, position, size, open FROM spans
        WHERE trace IN (SELECT trace FROM spans WHERE run = ? AND root = 1) ORDER BY segment, position"""
    spans = [files.load(Place._make(row)) for row in db.execute(query, (number,)).fetchall()]
    runs = find_runs(filter(None, spans))
    # The store does not know of a record that was damaged after it read it.
    unreadable = sum(span is None for span in spans)
    for listed in listed_runs(db, [number]):
        for run in runs:
            if run.id == listed.run_id:
                others = (x for x in runs if x is not run and x.first.trace_id == run.first.trace_id)
                merge_recounts(run)
                damaged = unreadable + (damaged_records(db, run.first.start_ns) or 0)
                return Found(run, listed, tuple(others), damaged or None)
    return None
