"""Alerts: conditions that open and resolve across windows."""

from collections.abc import Iterator

from opentelemetry_prism.timeline.flags import answerable, health, teams, urgency
from opentelemetry_prism.timeline.shapes import VERSION, Agent, Alert, AlertKind, Alerts, Arrow, Window
from opentelemetry_prism.timeline.titles import titles
from opentelemetry_prism.timeline.wording import format_milliseconds

_RESOLVED_FOR_MS = 60_000


class AlertTracker:
    """Remembers what was open at the last window. Its only clock is each window's end."""

    def __init__(self) -> None:
        self._open: dict[str, Alert] = {}
        self._resolved: dict[str, Alert] = {}
        self._last = -1.0

    def update(self, window: Window) -> Alerts:
        """A window that ends before the last one is answered as `stale`, and changes nothing."""
        now, stale, changed = window["to_ms"], window["to_ms"] < self._last, False
        if not stale:
            found = {alert["id"]: alert for alert in _conditions(window)}
            changed = found.keys() != self._open.keys()
            # A request that is still stuck is not resolved when its alert gives way to one beneath it.
            unanswered = {_stuck_id(request) for team in teams(window) for request in team["stuck"]}
            for name, alert in self._open.items():
                if name in found:
                    found[name]["since"] = alert["since"]
                elif name not in unanswered:
                    self._resolved[name] = {**alert, "resolved_at": now}
            self._open, self._last = found, now
            self._resolved = {
                name: alert
                for name, alert in self._resolved.items()
                if name not in found and now - alert["resolved_at"] <= _RESOLVED_FOR_MS
            }
        return {
            "version": VERSION,
            "open": sorted(map(Alert.copy, self._open.values()), key=_order),
            "resolved": [alert.copy() for alert in self._resolved.values()],
            "changed": changed,
            "stale": stale,
        }


def _order(alert: Alert) -> tuple[object, ...]:
    return urgency(alert["kind"], alert["severity"]), alert["since"], alert["id"]


def _conditions(window: Window) -> Iterator[Alert]:
    title, report = titles(window), health(window)
    agents = {agent["lane"]: agent for team in teams(window) for agent in team["agents"]}
    for judged in (*report["agents"], *report["workflows"]):
        lane = judged["lane"]
        for flag in judged["flags"]:
            if (code := flag["code"]) != "busy" and code != "idle" and code != "stuck":
                yield {
                    "id": f"{code}:{lane.removeprefix('agent:')}",
                    "kind": code,
                    "severity": flag["severity"],
                    "lane": lane,
                    "since": _since(agents[lane], code),
                    "detail": f"{title(lane)}: {flag['detail']}",
                }
    for request in (x for team in teams(window) for x in team["stuck"] if "stuck_below" not in x):
        waited = format_milliseconds(window["to_ms"] - request["start_ms"])
        sender, recipient = title(request["sender"]), title(request["recipient"])
        yield {
            "id": _stuck_id(request),
            "kind": "stuck",
            "severity": "critical",
            "lane": answerable(request),
            "since": request["start_ms"],
            "detail": f"{recipient} has not answered {sender} for {waited}",
        }


def _stuck_id(request: Arrow) -> str:
    return f"stuck:{request['id']}"


def _since(agent: Agent, kind: AlertKind) -> float:
    if kind == "runaway":
        return agent["runaways"][0]["start_ms"]
    if kind == "waiting":
        return agent["waiting_since_ms"]
    return agent["lost_since_ms"] if kind == "lost" else agent["failed_since_ms"]
