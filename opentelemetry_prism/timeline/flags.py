"""`health`: what a window says about each agent."""

from collections.abc import Iterator
from typing import Any

from opentelemetry_prism.model.records import known
from opentelemetry_prism.timeline.shapes import VERSION, Agent, Flag, Health, Window
from opentelemetry_prism.timeline.wording import format_milliseconds, plural

_MIN_RUNS_FOR_ERRORS = 3
_BUSY_SHARE = 0.9
_UNHEALTHY = ("errors", "waiting")


def health(window: Window) -> Health:
    """The team is `ok` unless an agent has `errors` or `waiting`."""
    shares = {entry["lane"]: entry["share"] for entry in window["utilization"]}
    agents: list[Any] = [
        known(
            lane=agent["lane"],
            name=agent["name"],
            label=agent.get("label"),
            flags=list(_flags(agent, shares[agent["lane"]], window["to_ms"])),
        )
        for agent in window["agents"]
    ]
    return {
        "version": VERSION,
        "from_ms": window["from_ms"],
        "to_ms": window["to_ms"],
        "ok": not any(flag["code"] in _UNHEALTHY for agent in agents for flag in agent["flags"]),
        "agents": agents,
        "export": window["export"],
    }


def _flags(agent: Agent, share: float, now: float) -> Iterator[Flag]:
    # Runs that began before the window can fail inside it.
    failed, runs = agent["failed"], max(agent["begun"], agent["failed"])
    if runs >= _MIN_RUNS_FOR_ERRORS and 2 * failed >= runs:
        yield {"code": "errors", "detail": f"{failed:,} of {runs:,} runs failed"}
    if share >= _BUSY_SHARE:
        yield {"code": "busy", "detail": f"busy for {share:.0%} of the window"}
    if not agent["runs"]:
        yield {"code": "idle", "detail": "no run in the window"}
    if agent["waiting"]:
        longest = format_milliseconds(now - agent["waiting_since_ms"])
        yield {
            "code": "waiting",
            "detail": f"{plural(agent['waiting'], 'request')} unanswered for up to {longest}",
        }
