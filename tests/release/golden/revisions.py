"""Corrections that run through many answers. Each edits a window, health, alerts or digest in place."""

import copy
import re
from typing import NamedTuple

from tests.release.golden.story import START_MS

CRASHED, CRASHED_MS = ("embedder", "indexer"), START_MS + 365_016
FIRST_FAILURE_MS = START_MS + 125_011
ASKED_MS = START_MS + 67_015
LOST = "1 run lost when a process died"
ORDER = ("lost", "errors", "stuck", "waiting", "busy", "idle")
NIGHTLY = "- `nightly (workflow)`: 1 run, 1 failed, busy {}; tools `download` 1"
TRIAGE = "- `triage (workflow)`: 1 run, busy {}; tokens 300 in, 30 out"
GRAPH = "- `graph (workflow)`: 1 run, busy {}; tokens 640 in, 64 out; tools `weather` 1"
JOKES = "- `jokes (workflow)`: 1 run, busy {}"
ALL = "Workflows: 4 runs, 1 failed; tokens 940 in, 94 out; 2 tool calls"
# By the minute at which the window ends: each workflow's line, how busy it was, and their sum.
WORKFLOWS = {
    25: ({NIGHTLY: "1%", TRIAGE: "2%"}, "Workflows: 2 runs, 1 failed; tokens 300 in, 30 out; 1 tool call"),
    35: ({JOKES: "1%"}, "Workflows: 1 run"),
    54: ({GRAPH: "8%"}, "Workflows: 1 run; tokens 640 in, 64 out; 1 tool call"),
    60: ({NIGHTLY: "<1%", GRAPH: "1%", JOKES: "<1%", TRIAGE: "<1%"}, ALL),
    1400: (dict.fromkeys((NIGHTLY, GRAPH, JOKES, TRIAGE), "<1%"), ALL),
}


def a_label_never_replaces_the_agents_name(part, asked):
    for holder, key in [(part, "markdown"), *((alert, "detail") for alert in part.get("open", ()))]:
        if key in holder:
            holder[key] = holder[key].replace("Café planner", "planner (Café planner)")


def a_lost_run_is_not_an_answer(part, asked):
    for edge in part.get("edges", ()):
        if edge["recipient"].removeprefix("agent:") in CRASHED and edge["answered"]:
            edge["answered"] = 0
            del edge["mean_latency_ms"]


def the_digest_has_the_workflows(part, asked):
    if "markdown" in part and (found := WORKFLOWS.get((asked.to_ms - START_MS) / 60_000)):
        lines = "\n".join(line.format(busy) for line, busy in found[0].items())
        part["markdown"] = part["markdown"].replace("Longest open", f"{lines}\n\n{found[1]}\n\nLongest open")


def a_crash_is_a_flag_an_alert_and_a_line_of_the_digest(part, asked):
    if asked.to_ms - asked.window_ms <= CRASHED_MS <= asked.to_ms:
        for agent in part["agents"] if "ok" in part else ():
            agent["flags"] += [{"code": "lost", "detail": LOST}] * (agent["name"] in CRASHED)
        if "open" in part:
            alert = {"kind": "lost", "since": CRASHED_MS}
            part["open"] += [alert | {"id": f"lost:{name}", "detail": f"{name}: {LOST}"} for name in CRASHED]
        if "markdown" in part:
            part["markdown"] += "\n" + "".join(f"- **Lost** `{name}`: {LOST}\n" for name in CRASHED)


def a_stuck_request_is_a_flag_and_a_line_of_the_digest(part, asked):
    if asked.to_ms - ASKED_MS >= asked.stuck_after_ms:
        for agent in part["agents"] if "ok" in part else ():
            agent["flags"] += [x | {"code": "stuck"} for x in agent["flags"] if x["code"] == "waiting"]
        if wait := part.get("markdown", "").partition("Longest open wait: ")[2]:
            name, waited = wait.split("`")[1], wait.splitlines()[0].split()[-1]
            gap = "" if "**Lost**" in wait else "\n"
            part["markdown"] += f"{gap}- **Stuck** `{name}`: 1 request unanswered for up to {waited}\n"


def an_errors_alert_dates_from_the_first_failure(part, asked):
    for alert in part.get("open", ()):
        if alert["kind"] == "errors":
            alert["since"] = FIRST_FAILURE_MS


def flags_and_alerts_have_the_worst_first(part, asked):
    part.get("open", []).sort(key=lambda alert: ORDER.index(alert["kind"]))
    for agent in part["agents"] if "ok" in part else ():
        agent["flags"].sort(key=lambda flag: ORDER.index(flag["code"]))


REVISIONS = (
    a_label_never_replaces_the_agents_name,
    a_lost_run_is_not_an_answer,
    the_digest_has_the_workflows,
    a_crash_is_a_flag_an_alert_and_a_line_of_the_digest,
    a_stuck_request_is_a_flag_and_a_line_of_the_digest,
    an_errors_alert_dates_from_the_first_failure,
    flags_and_alerts_have_the_worst_first,
)


class Asked(NamedTuple):
    to_ms: int
    window_ms: float
    stuck_after_ms: int


def revised(question, released):
    """The released answer, with every revision made."""
    answer = copy.deepcopy(released)
    is_timeline = re.match(r"(/api/(timeline/)?)?(window|health|alerts|digest|panel)[ ?]", question)
    if is_timeline and "error" not in (body := answer["body"]):
        to = re.search(r"to[ =](\d{13})", question)
        minutes, length = re.search(r"--last ([\d.]+)m", question), re.search(r"window_ms=(\d+)", question)
        asked = Asked(
            int(to[1]) if to else body["to_ms"],
            float(minutes[1]) * 60_000 if minutes else int(length[1]) if length else 900_000,
            60_000 if "--stuck-after 1m" in question else 900_000,
        )
        for part in [body[key] for key in ("window", "health", "alerts")] if "window" in body else [body]:
            for revise in REVISIONS:
                revise(part, asked)
    return answer
