"""A view of the index, folded into a window's JSON."""

import heapq
from collections import Counter, defaultdict
from typing import Any, cast

from opentelemetry_prism import conventions as c
from opentelemetry_prism.model.records import known, milliseconds
from opentelemetry_prism.timeline import drawing
from opentelemetry_prism.timeline.index.board import View
from opentelemetry_prism.timeline.index.coverage import Coverage
from opentelemetry_prism.timeline.index.cuts import Cut
from opentelemetry_prism.timeline.index.links import BUSY, MODEL, NOBODY, TOKEN_FIELDS, WORK
from opentelemetry_prism.timeline.index.sheets import REQUESTS, RUNS, TOKENS, TOOLS, Key
from opentelemetry_prism.timeline.shapes import (
    VERSION,
    YOU,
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

_MAX_LANES = 200
_MAX_EDGES = 500
_MAX_OPEN_REQUESTS = 20
_MAX_STUCK = 200
_MAX_FAILURES = 5
_MAX_TOOLS = 16
_PROFILE_SLICES = 96
_FAILED = (c.FAILED, "lost")
_NO_COVER = Coverage()

Cuts = dict[Key, Cut]


def fold(view: View, start: int, end: int, stuck_after: int, *, export: Export, dropped: int) -> Window:
    """Times are Unix nanoseconds. The window shows things as they stood at its end."""
    families: defaultdict[str, Cuts] = defaultdict(dict)
    lanes: defaultdict[str, Cuts] = defaultdict(dict)
    for key, each in view.cuts.items():
        families[key[0]][key] = lanes[key[1]][key] = each
        if key[0] == REQUESTS:
            lanes.setdefault(key[2], {})
    outside = sum(each.ended for each in lanes.pop(NOBODY, {}).values())
    waits = _open_requests(view, families, end)
    stuck_since = milliseconds(end - stuck_after)
    waiting: defaultdict[str, list[float]] = defaultdict(list)
    for wait in waits:
        if not wait["working"] or wait["start_ms"] <= stuck_since:
            waiting[wait["sender"]].append(wait["start_ms"])
    figures = {lane: _figures(cuts) for lane, cuts in lanes.items()}
    shown = set(heapq.nlargest(_MAX_LANES, lanes, key=lambda lane: _weight(lane, figures[lane], waiting)))
    for family in (RUNS, TOOLS, REQUESTS):
        parties = 3 if family == REQUESTS else 2
        families[family] = {key: x for key, x in families[family].items() if shown.issuperset(key[1:parties])}
    (runs, tools, arrows), left_out = zip(
        *(drawing.draw_all(families[family], view.links) for family in (RUNS, TOOLS, REQUESTS)), strict=True
    )
    working = {wait["id"]: wait["working"] for wait in waits}
    for arrow in arrows:
        if arrow["id"] in working:
            arrow["working"] = working[arrow["id"]]
    edges = _edges(families[REQUESTS])
    thinned = any(left_out) or len(shown) < len(lanes) or len(edges) > _MAX_EDGES
    listed = _lanes(shown, runs)
    members = [lane for lane in listed if lane["kind"] == "agent"]
    shorter = view.since is None or view.since > start
    trace: Any = known(
        since_ms=milliseconds(view.since) if shorter and view.since else None,
        shorter=shorter,
        truncated=thinned or (shorter and dropped > 0),
        thinned=thinned,
        dropped=dropped,
        sampled=view.sampled,
        in_memory=view.in_memory,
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
            _agent(view, lane, figures[lane["id"]], lanes[lane["id"]], waiting[lane["id"]])
            for lane in members
        ],
        "totals": _figures({key: each for cuts in lanes.values() for key, each in cuts.items()}),
        "open_requests": waits[:_MAX_OPEN_REQUESTS],
        "stuck": [wait for wait in waits if wait["start_ms"] <= stuck_since][:_MAX_STUCK],
        "trace": trace,
        "export": export,
    }


