"""`health`: what a window says about each agent and workflow."""

from collections.abc import Iterator
from typing import Any

from opentelemetry_prism.model.records import known
from opentelemetry_prism.timeline.shapes import (
    VERSION,
    Agent,
    AgentHealth,
    Arrow,
    Flag,
    Health,
    Severity,
    Team,
    Window,
)
from opentelemetry_prism.timeline.wording import format_milliseconds, plural

_MIN_RUNS_FOR_ERRORS = 3
_BUSY_SHARE = 0.9
_CALM_WAIT_MS = 60_000
_SEVERITIES = ("critical", "warning", "info")
_CODES = ("lost", "errors", "runaway", "stuck", "busy", "idle", "waiting")


def health(window: Window) -> Health:
    """The team is `ok` while every flag is only information."""
    agents, workflows = (_judge(team, window["to_ms"]) for team in teams(window))
    return {
        "version": VERSION,
        "from_ms": window["from_ms"],
        "to_ms": window["to_ms"],
        "ok": all(flag["severity"] == "info" for each in (*agents, *workflows) for flag in each["flags"]),
        "agents": agents,
        "workflows": workflows,
        "export": window["export"],
    }


def teams(window: Window) -> tuple[Team, Team]:
    """Its agents and its workflows. A window that release 0.1 saved is given the keys that it lacks."""
    if "workflows" in dict(window):
        return window, window["workflows"]
    team: Any = {**window, "agents": [], "waits": window["open_requests"]}
    for agent in window["agents"]:
        stuck = [each["start_ms"] for each in window["stuck"] if answerable(each) == agent["lane"]]
        since = dict.fromkeys(("failed_since_ms", "lost_since_ms"), window["to_ms"])
        lacking = known(stuck=len(stuck), stuck_since_ms=min(stuck, default=None), runaways=[], **since)
        team["agents"].append({**agent, **lacking})
    return team, team | {"agents": [], "stuck": [], "waits": []}


def urgency(code: str, severity: Severity) -> tuple[int, int]:
    """Sorts the worst first."""
    return _SEVERITIES.index(severity), _CODES.index(code)


def worst_first(report: Health) -> list[AgentHealth]:
    def worst(each: AgentHealth) -> tuple[int, ...]:
        serious = (urgency(x["code"], x["severity"]) for x in each["flags"] if x["severity"] != "info")
        return next(serious, (len(_SEVERITIES),))

    return sorted((*report["workflows"], *report["agents"]), key=worst)


def answerable(request: Arrow) -> str:
    """The lane that is flagged when the request is stuck. A remote party has no health of its own."""
    return request["sender"] if request["recipient"].startswith("remote:") else request["recipient"]


def _judge(team: Team, now: float) -> list[Any]:
    shares = {entry["lane"]: entry["share"] for entry in team["utilization"]}
    return [
        known(
            lane=agent["lane"],
            name=agent["name"],
            label=agent.get("label"),
            flags=sorted(
                _flags(agent, shares[agent["lane"]], now), key=lambda x: urgency(x["code"], x["severity"])
            ),
        )
        for agent in team["agents"]
    ]


def _flags(agent: Agent, share: float, now: float) -> Iterator[Flag]:
    if lost := agent["outcomes"].get("lost"):
        yield _flag("lost", "critical", f"{plural(lost, 'run')} lost when a process died")
    # Runs that began before the window can fail inside it.
    failed, runs = agent["failed"], max(agent["begun"], agent["failed"])
    if runs >= _MIN_RUNS_FOR_ERRORS and 2 * failed >= runs:
        yield _flag("errors", "critical", f"{failed:,} of {runs:,} runs failed")
    for run in agent["runaways"][:1]:
        yield _flag("runaway", "critical", f"a run is still going after {plural(run['turns'], 'turn')}")
    if agent["stuck"]:
        yield _flag("stuck", "critical", _unanswered(agent["stuck"], now - agent["stuck_since_ms"]))
    if share >= _BUSY_SHARE:
        yield _flag("busy", "info", f"busy for {share:.0%} of the window")
    if not agent["runs"]:
        yield _flag("idle", "info", "no run in the window")
    if agent["waiting"]:
        longest = now - agent["waiting_since_ms"]
        severity: Severity = "info" if longest < _CALM_WAIT_MS else "warning"
        yield _flag("waiting", severity, _unanswered(agent["waiting"], longest))


def _flag(code: Any, severity: Severity, detail: str) -> Flag:
    return {"code": code, "severity": severity, "detail": detail}


def _unanswered(count: int, longest_ms: float) -> str:
    return f"{plural(count, 'request')} unanswered for up to {format_milliseconds(longest_ms)}"
