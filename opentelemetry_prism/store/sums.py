"""Sums spans into `uses`, `runs` and `hours`, for the runs that have changed."""

import json
import sqlite3
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from typing import Any

from opentelemetry_prism.model.costs import UNITS, Bill
from opentelemetry_prism.model.spans import OPEN
from opentelemetry_prism.model.usage import Usage
from opentelemetry_prism.runs.totals import Totals
from opentelemetry_prism.store.catching_up import Progress
from opentelemetry_prism.store.database import writing
from opentelemetry_prism.store.lanes import FAILURES

QUARTER_NS, HOUR_NS = 900 * 10**9, 3600 * 10**9
AMOUNTS = "input, output, cache_read, cache_write, reasoning, no_usage, cost, estimated, gaps, lacks_charges"
SUMS = ", ".join(f"sum({column})" for column in AMOUNTS.split(", "))
FAILED = f"status IN {FAILURES}"
# A lost span's length is only the least that it took.
MICROSECONDS = "CASE WHEN status != 'lost' THEN duration / 1000 END"

_BATCH = 5000
BLOCK_RUNS = 512
_STALE = "IN (SELECT id FROM run_keys WHERE stale AND id <= :last)"
_USES = f"""
    INSERT INTO uses SELECT {{kind}}, coalesce({{name}}, ''), coalesce(agent, ''), coalesce({{currency}}, ''),
        run, start / {QUARTER_NS}, (SELECT min(start) FROM spans r WHERE r.run = s.run AND root = 1),
        sum({{counted}}), sum({{counted}} AND {FAILED}),
        group_concat(CASE WHEN {{counted}} THEN {MICROSECONDS} END), {{sums}}
    FROM spans s WHERE run {_STALE} AND ({{condition}}) GROUP BY run, 1, 2, 3, 4, 6"""
_MODEL_USES = _USES.format(
    kind="'model'",
    name="model",
    currency="currency",
    counted="(counted AND kind = 'model')",
    sums=SUMS,
    condition="""counted AND kind = 'model' OR no_usage OR gaps
        OR coalesce(input, output, cache_read, cache_write, reasoning, cost) IS NOT NULL""",
)
_OTHER_USES = _USES.format(
    kind="kind",
    name="CASE kind WHEN 'tool' THEN subject ELSE agent END",
    currency="NULL",
    counted="counted",
    sums=", ".join(["NULL"] * 10),
    condition="counted AND kind != 'model'",
)
_WORDS = ", ".join(f"group_concat(DISTINCT {x})" for x in ("own_id", "subject", "label", "model", "error"))
_RUN_SUMS = f"""
    SELECT run, max(currency), count(DISTINCT CASE WHEN cost IS NOT NULL THEN coalesce(currency, '') END),
        min(start) / {QUARTER_NS} != max(start) / {QUARTER_NS}, {SUMS}, sum(turns), sum(deterministic),
        sum(counted AND kind = 'model'), sum(counted AND kind = 'tool' AND status = 'blocked'), sum(errors),
        max(sampled), {_WORDS}
    FROM spans WHERE run {_STALE} GROUP BY run"""
_ROOTS = f"""
    SELECT run, details, start, finish, duration, status, kind, label, trace_id
    FROM spans JOIN traces ON traces.id = trace
    WHERE run {_STALE} AND root = 1 ORDER BY run, start, span_id"""
_FEEDBACK = f"""
    UPDATE feedback SET run = (SELECT run FROM spans WHERE own_id = target ORDER BY start DESC LIMIT 1)
    WHERE run {_STALE} OR target IN (SELECT own_id FROM spans WHERE run {_STALE} AND own_id IS NOT NULL)"""
_HAS_NO_SPANS = "NOT EXISTS (SELECT 1 FROM spans WHERE run = run_keys.id)"
_HOURS = f"""
    INSERT INTO hours
    SELECT ?1, start - start % {HOUR_NS}, status, service, service_version, host, split / 2 * 2, currency,
        count(*), {SUMS}
    FROM runs WHERE id >= ?1 * ?2 AND id < (?1 + 1) * ?2 GROUP BY 2, 3, 4, 5, 6, 7, 8"""


