"""A page of the runs that match, with the count and the sum of them all."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from opentelemetry_prism.model.costs import Cost
from opentelemetry_prism.model.records import VERSION, Record, milliseconds
from opentelemetry_prism.model.usage import Usage
from opentelemetry_prism.runs.summaries import RunSummary, SessionSummary, Turns, add_up, amounts, costs_of
from opentelemetry_prism.runs.totals import Totals, sum_totals
from opentelemetry_prism.store.filters import Filters, QuestionError
from opentelemetry_prism.store.segments import damaged_records
from opentelemetry_prism.store.sums import AMOUNTS, HOUR_NS, SUMS, read_totals

DEFAULT_LISTED, MAX_LISTED = 50, 10_000
_ORDERS = {
    "started": "",
    "duration": "duration DESC,",
    "cost": "cost DESC,",
    "tokens": "tokens DESC,",
    "turns": "turns + deterministic DESC,",
}
SORTS = tuple(_ORDERS)
_AS_STORED = (
    *("run_id", "trace_id", "name", "status", "session", "exhaustion", "errors"),
    *("service", "service_version", "host", "label", "user", "tenant"),
)


@dataclass(frozen=True, slots=True)
class Feedback(Record):
    """`kind` is "feedback" or "evaluation"."""

    kind: str
    given_ms: float
    name: str | None
    rating: float | None
    score: float | None
    status: str | None


@dataclass(frozen=True, slots=True)
class ListedRun(RunSummary):
    """`rating` is the latest one given."""

    service: str | None
    service_version: str | None
    host: str | None
    label: str | None
    user: str | None
    tenant: str | None
    models: tuple[str, ...] | None
    rating: float | None
    feedback: tuple[Feedback, ...] | None


@dataclass(frozen=True, slots=True)
class Sum(Record):
    """`unpriced_calls` have no known cost, and are not in `cost`."""

    usage: Usage
    calls_without_usage: int
    cost: Cost | None
    costs: tuple[Cost, ...] | None
    unpriced_calls: int

    @staticmethod
    def fields_of(totals: Totals) -> dict[str, Any]:
        return costs_of(totals) | {"unpriced_calls": totals.bill.gaps}


@dataclass(frozen=True, slots=True)
class Listing(Record):
    """`total`, `sum` and `session` are of all the runs that match. `truncated` says that more follow."""

    runs: tuple[ListedRun, ...]
    truncated: bool
    total: int
    sum: Sum
    session: SessionSummary | None
    damaged_records: int | None
    version: int = VERSION

    def __iter__(self) -> Iterator[ListedRun]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, index: int) -> ListedRun:
        return self.runs[index]


def list_runs(db: sqlite3.Connection, filters: Filters, sort: str, limit: int, offset: int) -> Listing:
    if sort not in _ORDERS:
        raise QuestionError(f"Runs cannot be sorted by {sort!r}. Choose from: {', '.join(SORTS)}.")
    if not (1 <= limit <= MAX_LISTED and 0 <= offset < 2**62):
        raise QuestionError(f"limit is from 1 to {MAX_LISTED}, and offset from 0.")
    total, totals = _sum(db, filters)
    # With many matches, the order's own index finds a page sooner than the range's does.
    many = total > 20 * (limit + offset)
    condition = filters.condition(start="+start", run_by_run=True) if many else filters.condition()
    matching = f"SELECT id FROM runs WHERE {condition}"
    page = f"{matching} ORDER BY {_ORDERS[sort]} latest_start DESC, run_id DESC LIMIT {limit} OFFSET {offset}"
    runs = tuple(listed_runs(db, [id for (id,) in db.execute(page, filters.parameters)] if total else []))
    session = None
    if name := filters.values.get("session"):
        session = add_up(listed_runs(db, [id for (id,) in db.execute(matching, filters.parameters)]), name)
    damaged = damaged_records(db, filters.start)
    return Listing(runs, total > offset + limit, total, Sum(**Sum.fields_of(totals)), session, damaged)


def choices(db: sqlite3.Connection) -> dict[str, list[str]]:
    """The values that some run has, for the filters that have few."""
    query = "SELECT DISTINCT {0} FROM hours WHERE {0} IS NOT NULL ORDER BY 1 LIMIT 200"
    names = ("service", "service_version", "host")
    return {name: [value for (value,) in db.execute(query.format(name))] for name in names}


def _sum(db: sqlite3.Connection, filters: Filters) -> tuple[int, Totals]:
    values = filters.parameters
    select = f"SELECT split > 1, currency, {{}}, {SUMS} FROM {{}} WHERE {{}} GROUP BY 1, 2"
    queries = [select.format("count(*)", "runs", filters.condition())]
    low, high = -(-values["start"] // HOUR_NS) * HOUR_NS, values["end"] // HOUR_NS * HOUR_NS
    if filters.fit_hours and low < high:
        rest, values = filters.condition(start=None), values | {"low": low, "high": high}
        queries = [
            select.format("sum(count)", "hours runs", f"start >= :low AND start < :high AND {rest}"),
            select.format("count(*)", "runs", f"start >= :start AND start < :low AND {rest}"),
            select.format("count(*)", "runs", f"start >= :high AND start <= :end AND {rest}"),
        ]
    rows = [row for query in queries for row in db.execute(query, values)]
    parts = [read_totals(row[1], row[3:]) for row in rows if not row[0]]
    if any(row[0] for row in rows):
        mixed = f"SELECT id FROM runs WHERE split > 0 AND split = 2 AND {filters.condition()}"
        query = f"SELECT currency, {SUMS} FROM uses WHERE run IN ({mixed}) GROUP BY currency"
        parts += (read_totals(row[0], row[1:]) for row in db.execute(query, values))
    return sum(row[2] for row in rows), sum_totals(parts)


def listed_runs(db: sqlite3.Connection, ids: Sequence[int]) -> Iterator[ListedRun]:
    for at in range(0, len(ids), 500):
        among = f"IN ({','.join(map(str, page := ids[at : at + 500]))})"
        totals: defaultdict[int, list[Totals]] = defaultdict(list)
        used: defaultdict[tuple[int, str], Counter[str]] = defaultdict(Counter)
        query = f"SELECT run, kind, name, count, currency, {AMOUNTS} FROM uses WHERE run {among}"
        for run, kind, name, count, currency, *sums in db.execute(query):
            used[run, kind][name] += count
            if kind == "model":
                totals[run].append(read_totals(currency, sums))
        given: defaultdict[int, list[Feedback]] = defaultdict(list)
        query = f"SELECT run, kind, given, name, rating, score, status FROM feedback WHERE run {among}"
        for run, kind, time, name, rating, *rest in db.execute(f"{query} ORDER BY 3, 2, 4, 5, 6"):
            given[run].append(Feedback(kind, milliseconds(time), name, _plain(rating), *rest))
        cursor = db.execute(f"SELECT * FROM runs WHERE id {among}")
        cursor.row_factory = sqlite3.Row
        rows = {row["id"]: row for row in cursor}
        for row in filter(None, map(rows.get, page)):
            run = row["id"]
            yield ListedRun(
                **{name: row[name] for name in _AS_STORED},
                **amounts(sum_totals(totals[run]), used[run, "tool"]),
                start_ms=milliseconds(row["start"]),
                duration_ms=None if row["duration"] is None else milliseconds(row["duration"]),
                turns=Turns(row["turns"], row["deterministic"]),
                provider_attempts=row["attempts"],
                blocked_tools=row["blocked"],
                sampled=bool(row["sampled"]),
                models=tuple(sorted(filter(None, used[run, "model"]))) or None,
                rating=_plain(row["rating"]),
                feedback=tuple(given[run]) or None,
            )


def _plain(rating: float | None) -> float | None:
    return int(rating) if rating is not None and rating.is_integer() else rating
