"""The documented views, and a connection that can do nothing but read."""

import functools
import json
import sqlite3
from pathlib import Path

from opentelemetry_prism.model.costs import UNITS
from opentelemetry_prism.model.records import plain_attributes
from opentelemetry_prism.store.database import file_of
from opentelemetry_prism.store.segments import Files, Place

_ALLOWED = (
    *(sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_TRANSACTION),
    33,  # SQLITE_RECURSIVE, which not every build of Python names.
)
_TIME = (
    "strftime('%Y-%m-%dT%H:%M:%S', {0} / 1000000000, 'unixepoch') || printf('.%03dZ', {0} / 1000000 % 1000)"
)
_TIMES = f"{_TIME.format('s.start')} started_at, s.duration / 1000 / 1000.0 duration_ms"
_TOKENS = ("input", "output", "cache_read", "cache_write", "reasoning")
_AMOUNTS = f"""
    {", ".join(f"CAST(s.{name} AS INTEGER) {name}_tokens" for name in _TOKENS)}, s.cost / {UNITS} cost,
    s.currency, CASE WHEN s.cost IS NOT NULL THEN s.gaps > 0 OR s.lacks_charges > 0 END cost_partial,
    CASE WHEN s.cost IS NULL THEN NULL WHEN s.estimated THEN 'estimated' ELSE 'reported' END cost_source"""
_SPANS = "main.spans s JOIN traces t ON t.id = s.trace LEFT JOIN main.runs r ON r.id = s.run"
VIEWS = {
    "runs": f"""
        run_id, trace_id, name, status, {_TIMES}, service, service_version, host, session, user, tenant,
        label, turns + deterministic turns, attempts provider_attempts, errors, rating, {_AMOUNTS}
        FROM main.runs s""",
    "model_calls": f"""
        r.run_id, t.trace_id, span_id, agent, provider, model, s.status, {_TIMES}, error error_type,
        counted is_attempt, {_AMOUNTS}
        FROM {_SPANS}
        WHERE kind = 'model' AND (counted OR coalesce(s.input, s.output, s.cost) IS NOT NULL)""",
    "tool_calls": f"""
        r.run_id, t.trace_id, span_id, agent, subject tool, s.status, {_TIMES}, error error_type
        FROM {_SPANS} WHERE kind = 'tool' AND counted""",
    "spans": f"""
        t.trace_id, span_id, parent_id, r.run_id, s.name, kind, agent, s.status, {_TIMES}, error error_type,
        {_AMOUNTS}, stored_attributes(segment, position, size, open) attributes
        FROM {_SPANS}""",
    "feedback": f"""
        coalesce(r.run_id, target) run_id, kind, f.name, f.rating, score, f.status,
        {_TIME.format("given")} given_at
        FROM main.feedback f LEFT JOIN main.runs r ON r.id = f.run""",
}


def connect(store: sqlite3.Connection, directory: Path | None) -> sqlite3.Connection:
    """A new connection to the store, or to a copy of one that is in memory."""
    db = sqlite3.connect(path := file_of(store) or ":memory:", timeout=60, check_same_thread=False)
    if path == ":memory:":
        store.backup(db)
    files = Files(db, directory)

    # Attributes stay in the journal, which keeps the store small.
    @functools.lru_cache(maxsize=1)
    def stored_attributes(*place: int) -> str | None:
        span = files.load(Place._make(place))
        return json.dumps(plain_attributes(span.attributes), ensure_ascii=False) if span else None

    db.create_function("stored_attributes", 4, stored_attributes)
    for name, query in VIEWS.items():
        db.execute(f"CREATE TEMP VIEW {name} AS SELECT {query}")
    db.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')")  # Their first use counts as a write.
    db.execute("PRAGMA query_only = ON")
    db.set_authorizer(_authorize)
    # Python handles Ctrl-C only while Python code runs.
    db.set_progress_handler(lambda: None, 100_000)
    return db


def _authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        return sqlite3.SQLITE_OK if (first or "").lower() == "table_info" else sqlite3.SQLITE_DENY
    loads = action == sqlite3.SQLITE_FUNCTION and second in ("load_extension", "fts3_tokenizer")
    return sqlite3.SQLITE_OK if action in _ALLOWED and not loads else sqlite3.SQLITE_DENY
