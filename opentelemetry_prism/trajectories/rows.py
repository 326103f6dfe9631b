"""What filters and totals need of a run, small enough to hold for each run of a large file."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from sys import intern
from typing import Any

from opentelemetry_prism.trajectories import fields, format
from opentelemetry_prism.trajectories.fields import label
from opentelemetry_prism.trajectories.format import Record
from opentelemetry_prism.trajectories.values import count, moment, table, tables


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """Many runs share one of these, so a filter judges each only once."""

    repo: str | None
    backend: str | None
    role: str | None
    stage: str | None
    status: str | None
    fixture: bool


@dataclass(slots=True, eq=False)
class Row:
    time: float
    labels: Labels
    issue: str | None
    tool_calls: int
    cost: float | None
    estimated: bool
    truncated: bool
    # It lacks steps that it does not count.
    undercounted: bool
    run_id: str = ""
    trace_id: str | None = None
    offset: int = 0
    length: int = 0


_shared_labels = functools.lru_cache(1 << 14)(Labels)


def row_of(record: Record, unread_calls: int = 0) -> Row:
    """For a record with fields of any type."""
    get = record.get
    usage, steps = table(get("run_usage")), list(filter(None, tables(get("steps"))))
    calls = [step for step in steps if step.get("kind") == format.TOOL_CALL]
    fixture = (
        get("user_input") == "ignored"
        or (label(get("session_id")) or "").startswith("sess-")
        or 0 < len(steps) == sum(call.get("name") == "Skill" for call in calls)
    )
    names = map(label, map(get, ("repo", "backend", "agent_role", "stage", "status")))
    truncated, counted = get("truncated") is True, count(table(get("step_counts")).get("tool_calls"))
    return Row(
        time_of(record),
        _shared_labels(*names, fixture),
        issue_of(get("issue")),
        unread_calls + len(calls) if counted is None else counted,
        fields.cost(usage),
        usage.get("cost_source") == "estimated",
        truncated,
        truncated and counted is None,
    )


def time_of(record: Record) -> float:
    """A record with no date is older than all others."""
    return when.timestamp() if (when := moment(record.get("ts"))) else -math.inf


def issue_of(value: object) -> str | None:
    """`#123`, `123` and the number are one issue."""
    return intern(issue) if (issue := (label(value) or "").removeprefix("#").strip()) else None


def totals(rows: Sequence[Row]) -> dict[str, Any]:
    costs = [row.cost for row in rows if row.cost is not None]
    # Repos differ as they do for a filter, which does not mind case.
    repos = {labels: labels.repo and labels.repo.lower() for labels in {row.labels for row in rows}}
    summary = {
        "runs": len(rows),
        "failed": sum([row.labels.status == "failed" for row in rows]),
        "issues": len({(repos[row.labels], row.issue.lower()) for row in rows if row.issue}),
        "repos": len(set(repos.values()) - {None}),
        "tool_calls": sum([row.tool_calls for row in rows]),
        "truncated_runs": sum([row.truncated for row in rows]),
        "undercounted_runs": sum([row.undercounted for row in rows]),
        "estimated_runs": sum([row.estimated for row in rows if row.cost is not None]),
        "unpriced_runs": len(rows) - len(costs),
    }
    return summary | ({"cost_usd": round(math.fsum(costs), 10)} if costs else {})
