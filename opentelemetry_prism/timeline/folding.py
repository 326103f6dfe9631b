"""What the store holds of a window, folded into its JSON."""

import heapq
import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

from opentelemetry_prism.model.records import known, milliseconds
from opentelemetry_prism.model.spans import OPEN
from opentelemetry_prism.store.lanes import CALLS, FAILURES, REQUESTS, RUNS, TOOLS, YOU, is_workflow
from opentelemetry_prism.store.segments import damaged_records
from opentelemetry_prism.timeline.cuts import Cut, View
from opentelemetry_prism.timeline.drawing import Drawings, has_failed
from opentelemetry_prism.timeline.flags import answerable
from opentelemetry_prism.timeline.shapes import (
    VERSION,
    Agent,
    Arrow,
    Bar,
    Edge,
    Export,
    Figures,
    Lane,
    Team,
    Utilization,
    Window,
)
from opentelemetry_prism.timeline.slices import BUSY, MODEL, TOKEN_FIELDS, WORK, Key, covered_after

_MAX_LANES = 200
_MAX_EDGES = 4000
_MAX_OPEN_REQUESTS = 20
_MAX_WAITS = 50
_MAX_STUCK = 200
_MAX_FAILURES = 5
_MAX_TOOLS = 16
_MAX_ORIGINS = 20
_PROFILE_SLICES = 96
_SINCE_AND_SAMPLED = """
    SELECT min(min(number * 1000000, earliest)), max(sampled AND (latest >= ? OR state = 'alive'))
    FROM segments"""
# Only what has not ended to this day can be a runaway, since an import has no mark once it has ended.
_RUNAWAYS = f"""
    SELECT figure, id, (
        SELECT sum(turns) FROM spans INDEXED BY spans_by_run
        WHERE run = roots.run AND start BETWEEN roots.start AND ?1
    ) taken FROM spans roots INDEXED BY spans_by_finish
    WHERE finish = {OPEN} AND start <= ?1 AND open AND root AND figure GLOB '{RUNS}*'
        AND json_extract(details, '$.imported') IS NULL AND taken >= ?2
    ORDER BY taken DESC, span_id"""
# The ids, as arrows have them, of the spans above those of the given rows that began by a time.
_ABOVE = """
    WITH RECURSIVE above (trace, span_id) AS (
        SELECT trace, parent_id FROM json_each(?) CROSS JOIN spans ON spans.id = value
        WHERE start / 1000 <= ? / 1000
        UNION SELECT trace, parent_id FROM above CROSS JOIN spans USING (trace, span_id)
    )
    SELECT trace_id || '-' || span_id FROM above CROSS JOIN traces ON traces.id = trace"""

Cuts = dict[Key, Cut]


