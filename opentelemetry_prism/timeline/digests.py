"""`digest`: a window as a few lines of Markdown."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, tzinfo

from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.timeline.flags import health, teams, worst_first
from opentelemetry_prism.timeline.shapes import Agent, Arrow, Figures, Team, Window
from opentelemetry_prism.timeline.titles import titles
from opentelemetry_prism.timeline.wording import damage, format_milliseconds, plural

_MAX_LINES = 20
_TOP_TOOLS = 3
_TOKEN_WORDS = {"input_tokens": "in", "output_tokens": "out", "cache_read_tokens": "cached"}
# What cleaning leaves of Markdown, and what would make a link or a mention.
_ACTIVE = re.compile(r"[*_#&!@$]|:(?=//)|(?<=www)\.")


def digest(window: Window, title: str | None = None, *, zone: tzinfo | None = None) -> str:
    """Times are on this machine's clock, or in `zone`. Names are code spans, where Markdown is inert."""
    name, heading = titles(window), _ACTIVE.sub(r"\\\g<0>", clean_label(title or ""))
    blocks = [f"**{heading}**" if heading else "", time_range(window, zone)]
    for team, whole in zip(teams(window), ("Team", "Workflows"), strict=True):
        if team["agents"]:
            totals = team["totals"]
            tools = [plural(totals["tool_calls"], "tool call")] if totals["tool_calls"] else []
            blocks += [_members(team, name), f"{whole}: {'; '.join([_runs(totals), *_rest(totals, tools)])}"]
    if not any(team["agents"] for team in teams(window)):
        blocks.append(nothing_ran(window))
    for wait in waits(window)[:1]:
        waited = format_milliseconds(window["to_ms"] - wait["start_ms"])
        blocks.append(f"Longest open wait: `{name(wait['sender'])}` on `{name(wait['recipient'])}`, {waited}")
    blocks.append(_listed(list(_troubles(window, name))))
    if window["trace"]["sampled"]:
        blocks.append("Traces were sampled, so totals may be too low.")
    blocks += damage(window["trace"].get("damaged_records"))
    return "\n\n".join(filter(None, blocks)) + "\n"


def nothing_ran(window: Window) -> str:
    calls = window["trace"].get("lone_calls")
    return lone_calls(calls) if calls else "No agent ran."


def lone_calls(count: int) -> str:
    return f"{plural(count, 'model call')} outside any agent or workflow: see `otel-prism runs`."


def waits(window: Window) -> list[Arrow]:
    """The agents' order, and then the workflows' runs, which nobody but you waits for."""
    return [wait for team in teams(window) for wait in team["waits"]]


def time_range(window: Window, zone: tzinfo | None = None) -> str:
    start, end = (
        datetime.fromtimestamp(ms / 1000).astimezone(zone) for ms in (window["from_ms"], window["to_ms"])
    )
    clock = "%H:%M:%S" if window["window_ms"] < 300_000 else "%H:%M"
    dated = f"%Y-%m-%d {clock}"
    until = f"{end:{clock if start.date() == end.date() else dated} %Z}"
    return f"{start:{dated}} to {until} ({format_milliseconds(window['window_ms'])})"


def percent(share: float) -> str:
    return "<1%" if 0 <= share < 0.005 else f"{share:.0%}"


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MAX_LINES:,} more"] if len(lines) > _MAX_LINES else []
    return "\n".join(f"- {line}" for line in (*lines[:_MAX_LINES], *more))


def _members(team: Team, name: Callable[[str], str]) -> str:
    shares = {entry["lane"]: entry["share"] for entry in team["utilization"]}
    agents = sorted(team["agents"], key=lambda agent: (-agent["failed"], -agent["runs"]))
    return _listed([f"`{name(x['lane'])}`: {'; '.join(_agent(x, shares[x['lane']]))}" for x in agents])


def _troubles(window: Window, name: Callable[[str], str]) -> Iterator[str]:
    """What the counts above do not show."""
    for judged in worst_first(health(window)):
        for flag in judged["flags"]:
            if flag["code"] in ("lost", "runaway", "stuck"):
                yield f"**{flag['code'].capitalize()}** `{name(judged['lane'])}`: {flag['detail']}"


def _agent(agent: Agent, share: float) -> Iterator[str]:
    yield _runs(agent) + (f", busy {percent(share)}" if agent["runs"] else "")
    top = ", ".join(
        f"`{clean_label(tool['name'])}` {tool['calls']:,}" for tool in agent["tools"][:_TOP_TOOLS]
    )
    yield from _rest(agent, [f"tools {top}"] if top else [])


def _runs(figures: Figures) -> str:
    if not figures["runs"]:
        return "no runs"
    return plural(figures["runs"], "run") + (f", {figures['failed']:,} failed" if figures["failed"] else "")


def _rest(figures: Figures, tools: list[str]) -> Iterator[str]:
    counts = ((figures["tokens"].get(field), word) for field, word in _TOKEN_WORDS.items())
    if tokens := ", ".join(f"{count:,} {word}" for count, word in counts if count is not None):
        yield f"tokens {tokens}"
    yield from tools
    if figures["unanswered"]:
        yield f"{plural(figures['unanswered'], 'request')} unanswered"
