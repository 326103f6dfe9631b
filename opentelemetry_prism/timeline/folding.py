"""What the store holds of a window, folded into its JSON."""

import heapq
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, cast

from opentelemetry_prism import conventions as c
from opentelemetry_prism.model.records import known, milliseconds
from opentelemetry_prism.store.lanes import CALLS, REQUESTS, RUNS, TOOLS, YOU
from opentelemetry_prism.timeline.cuts import Cut, View
from opentelemetry_prism.timeline.drawing import Drawings
from opentelemetry_prism.timeline.shapes import (
    VERSION,
    Agent,
    Arrow,
    Bar,
    Edge,
    Export,
    Figures,
    Lane,
    Utilization,
    Window,
)
from opentelemetry_prism.timeline.slices import BUSY, MODEL, TOKEN_FIELDS, WORK, Key, covered_after

_MAX_LANES = 200
_MAX_EDGES = 500
_MAX_OPEN_REQUESTS = 20
_MAX_STUCK = 200
_MAX_FAILURES = 5
_MAX_TOOLS = 16
_PROFILE_SLICES = 96
_FAILED = (c.FAILED, "lost")
_SINCE_AND_SAMPLED = """
    SELECT min(min(number * 1000000, earliest)), max(sampled AND (latest >= ? OR state = 'alive'))
    FROM segments"""

Cuts = dict[Key, Cut]


def fold(
    db: sqlite3.Connection,
    view: View,
    drawings: Drawings,
    start: int,
    end: int,
    stuck_after: int,
    *,
    export: Export,
    dropped: int,
    in_memory: bool,
) -> Window:
    """Times are Unix nanoseconds. The window shows things as they stood at its end."""
    families: defaultdict[str, Cuts] = defaultdict(dict)
    lanes: defaultdict[str, Cuts] = defaultdict(dict)
    for key, each in view.cuts.items():
        families[key[0]][key] = lanes[key[1]][key] = each
        if key[0] == REQUESTS:
            lanes.setdefault(key[2], {})
    outside = lanes.pop("", {}).get((CALLS, "", "call"), Cut()).ended
    for lane in view.tokens:
        lanes.setdefault(lane, {})
    waits: list[Arrow] = drawings.draw(
        db, [(key, id) for key, x in families[REQUESTS].items() for id in x.open], end
    )
    for wait in waits:  # A delegation is being worked on while any span beneath it is open.
        wait["working"] = wait["kind"] == "run" or wait["id"] in view.working
    waits.sort(key=lambda wait: (wait["start_ms"], wait["id"]))
    stuck_since = milliseconds(end - stuck_after)
    waiting: defaultdict[str, list[float]] = defaultdict(list)
    for wait in waits:
        if not wait["working"] or wait["start_ms"] <= stuck_since:
            waiting[wait["sender"]].append(wait["start_ms"])
    figures = {lane: _figures(cuts, [view.tokens.get(lane, Counter())]) for lane, cuts in lanes.items()}
    shown = set(heapq.nlargest(_MAX_LANES, lanes, key=lambda lane: _weight(lane, figures[lane], waiting)))
    for family in (RUNS, TOOLS, REQUESTS):
        parties = 3 if family == REQUESTS else 2
        families[family] = {key: x for key, x in families[family].items() if shown.issuperset(key[1:parties])}
    (runs, tools, arrows), left_out = zip(
        *(drawings.draw_some(db, families[family], end) for family in (RUNS, TOOLS, REQUESTS)), strict=True
    )
    working = {wait["id"]: wait["working"] for wait in waits}
    for arrow in arrows:
        if arrow["id"] in working:
            arrow["working"] = working[arrow["id"]]
    edges = _edges(families[REQUESTS])
    thinned = any(left_out) or len(shown) < len(lanes) or len(edges) > _MAX_EDGES
    listed = _lanes(shown, runs)
    members = [lane for lane in listed if lane["kind"] == "agent"]
    since, sampled = db.execute(_SINCE_AND_SAMPLED, (start,)).fetchone()
    shorter = since is None or since > start
    failed = [
        (key, id) for key, x in families[RUNS].items() if key[2] in _FAILED for id in x.latest(_MAX_FAILURES)
    ]
    failures: defaultdict[str, list[Bar]] = defaultdict(list)
    for bar in sorted(drawings.draw(db, failed, end), key=lambda bar: -bar["end_ms"]):
        failures[bar["lane"]].append(bar)
    trace: Any = known(
        since_ms=milliseconds(since) if shorter and since else None,
        shorter=shorter,
        truncated=thinned or (shorter and dropped > 0),
        thinned=thinned,
        dropped=dropped,
        sampled=bool(sampled),
        in_memory=in_memory,
        calls_outside_agents=outside,
    )
    return {
        "version": VERSION,
        "from_ms": milliseconds(start),
        "to_ms": milliseconds(end),
        "window_ms": milliseconds(end - start),
        "stuck_after_ms": milliseconds(stuck_after),
        "lanes": listed,
        "runs": runs,
        "tools": tools,
        "arrows": arrows,
        "edges": edges[:_MAX_EDGES],
        "utilization": [_utilization(view, lane["id"], start, end, profile=thinned) for lane in members],
        "agents": [
            _agent(lane, figures[lane["id"]], lanes[lane["id"]], waiting[lane["id"]], failures[lane["id"]])
            for lane in members
        ],
        "totals": _figures(
            {key: each for cuts in lanes.values() for key, each in cuts.items()}, view.tokens.values()
        ),
        "open_requests": waits[:_MAX_OPEN_REQUESTS],
        "stuck": [wait for wait in waits if wait["start_ms"] <= stuck_since][:_MAX_STUCK],
        "trace": trace,
        "export": export,
    }


