"""A run's spans without their attributes, from the store alone, for a page that draws a big run."""

import json
import sqlite3
import time
from typing import Any

from opentelemetry_prism.model.costs import UNITS
from opentelemetry_prism.model.records import VERSION, known, milliseconds
from opentelemetry_prism.model.spans import OPEN, Span
from opentelemetry_prism.store.listing import listed_runs
from opentelemetry_prism.store.segments import Files, Place, damaged_records

# Each is absent where it is unknown, or is what most spans have. Tokens and cost are the span's own share.
_FIELDS = {
    "id": "span_id",
    "parent": "CASE WHEN NOT root THEN parent_id END",
    "orphan_of": "orphan_of",
    "own_id": "own_id",
    "kind": "kind",
    "name": "coalesce(subject, name)",
    "label": "label",
    "status": "nullif(status, 'succeeded')",
    "start": "(start - :start) / 1000",
    "length": "duration / 1000",
    "error": "error",
    "began_error": "nullif(errors, 0)",
    "input_tokens": "input",
    "output_tokens": "output",
    "cache_read_tokens": "cache_read",
    "cost": f"cost / {UNITS}",
    "currency": "currency",
    "estimated": "nullif(estimated, 0)",
    "partial": "nullif(gaps + lacks_charges, 0)",
    "details": "json(CASE WHEN own_id IS NULL THEN details END)",
}
_ROWS = f"""
    SELECT json_group_array(json_array({", ".join(_FIELDS.values())}))
    FROM (SELECT * FROM spans WHERE run = :run AND root = :root ORDER BY start LIMIT :limit)"""
_UNPRICED = """
    SELECT name FROM uses WHERE run = ? AND +kind = 'model' AND name != ''
    GROUP BY name HAVING sum(gaps) > sum(no_usage) AND sum(cost) IS NULL"""
_OTHER_RUNS = """
    SELECT run_id FROM runs WHERE id != ?1 AND id IN (
        SELECT run FROM spans
        WHERE trace = (SELECT trace FROM spans WHERE run = ?1 AND root = 1 ORDER BY start) AND +root
    ) ORDER BY start"""


def outline(
    db: sqlite3.Connection, run: int, reference: str, limit: int | None, seen: str | None
) -> str | None:
    """As JSON text, since SQLite writes the rows far sooner than Python would. None if the run has gone.

    The rows are the run's roots, and then its other spans, of which `limit` keeps the earliest. Their times
    are microseconds from the run's start. If the run's revision is still `seen`, only the time is given.
    """
    found = db.execute("SELECT revision, start FROM runs WHERE id = ?", (run,)).fetchone()
    if found is None:
        return None
    revision, start = found
    head = {"version": VERSION, "revision": str(revision), "now_ms": milliseconds(time.time_ns())}
    if head["revision"] == seen:
        return json.dumps(head)
    (total,) = db.execute("SELECT count(*) FROM spans WHERE run = ?", (run,)).fetchone()
    is_whole = limit is None or total <= limit
    named = "SELECT span_id FROM spans WHERE own_id = ? AND +run = ? AND NOT root ORDER BY start"
    about = known(
        run=next(listed_runs(db, [run])).to_dict(),
        span_count=total,
        whole=is_whole,
        named_span=next((id for (id,) in db.execute(named, (reference, run))), None),
        calls_in_flight=calls_in_flight(db, run),
        unpriced_models=[name for (name,) in db.execute(_UNPRICED, (run,))],
        other_runs=[id for (id,) in db.execute(_OTHER_RUNS, (run,))] if is_whole else [],
        damaged_records=damaged_records(db, start),
        fields=list(_FIELDS),
    )
    values: dict[str, Any] = {"run": run, "start": start, "limit": -1 if is_whole else limit}
    roots, rest = (db.execute(_ROWS, values | {"root": root}).fetchone()[0] for root in (1, 0))
    return f'{json.dumps(head | about)[:-1]}, "roots": {roots}, "spans": {rest}}}'


def calls_in_flight(db: sqlite3.Connection, run: int) -> int:
    """Those of its calls without usage that have not ended yet."""
    query = f"SELECT total(no_usage) FROM spans WHERE finish = {OPEN} AND +run = ? AND status = 'running'"
    return int(db.execute(query, (run,)).fetchone()[0])


def load_span(db: sqlite3.Connection, files: Files, run: int, span_id: str) -> Span | None:
    query = """
        SELECT segment, position, size, open FROM spans
        WHERE trace IN (SELECT trace FROM spans WHERE run = ? AND root = 1) AND span_id = ?"""
    place = db.execute(query, (run, span_id)).fetchone()
    return files.load(Place._make(place)) if place else None