def sum_stale_runs(db: sqlite3.Connection, progress: Progress | None) -> None:
    stale = [id for (id,) in db.execute("SELECT id FROM run_keys WHERE stale ORDER BY id")]
    batches = (*stale[_BATCH:-1:_BATCH], *stale[-1:])
    for done, last in enumerate(batches, 1):
        with writing(db):
            _sum_runs(db, {"last": last})
        if progress:
            progress("Summing its runs", done, len(batches))


def read_totals(currency: str | None, amounts: Sequence[Any]) -> Totals:
    """From the columns of AMOUNTS."""
    *tokens, no_usage, cost, estimated, gaps, lacks_charges = amounts
    money = {} if cost is None else {currency or None: Decimal(int(cost)) / UNITS}
    usage = Usage(*[None if count is None else int(count) for count in tokens])
    return Totals(usage, no_usage or 0, Bill(money, bool(estimated), gaps or 0, bool(lacks_charges)))


def _sum_runs(db: sqlite3.Connection, bound: dict[str, int]) -> None:
    blocks = {id // BLOCK_RUNS for (id,) in db.execute(f"SELECT id FROM run_keys WHERE id {_STALE}", bound)}
    for statement in (f"DELETE FROM uses WHERE run {_STALE}", f"DELETE FROM runs WHERE id {_STALE}"):
        db.execute(statement, bound)
    for statement in (_MODEL_USES, _OTHER_USES, _FEEDBACK):
        db.execute(statement, bound)
    rated = (
        f"SELECT run, rating FROM feedback WHERE run {_STALE} AND rating IS NOT NULL ORDER BY given, rating"
    )
    ratings = dict(db.execute(rated, bound).fetchall())
    sums = {row[0]: row[1:] for row in db.execute(_RUN_SUMS, bound)}
    rows = [
        _run_row(run, [root[1:] for root in roots], sums[run], ratings.get(run))
        for run, roots in groupby(db.execute(_ROOTS, bound), itemgetter(0))
    ]
    db.executemany(f"INSERT INTO runs VALUES (?{', ?' * 36}, random() >> 32)", rows)
    db.execute(
        f"DELETE FROM run_keys WHERE id {_STALE} AND {_HAS_NO_SPANS}",
        bound,
    )
    db.execute("UPDATE run_keys SET stale = 0 WHERE stale AND id <= :last", bound)
    db.executemany("DELETE FROM hours WHERE block = ?", zip(blocks))
    db.executemany(_HOURS, [(block, BLOCK_RUNS) for block in blocks])


def _run_row(id: int, roots: list[Any], sums: tuple[Any, ...], rating: float | None) -> tuple[Any, ...]:
    """A run's parts may lie in several traces, so they are joined here, as `Run` joins them."""
    details, starts, finishes, durations, statuses, kinds, labels, trace_ids = zip(*roots, strict=True)
    parts = list(map(json.loads, details))
    first, stated = parts[0], {key: value for part in reversed(parts) for key, value in part.items()}
    duration = None
    if None not in durations:
        is_one_call = kinds[0] == "model" and "part_of" not in first
        duration = max(finishes[-1] - starts[0], 0) if is_one_call else min(sum(durations), OPEN)
    currency, currencies, spread, *amounts = sums[:13]
    if currencies > 1:
        currency = amounts[6] = None
    tokens = None if amounts[0] is None and amounts[1] is None else (amounts[0] or 0) + (amounts[1] or 0)
    who = [stated.get(key) for key in ("session", "user", "tenant")]
    words = "\n".join(filter(None, (*sums[19:], *trace_ids, first["name"], who[0])))
    return (
        *(id, starts[0], statuses[-1], 2 if currencies > 1 else spread, currency, *amounts),
        *(tokens, starts[-1], duration, sums[13], rating),
        *(*map(first.get, ("service", "service_version", "host")), *who, *sums[14:19]),
        *(
            first["run_id"],
            trace_ids[0],
            first["name"],
            labels[0],
            parts[-1].get("exhaustion"),
            words.casefold(),
        ),
    )