def _figures(cuts: Cuts, spent: Iterable[Counter[str]]) -> Figures:
    outcomes: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for part in spent:
        tokens.update(part)
    begun = running = tool_calls = unanswered = 0
    for key, each in cuts.items():
        if key[0] == RUNS:
            outcomes[key[2]] += each.ended
            begun, running = begun + each.begun, running + len(each.open)
        elif key[0] == TOOLS:
            tool_calls += each.ended + len(each.open)
        elif key[0] == REQUESTS and key[1] != YOU:
            unanswered += len(each.open)
    return {
        "runs": outcomes.total() + running,
        "begun": begun,
        "running": running,
        "failed": sum(outcomes[status] for status in _FAILED),
        "outcomes": dict(sorted((+outcomes).items())),
        "tokens": cast("Any", {field: tokens[field] for field in TOKEN_FIELDS if field in tokens}),
        "tool_calls": tool_calls,
        "unanswered": unanswered,
    }


def _weight(lane: str, figures: Figures, waiting: dict[str, list[float]]) -> tuple[object, ...]:
    """Of too many lanes, those that need attention are kept."""
    return lane == YOU, lane in waiting or figures["failed"] > 1, figures["runs"], lane


def _lanes(shown: set[str], runs: list[Bar]) -> list[Lane]:
    labels: defaultdict[str, set[str | None]] = defaultdict(set)
    rooms: defaultdict[str, set[str]] = defaultdict(set)
    for run in runs:
        labels[run["lane"]].add(run.get("label"))
        if "group" in run:
            rooms[run["group"]].add(run["lane"])
    lanes: list[Any] = []
    for lane in (*shown, *sorted(rooms)[:_MAX_LANES]):
        kind, _, name = lane.partition(":")
        # Runs with different labels keep their own, and the lane goes by the agent's name.
        given = labels[lane] - {None}
        label = given.pop() if len(given) == 1 else None
        members = sorted(rooms[lane]) if kind == "group" else None
        lanes.append(known(id=lane, kind=kind, name=name or "You", label=label, members=members))
    order = (YOU, "agent", "group", "remote")
    return sorted(lanes, key=lambda lane: (order.index(lane["kind"]), lane["name"].casefold(), lane["id"]))


def _edges(requests: Cuts) -> list[Edge]:
    """Those with unanswered requests first, then the busiest."""
    sums: defaultdict[Key, Counter[str]] = defaultdict(Counter)
    for key, each in requests.items():
        sums[key[1:3]].update(requests=each.begun, answered=each.ended, unanswered=len(each.open))
        sums[key[1:3]]["waited"] += each.length
    edges: list[Any] = []
    for (sender, recipient), counts in sorted(sums.items()):
        waited = counts.pop("waited")
        mean = milliseconds(waited // counts["answered"]) if waited else None
        edges.append(known(sender=sender, recipient=recipient, **counts, mean_latency_ms=mean))
    return sorted(edges, key=lambda edge: (-edge["unanswered"], -edge["requests"]))


def _utilization(view: View, lane: str, start: int, end: int, *, profile: bool) -> Utilization:
    def covered(layer: str, times: list[int]) -> list[int]:
        return covered_after(view.covers.get((lane, layer), []), times, end)

    width = (end - start) // _PROFILE_SLICES
    after = covered(BUSY, [start + width * n for n in range(_PROFILE_SLICES + 1 if profile else 1)])
    busy = after[0]
    work = min(covered(WORK, [start])[0], busy)  # A stream can outlive its run.
    model = min(covered(MODEL, [start])[0], work)
    figures: Any = known(
        lane=lane,
        busy_ms=milliseconds(busy),
        share=busy * 10**4 // (end - start) / 10**4,
        model_ms=milliseconds(model) if model else None,
        tool_ms=milliseconds(work - model),
        other_ms=milliseconds(busy - work),
        profile=[round((low - high) / width, 2) for low, high in pairwise(after)] if profile else None,
    )
    return cast("Utilization", figures)


def _agent(lane: Lane, figures: Figures, cuts: Cuts, waiting: list[float], failures: list[Bar]) -> Agent:
    calls: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    for key, each in cuts.items():
        if key[0] == TOOLS:
            calls[key[3]] += each.ended + len(each.open)
            errors[key[3]] += each.ended * (key[2] in _FAILED)
    used = sorted(calls, key=lambda name: (-calls[name], name))[:_MAX_TOOLS]
    agent = known(
        lane=lane["id"],
        name=lane["name"],
        label=lane.get("label"),
        **figures,
        waiting=len(waiting),
        waiting_since_ms=min(waiting, default=None),
        tools=[{"name": name, "calls": calls[name], "errors": errors[name]} for name in used],
        failures=failures[:_MAX_FAILURES],
    )
    return cast("Agent", agent)
