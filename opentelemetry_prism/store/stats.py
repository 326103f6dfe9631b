"""Counts, times, tokens and cost, grouped by one key or a pair."""

import functools
import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from typing import Any

from opentelemetry_prism.model.records import VERSION, Record, milliseconds
from opentelemetry_prism.runs.totals import Totals, sum_totals
from opentelemetry_prism.store.filters import Filters, QuestionError
from opentelemetry_prism.store.listing import Sum
from opentelemetry_prism.store.segments import damaged_records
from opentelemetry_prism.store.sums import AMOUNTS, FAILED, MICROSECONDS, QUARTER_NS, SUMS, read_totals

# The first of these that a question has says what it counts.
_USES = {"model": "model_calls", "tool": "tool_calls", "agent": "agent_spans"}
_OF_RUNS = {name: name for name in ("user", "tenant", "session", "service", "host")} | {
    "version": "service_version"
}
_CLOCKS = {"day": "%Y-%m-%d", "hour": "%Y-%m-%dT%H:00"}
KEYS = (*_USES, *_OF_RUNS, *_CLOCKS)
_USE_SUMS = ", ".join(f"sum(uses.{column})" for column in AMOUNTS.split(", "))

Key = tuple[str | None, ...]


@dataclass(frozen=True, slots=True)
class StatsRow(Sum):
    """A percentile is a time that was measured: the shortest that so many of them do not exceed."""

    count: int
    errors: int
    p50_ms: float | None
    p95_ms: float | None
    key: str | Key | None = None
    previous: "StatsRow | None" = None


@dataclass(frozen=True, slots=True)
class Stats(Record):
    """`counts` says what a row counts. `hint` says why the period before is absent."""

    by: tuple[str, ...]
    counts: str
    rows: tuple[StatsRow, ...]
    total: StatsRow
    from_ms: float | None
    to_ms: float | None
    complete_from: float | None
    sampled: bool
    damaged_records: int | None
    hint: str | None
    version: int = VERSION

    def __iter__(self) -> Iterator[StatsRow]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> StatsRow:
        return self.rows[index]


@dataclass(slots=True)
class _Group:
    count: int = 0
    errors: int = 0
    durations: list[int] = field(default_factory=list)
    totals: list[Totals] = field(default_factory=list)

    def row(self) -> StatsRow:
        self.durations.sort()
        self.totals = [sum_totals(self.totals)]
        size = len(self.durations)
        p50, p95 = (self.durations[math.ceil(size * x / 100) - 1] / 1000 if size else None for x in (50, 95))
        return StatsRow(
            **Sum.fields_of(self.totals[0]), count=self.count, errors=self.errors, p50_ms=p50, p95_ms=p95
        )


def read_keys(by: str | Iterable[str]) -> tuple[str, ...]:
    keys = tuple(key.strip().lower() for key in (by.split(",") if isinstance(by, str) else by))
    if not 1 <= len(set(keys)) == len(keys) <= 2 or not set(KEYS).issuperset(keys):
        raise QuestionError(f"Group by one key, or by two different ones, of: {', '.join(KEYS)}.")
    if set(keys) == {"model", "tool"}:
        raise QuestionError("model and tool cannot be paired: no call has both. Pair either with agent.")
    return keys


def stats(
    db: sqlite3.Connection,
    keys: Sequence[str],
    filters: Filters,
    since: int | None,
    is_cut: bool,
    *,
    compare: bool,
) -> Stats:
    """`since` is the time from which the journal is complete, and `is_cut` that it once had more."""
    start, end, hint = filters.start, filters.end, None
    earliest = start
    rows, total = _rows(_groups(db, keys, filters, 0))
    if compare and (start is None or end is None):
        raise QuestionError("compare needs last, which says how long the two periods are.")
    if compare and start is not None and end is not None:
        length = end - start
        if since is None or since > start - length:
            hint = (
                "The journal does not cover the period before. To keep more, raise "
                "OTEL_PRISM_RETENTION_HOURS and OTEL_PRISM_JOURNAL_MAX_BYTES for the traced programs."
            )
        else:
            # Days and hours of the period before stand beside those that are as far into this one.
            earliest = start - length
            before = replace(filters, start=earliest, end=start - 1)
            earlier, earlier_total = _rows(_groups(db, keys, before, round(length / QUARTER_NS)))
            none = _Group().row()
            rows = {
                key: replace(rows.get(key, none), previous=earlier.get(key, none)) for key in rows | earlier
            }
            total = replace(total, previous=earlier_total)
    ordered = sorted(rows.items(), key=functools.partial(_order, [key in _CLOCKS for key in keys]))
    shorter = since is not None and (is_cut if start is None else start < since) and since <= (end or since)
    return Stats(
        by=tuple(keys),
        counts=next((word for key, word in _USES.items() if key in keys), "runs"),
        rows=tuple(
            replace(row, key=(key if len(key) > 1 else key[0]) if any(key) else None) for key, row in ordered
        ),
        total=total,
        from_ms=None if start is None else milliseconds(start),
        to_ms=None if end is None else milliseconds(end),
        complete_from=milliseconds(since) if shorter and since else None,
        sampled=bool(
            db.execute("SELECT max(sampled) FROM segments WHERE latest >= ?", (start or 0,)).fetchone()[0]
        ),
        damaged_records=damaged_records(db, earliest),
        hint=hint,
    )