@dataclass(frozen=True, slots=True)
class Folding:
    """Times are Unix nanoseconds. The window shows things as they stood at its end."""

    db: sqlite3.Connection
    view: View
    drawings: Drawings
    start: int
    end: int
    stuck_after: int
    runaway_turns: int

    def window(self, *, export: Export, dropped: int, in_memory: bool) -> Window:
        runaways, above_stuck = self._runaways(), self._above_stuck()
        (agents, some_agents), (workflows, some_workflows) = (
            self._team(of_workflows, runaways, above_stuck) for of_workflows in (False, True)
        )
        thinned = some_agents or some_workflows
        calls = {key[1]: x.ended for key, x in self.view.cuts.items() if key[::2] == (CALLS, "call")}
        since, sampled = self.db.execute(_SINCE_AND_SAMPLED, (self.start,)).fetchone()
        shorter = since is None or since > self.start
        trace: Any = known(
            since_ms=milliseconds(since) if shorter and since else None,
            shorter=shorter,
            truncated=thinned or (shorter and dropped > 0),
            thinned=thinned,
            dropped=dropped,
            damaged_records=damaged_records(self.db, self.start),
            sampled=bool(sampled),
            in_memory=in_memory,
            calls_outside_agents=sum(count for lane, count in calls.items() if not lane or is_workflow(lane)),
            lone_calls=calls.get("", 0),
        )
        return {
            "version": VERSION,
            "from_ms": milliseconds(self.start),
            "to_ms": milliseconds(self.end),
            "window_ms": milliseconds(self.end - self.start),
            "stuck_after_ms": milliseconds(self.stuck_after),
            **agents,
            "workflows": workflows,
            "trace": trace,
            "export": export,
        }

    def _team(
        self, of_workflows: bool, runaways: dict[str, list[Bar]], above_stuck: set[str]
    ) -> tuple[Team, bool]:
        """Also says whether it is thinned."""
        view = self.view
        families: defaultdict[str, Cuts] = defaultdict(dict)
        lanes: defaultdict[str, Cuts] = defaultdict(dict)
        for key, each in view.cuts.items():
            if (owner := key[2 if key[0] == REQUESTS else 1]) and is_workflow(owner) is of_workflows:
                families[key[0]][key] = lanes[key[1]][key] = each
                lanes.setdefault(owner, {})
        tokens = {lane: spent for lane, spent in view.tokens.items() if is_workflow(lane) is of_workflows}
        figures = {lane: _figures(lanes[lane], [tokens.get(lane, Counter())]) for lane in {*lanes, *tokens}}
        requests = self._open_requests(families[REQUESTS])
        stuck = [x for x in requests if x["start_ms"] <= milliseconds(self.end - self.stuck_after)]
        waits = {
            x["id"]: x for x in (*stuck, *(x for x in requests if not x["working"])) if x["sender"] != YOU
        }
        innermost = [x for x in stuck if x["id"] not in above_stuck]
        outer: list[Arrow] = [{**x, "stuck_below": True} for x in stuck if x["id"] in above_stuck]
        waiting, held = _starts(waits.values(), lambda x: x["sender"]), _starts(stuck, answerable)

        def weight(lane: str) -> tuple[object, ...]:
            """Of too many lanes, those that need attention are kept."""
            own = figures[lane]
            urgent = lane in held or lane in runaways or "lost" in own["outcomes"]
            return lane == YOU, urgent, lane in waiting or own["failed"] > 1, own["runs"], lane

        shown = set(heapq.nlargest(_MAX_LANES, lanes, key=weight))
        for family in (RUNS, TOOLS, REQUESTS):
            parties = slice(1, 3 if family == REQUESTS else 2)
            families[family] = {
                key: x for key, x in families[family].items() if shown.issuperset(key[parties])
            }
        (runs, tools, arrows), left_out = zip(
            *(self.drawings.draw_some(self.db, families[x], self.end) for x in (RUNS, TOOLS, REQUESTS)),
            strict=True,
        )
        working = {request["id"]: request["working"] for request in requests}
        for arrow in arrows:
            if arrow["id"] in working:
                arrow["working"] = working[arrow["id"]]
        edges = _edges(families[REQUESTS])
        thinned = any(left_out) or len(shown) < len(lanes) or len(edges) > _MAX_EDGES
        listed = _lanes(shown, runs)
        members = {lane["id"]: lane for lane in listed if lane["kind"] in ("agent", "workflow")}
        failures = self._failures(families[RUNS])
        team: Team = {
            "lanes": listed,
            "runs": runs,
            "tools": tools,
            "arrows": arrows,
            "edges": edges[:_MAX_EDGES],
            "edge_count": len(edges),
            "utilization": [_utilization(view, id, self.start, self.end, profile=thinned) for id in members],
            "agents": [
                _agent(
                    lane, figures[id], lanes[id], waiting[id], held[id], failures[id], runaways.get(id, [])
                )
                for id, lane in members.items()
            ],
            "totals": _figures(
                {key: x for cuts in lanes.values() for key, x in cuts.items()}, tokens.values()
            ),
            "open_requests": requests[:_MAX_OPEN_REQUESTS],
            "open_count": len(requests),
            "waits": sorted(requests, key=lambda request: request["id"] not in waits)[:_MAX_WAITS],
            "stuck": (innermost + outer)[:_MAX_STUCK],
        }
        return team, thinned

    def _draw(self, rows: Iterable[tuple[Key, int]]) -> list[Any]:
        return self.drawings.draw(self.db, list(rows), self.end)

    def _open_requests(self, requests: Cuts) -> list[Arrow]:
        """Oldest first. A delegation is being worked on while any span beneath it is open."""
        found: list[Arrow] = self._draw((key, id) for key, each in requests.items() for id in each.open)
        for request in found:
            request["working"] = request["kind"] == "run" or request["id"] in self.view.working
        return sorted(found, key=lambda request: (request["start_ms"], request["id"]))

    def _above_stuck(self) -> set[str]:
        rows = [id for key, each in self.view.cuts.items() if key[0] == REQUESTS for id in each.open]
        return {id for (id,) in self.db.execute(_ABOVE, (json.dumps(rows), self.end - self.stuck_after))}

    def _failures(self, runs: Cuts) -> defaultdict[str, list[Bar]]:
        """Each lane's newest, and its first of each status. Newest first."""
        cuts = ((key, each) for key, each in runs.items() if each.ended and has_failed(key))
        rows = ((key, id) for key, each in cuts for id in {each.first(), *each.latest(_MAX_FAILURES)})
        found: defaultdict[str, list[Bar]] = defaultdict(list)
        for bar in sorted(self._draw(rows), key=lambda bar: -bar["end_ms"]):
            found[bar["lane"]].append(bar)
        return found

    def _runaways(self) -> dict[str, list[Bar]]:
        found: dict[str, list[Bar]] = {}
        rows = self.db.execute(_RUNAWAYS, (self.end, self.runaway_turns)) if self.runaway_turns else ()
        for figure, id, turns in list(rows):
            key = tuple(figure.split("\t"))
            if len(bars := found.setdefault(key[1], [])) < _MAX_FAILURES:
                bars += (bar | {"turns": turns} for bar in self._draw([(key, id)]))
        return found


