"""One trajectory, drawn for a terminal. Whatever a record says is made plain, and is never read as markup."""

from collections.abc import Iterator

import click

from opentelemetry_prism import conventions as c
from opentelemetry_prism.cli.terminal import plain, status_colour
from opentelemetry_prism.cli.trajectories.words import cost, ended, joined, where
from opentelemetry_prism.timeline.wording import plural
from opentelemetry_prism.trajectories import documents, format
from opentelemetry_prism.trajectories.format import Record

_KINDS = {
    format.TOOL_CALL: ("tool call", "green"),
    format.TOOL_RESULT: ("tool result", "green"),
    format.ASSISTANT_MESSAGE: ("assistant", "cyan"),
    format.USER_MESSAGE: ("user", "magenta"),
    format.UNSUPPORTED_ITEM: ("unsupported item", "yellow"),
}
_TOKENS = {
    "whole_input": "in",
    "output_tokens": "out",
    "cache_read_tokens": "of the input from cache",
    "cache_write_tokens": "of it written to cache",
}


def print_trajectory(record: Record) -> None:
    """Texts are not wrapped, so that they can be copied. Their indent sets them off from our own lines."""
    facts = documents.facts(record)
    click.echo("\n".join([*_heading(record, facts), *_story(record, facts)]))


def _heading(record: Record, facts: Record) -> Iterator[str]:
    get, usage = record.get, facts["usage"]
    name = click.style(plain(get("agent_role") or get("backend") or "run"), bold=True)
    status = click.style(plain(get("status", "")), status_colour(get("status", "")))
    yield f"{name} {status}" + f": {plain(get('error_type'))}" * ("error_type" in record)
    lines = {
        "ended": ended(facts, "%Y-%m-%d %H:%M:%S %Z"),
        "where": where(record),
        **{key: get(key) for key in ("stage", "backend")},
        "session": get("session_id"),
        "review": get("review_round"),
        "retries": get("retry_count"),
        "run": get("run_id"),
        "trace": get("trace_id"),
        "tools": joined(*get("tools", ())),
        "skills": f"triggered: {joined(*get('skills_triggered', ())) or 'none'}",
        "": "skills_available" in record and f"available: {joined(*record['skills_available'])}",
        "models": joined(*usage.get("models", ())),
        "usage": joined("turns" in usage and plural(usage["turns"], "turn"), _tokens(usage)),
        "failed": facts["failed_tool_calls"] and plural(facts["failed_tool_calls"], "tool call"),
        "cost": joined(cost(usage), usage.get("cost_source")) if cost(usage) else _no_cost(usage),
        "fixture": facts["fixture"] and "it looks like a test's run",
    }
    yield from (click.style(f"{key:<8}", dim=True) + plain(value) for key, value in lines.items() if value)
    if "truncation" in facts:
        yield click.style(facts["truncation"], "yellow")


def _story(record: Record, facts: Record) -> Iterator[str]:
    for key, title in (("system_prompt", "system prompt"), ("user_input", "prompt")):
        if key in record:
            yield from _block(title, "magenta", record[key])
    yield from _parts(facts["story"])
    for key, colour in (("error", "red"), ("output", "cyan")):
        if key in record:
            yield from _block(key, colour, record[key])


def _parts(story: list[Record]) -> Iterator[str]:
    for part in story:
        if "turn" in part:
            yield from ("", _strip(part["turn"]))
        elif "step" in part:
            yield from _step(part["step"])
        else:
            yield from _block(f"subagent {part['subagent'].get('name', '')}".strip(), "blue", "")
            yield from (f"| {line}".rstrip() for line in _parts(part["story"]))


def _step(step: Record) -> Iterator[str]:
    if step.get("kind") == format.CUT:
        return _block(f"== {step['content']} ==", "yellow", "")
    title, colour = _KINDS.get(step.get("kind", ""), (step.get("kind", "step"), "yellow"))
    title = f"{title} {step.get('name', '')}".strip()
    if status := step.get("status"):
        exited = "exit_code" in step and f"exit code {step['exit_code']}"
        word, colour = ("failed", "red") if status == c.ERROR else (status, "yellow")
        title += f": {joined(word, exited)}"
    return _block(title, colour, step.get("content", ""))


def _block(title: str, colour: str, text: str) -> Iterator[str]:
    yield from ("", click.style(plain(title), colour, bold=True))
    for line in text.replace("\r\n", "\n").rstrip("\n").split("\n") if text else ():
        shown = "\t".join(map(plain, line.split("\t")))
        yield "  " + format.ELISION.sub(lambda found: click.style(found[0], "yellow", reverse=True), shown)


def _no_cost(usage: Record) -> str:
    reasons = {"unknown-price": "a price or a token count is missing", "no-usage": "no usage was reported"}
    return joined("unknown", reasons.get(usage.get("cost_source", "")))


def _strip(turn: Record) -> str:
    hit = "cache_hit" in turn and f"cache hit {turn['cache_hit']:.0%}"
    price = cost(turn | {"cost_source": "estimated"})
    parts = joined(
        f"turn {turn.get('turn', '?')}",
        turn.get("model"),
        _tokens(turn),
        hit,
        price and f"{price} estimated",
        turn.get("left_out") and "figures left out",
    )
    return click.style(plain(f"-- {parts}"), dim=True)


def _tokens(usage: Record) -> str:
    known = (key for key in _TOKENS if usage.get(key) or (key in usage and "cache" not in key))
    return joined(*(f"{usage[key]:,} {_TOKENS[key]}" for key in known))