def _order(is_time: list[bool], pair: tuple[Key, StatsRow]) -> tuple[object, ...]:
    """In order of time, then the dearest first, and last the row with no key."""
    key, row = pair
    times = [part or "" for part, timed in zip(key, is_time, strict=True) if timed]
    return (
        times,
        not any(key),
        -(row.cost.amount if row.cost else 0),
        -row.count,
        [part or "" for part in key],
    )


def _rows(groups: dict[Key, _Group]) -> tuple[dict[Key, StatsRow], StatsRow]:
    rows, parts = {key: group.row() for key, group in groups.items()}, groups.values()
    total = _Group(
        sum(part.count for part in parts),
        sum(part.errors for part in parts),
        list(chain.from_iterable(part.durations for part in parts)),
        [part.totals[0] for part in parts],
    )
    return rows, total.row()


def _groups(db: sqlite3.Connection, keys: Sequence[str], filters: Filters, shift: int) -> dict[Key, _Group]:
    """`shift` is how many quarters of an hour to add to each time."""
    groups: defaultdict[Key, _Group] = defaultdict(_Group)
    for query in _queries(keys, filters):
        for count, errors, durations, has_amounts, currency, *rest in db.execute(query, filters.parameters):
            values = zip(keys, rest[10:], strict=False)
            group = groups[
                tuple(clock_key(name, x + shift) if name in _CLOCKS else x or None for name, x in values)
            ]
            group.count += count
            group.errors += errors
            if durations:
                group.durations += json.loads(f"[{durations}]")
            if has_amounts:
                group.totals.append(read_totals(currency, rest[:10]))
    return groups


def clock_key(name: str, quarter: int) -> str:
    return datetime.fromtimestamp(quarter * 900).strftime(_CLOCKS[name])


def _queries(keys: Sequence[str], filters: Filters) -> Iterator[str]:
    """Each gives a count, errors, durations, whether the amounts count, a currency, amounts, and keys."""
    counted = next((key for key in _USES if key in keys), None)
    of_runs: dict[str, Any] = {key: f"runs.{column}" for key, column in _OF_RUNS.items()}
    columns = (
        of_runs
        | dict.fromkeys(_CLOCKS, "quarter")
        | {"model": "uses.name", "tool": "uses.name", "agent": "agent"}
    )
    named = ", ".join(columns[key] for key in keys)
    if counted is None:
        by = ", ".join((of_runs | dict.fromkeys(_CLOCKS, f"start / {QUARTER_NS}"))[key] for key in keys)
        # The amounts of a run that is split come from its uses.
        least = 1 if _CLOCKS.keys() & keys else 2
        yield f"""
            SELECT count(*), sum({FAILED}), group_concat({MICROSECONDS}), split < {least}, currency,
                {SUMS}, {by}
            FROM runs NOT INDEXED WHERE {filters.condition()} GROUP BY {by}, 4, 5"""
        yield f"""
            SELECT 0, 0, NULL, 1, uses.currency, {_USE_SUMS}, {named}
            FROM runs CROSS JOIN uses ON run = runs.id
            WHERE split > 0 AND split >= {least} AND +kind = 'model'
                AND {filters.condition(start="+runs.start")}
            GROUP BY {named}, 5"""
        return
    joined = "CROSS JOIN runs ON runs.id = run" if filters.values or _OF_RUNS.keys() & keys else ""
    # In the table's own order, where that can be, so that nothing is sorted.
    others = "".join(f", {columns[key]}" for key in keys if key not in _USES)
    by = f"{named}, uses.currency" if others else "uses.name, agent, uses.currency"
    for kind in dict.fromkeys((counted, counted if counted == "tool" else "model")):
        counts = "sum(count), sum(failed), group_concat(durations)" if kind == counted else "0, 0, NULL"
        sums = _USE_SUMS if kind == "model" else ", ".join(["NULL"] * 10)
        yield f"""
            SELECT {counts}, {int(kind == "model")}, uses.currency, {sums}, {named} FROM uses {joined}
            WHERE kind = '{kind}' AND {filters.condition(start="uses.start")} GROUP BY {by}"""