def _open_requests(view: View, families: dict[str, Cuts], end: int) -> list[Arrow]:
    """Oldest first. A delegation is being worked on while any span beneath it is open."""
    active = {row.key for row in view.unended if row.start <= end < row.end}
    for key, each in (*families[RUNS].items(), *families[TOOLS].items()):
        active.update(drawing.span_of(key, entry) for entry in each.open)
    above = {ancestor for span in active for ancestor in view.links.ancestors(span)}
    waits = [
        drawing.draw(key, entry, view.links)
        | {"working": key[3] == "run" or (key[3] == "delegation" and drawing.span_of(key, entry) in above)}
        for key, each in families[REQUESTS].items()
        for entry in each.open
    ]
    return sorted(waits, key=lambda wait: (wait["start_ms"], wait["id"]))


def _figures(cuts: Cuts) -> Figures:
    outcomes: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    begun = running = tool_calls = unanswered = 0
    for key, each in cuts.items():
        if key[0] == RUNS:
            outcomes[key[2]] += each.ended
            begun, running = begun + each.begun, running + len(each.open)
        elif key[0] == TOOLS:
            tool_calls += each.ended + len(each.open)
        elif key[0] == TOKENS:
            tokens[key[2]] += each.start_sum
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
        sums[key[1:3]]["waited"] += each.end_sum - each.start_sum
    edges: list[Any] = []
    for (sender, recipient), counts in sorted(sums.items()):
        waited = counts.pop("waited")
        mean = milliseconds(waited // counts["answered"]) if waited else None
        edges.append(known(sender=sender, recipient=recipient, **counts, mean_latency_ms=mean))
    return sorted(edges, key=lambda edge: (-edge["unanswered"], -edge["requests"]))


def _utilization(view: View, lane: str, start: int, end: int, *, profile: bool) -> Utilization:
    def covered(layer: str, low: int = start, high: int = end) -> int:
        ended = view.links.covers.get((lane, layer), _NO_COVER)
        return ended.between(low, high, view.unended_covers.get((lane, layer)))

    busy = covered(BUSY)
    work = min(covered(WORK), busy)  # A stream can outlive its run.
    model = min(covered(MODEL), work)
    width = (end - start) // _PROFILE_SLICES
    slices = range(start, start + width * _PROFILE_SLICES, width)
    figures: Any = known(
        lane=lane,
        busy_ms=milliseconds(busy),
        share=busy * 10**4 // (end - start) / 10**4,
        model_ms=milliseconds(model) if model else None,
        tool_ms=milliseconds(work - model),
        other_ms=milliseconds(busy - work),
        profile=[round(covered(BUSY, low, low + width) / width, 2) for low in slices] if profile else None,
    )
    return cast("Utilization", figures)


def _agent(view: View, lane: Lane, figures: Figures, cuts: Cuts, waiting: list[float]) -> Agent:
    calls: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    for key, each in cuts.items():
        if key[0] == TOOLS:
            calls[key[3]] += each.ended + len(each.open)
            errors[key[3]] += each.ended * (key[2] in _FAILED)
    failed = (
        (key, entry)
        for key, each in cuts.items()
        if key[0] == RUNS and key[2] in _FAILED
        for entry in each.latest(_MAX_FAILURES)
    )
    recent = heapq.nlargest(_MAX_FAILURES, failed, key=lambda pair: pair[1][1] or 0)
    used = sorted(calls, key=lambda name: (-calls[name], name))[:_MAX_TOOLS]
    agent = known(
        lane=lane["id"],
        name=lane["name"],
        label=lane.get("label"),
        **figures,
        waiting=len(waiting),
        waiting_since_ms=min(waiting, default=None),
        tools=[{"name": name, "calls": calls[name], "errors": errors[name]} for name in used],
        failures=[drawing.draw(key, entry, view.links) for key, entry in recent],
    )
    return cast("Agent", agent)
