"""`digest`: a window as a few lines of Markdown."""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo

from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.timeline.shapes import Agent, Figures, Window
from opentelemetry_prism.timeline.titles import titles
from opentelemetry_prism.timeline.wording import format_milliseconds, plural

_MAX_AGENTS = 20
_TOP_TOOLS = 3
_TOKEN_WORDS = {"input_tokens": "in", "output_tokens": "out", "cache_read_tokens": "cached"}
# What cleaning leaves of Markdown, and what would make a link or a mention.
_ACTIVE = re.compile(r"[*_#&!@$]|:(?=//)|(?<=www)\.")


def digest(window: Window, title: str | None = None, *, zone: tzinfo | None = None) -> str:
    """Times are on this machine's clock, or in `zone`. Names are code spans, where Markdown is inert."""
    name, shares = titles(window), {entry["lane"]: entry["share"] for entry in window["utilization"]}
    heading = _ACTIVE.sub(r"\\\g<0>", clean_label(title or ""))
    blocks = [f"**{heading}**" if heading else "", time_range(window, zone)]
    agents = sorted(window["agents"], key=lambda agent: (-agent["failed"], -agent["runs"]))
    lines = [
        f"- `{name(agent['lane'])}`: {'; '.join(_agent(agent, shares[agent['lane']]))}"
        for agent in agents[:_MAX_AGENTS]
    ]
    if len(agents) > _MAX_AGENTS:
        lines.append(f"- and {len(agents) - _MAX_AGENTS:,} more")
    if lines:
        totals = window["totals"]
        tools = [plural(totals["tool_calls"], "tool call")] if totals["tool_calls"] else []
        blocks += ["\n".join(lines), f"Team: {'; '.join([_runs(totals), *_rest(totals, tools)])}"]
    else:
        blocks.append("No agent ran.")
    for wait in window["open_requests"][:1]:
        waited = format_milliseconds(window["to_ms"] - wait["start_ms"])
        blocks.append(f"Longest open wait: `{name(wait['sender'])}` on `{name(wait['recipient'])}`, {waited}")
    if window["trace"]["sampled"]:
        blocks.append("Traces were sampled, so totals may be too low.")
    return "\n\n".join(filter(None, blocks)) + "\n"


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