def _starts(requests: Iterable[Arrow], lane_of: Callable[[Arrow], str]) -> defaultdict[str, list[float]]:
    found = defaultdict(list)
    for request in requests:
        found[lane_of(request)].append(request["start_ms"])
    return found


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
        "failed": sum(outcomes[status] for status in FAILURES),
        "outcomes": dict(sorted((+outcomes).items())),
        "tokens": cast("Any", {field: tokens[field] for field in TOKEN_FIELDS if field in tokens}),
        "tool_calls": tool_calls,
        "unanswered": unanswered,
    }


def _lanes(shown: set[str], runs: list[Bar]) -> list[Lane]:
    labels: defaultdict[str, set[str | None]] = defaultdict(set)
    rooms: defaultdict[str, set[str]] = defaultdict(set)
    origins: defaultdict[tuple[str, str], set[str | None]] = defaultdict(set)
    for run in runs:
        labels[run["lane"]].add(run.get("label"))
        origins[run["lane"], "services"].add(run.get("service"))
        origins[run["lane"], "hosts"].add(run.get("host"))
        if "group" in run:
            rooms[run["group"]].add(run["lane"])
    lanes: list[Any] = []
    for lane in (*shown, *sorted(rooms)[:_MAX_LANES]):
        kind, _, name = lane.partition(":")
        # Runs with different labels keep their own, and the lane goes by the agent's name.
        label = labels[lane].pop() if len(labels[lane]) == 1 else None
        members = sorted(rooms[lane]) if kind == "group" else None
        where = {
            x: sorted(filter(None, origins[lane, x]))[:_MAX_ORIGINS] or None for x in ("services", "hosts")
        }
        lanes.append(known(id=lane, kind=kind, name=name or "You", label=label, members=members, **where))
    order = (YOU, "workflow", "agent", "group", "remote")
    return sorted(lanes, key=lambda lane: (order.index(lane["kind"]), lane["name"].casefold(), lane["id"]))


def _edges(requests: Cuts) -> list[Edge]:
    """Those with unanswered requests first, then the busiest."""
    sums: defaultdict[Key, Counter[str]] = defaultdict(Counter)
    for key, each in requests.items():
        # A request whose process died was never answered, and its length is not known.
        lost, waited = (each.ended, 0) if key[4] == "lost" else (0, each.length)
        sums[key[1:3]].update(
            requests=each.begun,
            answered=each.ended - lost,
            lost=lost,
            unanswered=len(each.open),
            waited=waited,
        )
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


def _agent(
    lane: Lane,
    figures: Figures,
    cuts: Cuts,
    waiting: list[float],
    stuck: list[float],
    failures: list[Bar],
    runaways: list[Bar],
) -> Agent:
    calls: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    for key, each in cuts.items():
        if key[0] == TOOLS:
            calls[key[3]] += each.ended + len(each.open)
            errors[key[3]] += each.ended * has_failed(key)
    used = sorted(calls, key=lambda name: (-calls[name], name))[:_MAX_TOOLS]
    agent = known(
        lane=lane["id"],
        name=lane["name"],
        label=lane.get("label"),
        **figures,
        waiting=len(waiting),
        waiting_since_ms=min(waiting, default=None),
        stuck=len(stuck),
        stuck_since_ms=min(stuck, default=None),
        failed_since_ms=failures[-1]["end_ms"] if failures else None,
        lost_since_ms=min((bar["end_ms"] for bar in failures if bar["status"] == "lost"), default=None),
        runaways=runaways,
        tools=[{"name": name, "calls": calls[name], "errors": errors[name]} for name in used],
        failures=failures[:_MAX_FAILURES],
    )
    return cast("Agent", agent)
