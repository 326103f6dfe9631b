"""A window, drawn for a terminal."""

from collections.abc import Iterator

from rich.table import Table
from rich.text import Text

from opentelemetry_prism.cli.terminal import bare_table, print_rich
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.timeline.digests import lone_calls, percent, time_range, waits
from opentelemetry_prism.timeline.flags import teams
from opentelemetry_prism.timeline.shapes import Window
from opentelemetry_prism.timeline.titles import titles
from opentelemetry_prism.timeline.wording import damage, format_milliseconds, origin, plural

_MAX_WAITS = 20
_COLUMNS = ("runs", "running", "failed", "busy", "model", "tools", "other", "in", "out")


def print_window(found: Window) -> None:
    title, shown = titles(found), waits(found)[:_MAX_WAITS]
    rows = [
        f"  {title(wait['sender'])} -> {title(wait['recipient'])}: "
        f"{format_milliseconds(found['to_ms'] - wait['start_ms'])}{', being worked on' * wait['working']}"
        for wait in shown
    ]
    count = sum(team["open_count"] for team in teams(found))
    heading = "Open requests" + f", {len(shown)} of {count:,}" * (count > len(shown))
    lines = [*(["", heading, *rows] if rows else ()), *_origins(found), *_notes(found)]
    print_rich(Text(time_range(found), "bold"), "", _table(found), *map(Text, lines))


def _table(found: Window) -> Table | Text:
    members = [
        pair for team in teams(found) for pair in zip(team["agents"], team["utilization"], strict=True)
    ]
    if not members:
        return Text("No agent ran. Try a longer --last, or `otel-prism demo`.")
    table, title = bare_table(), titles(found)
    table.add_column("agent", overflow="fold")
    for heading in _COLUMNS:
        table.add_column(heading, justify="right", no_wrap=True)
    for agent, used in members:
        times = (used.get("model_ms"), used["tool_ms"], used["other_ms"])
        tokens = (agent["tokens"].get("input_tokens"), agent["tokens"].get("output_tokens"))
        table.add_row(
            Text(title(agent["lane"]), "bold"),
            f"{agent['runs']:,}",
            f"{agent['running']:,}",
            Text(f"{agent['failed']:,}", "red" if agent["failed"] else ""),
            percent(used["share"]) if agent["runs"] else "",
            *(format_milliseconds(spent) if spent else "" for spent in times),
            *("" if count is None else f"{count:,}" for count in tokens),
        )
    return table


def _origins(found: Window) -> list[str]:
    """Only if there is more than one, since `runs` names it otherwise."""
    lanes = [lane for team in teams(found) for lane in team["lanes"] if "services" in lane or "hosts" in lane]
    services, hosts = [x.get("services", []) for x in lanes], [x.get("hosts", []) for x in lanes]
    if all(len({name for names in each for name in names}) < 2 for each in (services, hosts)):
        return []
    title, where = (
        titles(found),
        (origin(", ".join(a), ", ".join(b)) for a, b in zip(services, hosts, strict=True)),
    )
    rows = (
        f"  {title(lane['id'])}: {clean_label(text, 400)}" for lane, text in zip(lanes, where, strict=True)
    )
    return ["", "Services and hosts", *rows]


def _notes(found: Window) -> Iterator[str]:
    trace = found["trace"]
    if trace["lone_calls"]:
        yield f"\n{lone_calls(trace['lone_calls'])}"
    if trace["in_memory"]:
        yield "\nOTEL_PRISM_DIR keeps each process's spans in its own memory, so none can be read from here."
    elif trace["shorter"] and "since_ms" in trace and trace["since_ms"] <= found["to_ms"]:
        covered = format_milliseconds(found["to_ms"] - trace["since_ms"])
        cause = f", and {plural(trace['dropped'], 'span')} were dropped" if trace["dropped"] else ""
        yield f"\nThe journal covers only the last {covered} of this{cause}."
    yield from (f"\n{line}" for line in damage(trace.get("damaged_records")))
    if trace["sampled"]:
        yield "\nTraces were sampled, so totals may be too low."
