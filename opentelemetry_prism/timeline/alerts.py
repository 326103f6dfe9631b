"""Alerts: conditions that open and resolve across windows."""

from collections.abc import Iterator

from opentelemetry_prism.timeline.flags import health
from opentelemetry_prism.timeline.shapes import VERSION, Alert, Alerts, Window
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
            for name, alert in self._open.items():
                if name in found:
                    found[name]["since"] = alert["since"]
                else:
                    self._resolved[name] = {**alert, "resolved_at": now}
            self._open, self._last = found, now
            self._resolved = {
                name: alert
                for name, alert in self._resolved.items()
                if name not in found and now - alert["resolved_at"] <= _RESOLVED_FOR_MS
            }
        return {
            "version": VERSION,
            "open": sorted(
                map(Alert.copy, self._open.values()), key=lambda item: (item["since"], item["id"])
            ),
            "resolved": [alert.copy() for alert in self._resolved.values()],
            "changed": changed,
            "stale": stale,
        }


def _conditions(window: Window) -> Iterator[Alert]:
    now, title = window["to_ms"], titles(window)
    for agent, judged in zip(window["agents"], health(window)["agents"], strict=True):
        for flag in judged["flags"]:
            if (code := flag["code"]) == "errors" or code == "waiting":
                yield {
                    "id": f"{code}:{agent['name']}",
                    "kind": code,
                    "since": agent["waiting_since_ms"] if code == "waiting" else now,
                    "detail": f"{title(agent['lane'])}: {flag['detail']}",
                }
    for request in window["stuck"]:
        waited = format_milliseconds(now - request["start_ms"])
        sender, recipient = title(request["sender"]), title(request["recipient"])
        yield {
            "id": f"stuck:{request['id']}",
            "kind": "stuck",
            "since": request["start_ms"],
            "detail": f"{recipient} has not answered {sender} for {waited}",
        }
