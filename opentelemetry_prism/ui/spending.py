"""All that the cost view draws, from one state of the store, so that its figures agree."""

import sqlite3
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from opentelemetry_prism.model.records import VERSION
from opentelemetry_prism.store.filters import Filters, QuestionError
from opentelemetry_prism.store.stats import clock_key, stats
from opentelemetry_prism.store.sums import HOUR_NS, QUARTER_NS
from opentelemetry_prism.timeline.journal import Journal

_KEYS = ("model", "agent", "user", "tenant", "service", "version")
_HOURLY_UP_TO_NS = 49 * HOUR_NS
_FIRST_AND_LAST = "SELECT coalesce(min(start), ?1), coalesce(max(start), ?1) FROM runs WHERE start <= ?1"
_STEPS = {"hour": timedelta(hours=1), "day": timedelta(days=1)}


def spending(journal: Journal, by: str, given: dict[str, Any]) -> dict[str, object]:
    if by not in _KEYS:
        raise QuestionError(f"Cost cannot be stacked by {by!r}. Choose from: {', '.join(_KEYS)}.")
    filters = Filters.of(**given)

    def answer(db: sqlite3.Connection) -> dict[str, object]:
        since, is_cut = journal._complete_from(db)
        end = filters.end or time.time_ns()
        start, last = filters.start, end
        if start is None:  # The whole journal is drawn from its first run to its last.
            start, last = db.execute(_FIRST_AND_LAST, (end,)).fetchone()
        unit = "hour" if last - start <= _HOURLY_UP_TO_NS else "day"

        def figures(*keys: str) -> dict[str, Any]:
            compare = filters.start is not None and keys[0] == by
            return stats(db, keys, filters, since, is_cut, compare=compare).to_dict()

        tables = {key: figures(key) for key in dict.fromkeys((by, "model", "tool"))}
        over_time = figures(by, unit)["rows"]
        # A run that began in the range may have made calls after its end.
        keys = {row["key"][1] for row in over_time if "usage" in row or "cost" in row}
        periods = dict(_periods(start, last, unit, keys))
        return {
            "version": VERSION,
            "by": by,
            "from_ms": start // 10**6,
            "to_ms": end // 10**6,
            "unit": unit,
            "utc_offset_minutes": time.localtime(end // 10**9).tm_gmtoff // 60,
            "periods": [{"key": key, "from_ms": low, "to_ms": high} for key, (low, high) in periods.items()],
            "over_time": over_time,
            "tables": tables,
        }

    return journal._ask(answer)


def _periods(start: int, end: int, unit: str, more: set[str]) -> Iterator[tuple[str, tuple[int, int]]]:
    """The hours or days on this host's clock, each with its start and end in milliseconds."""
    keys = {clock_key(unit, quarter) for quarter in _quarters(start, end, unit)}
    for key in sorted(keys | more):
        began = datetime.fromisoformat(key)
        yield key, (round(began.timestamp() * 1000), round((began + _STEPS[unit]).timestamp() * 1000))


def _quarters(start: int, end: int, unit: str) -> list[int]:
    """At least one in each period. Of a range of years, only the last has its empty days drawn."""
    last = end // QUARTER_NS
    first = max(start // QUARTER_NS, last - 366 * 96)
    return [*range(first, last, 1 if unit == "hour" else 48), last]
