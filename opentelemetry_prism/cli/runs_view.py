"""A list of runs, drawn for a terminal."""

from datetime import datetime

from rich.text import Text

from opentelemetry_prism.cli import figures
from opentelemetry_prism.cli.terminal import bare_table, print_rich, short_id, status_colour
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.runs.summaries import RunSummary, SessionSummary
from opentelemetry_prism.timeline.wording import plural


def print_runs(runs: list[RunSummary], session: SessionSummary | None, *, cut: bool) -> None:
    table = bare_table()
    for title in ("run", "started"):
        table.add_column(title, overflow="fold")
    table.add_column("name", overflow="fold")
    table.add_column("status", no_wrap=True)
    for title in ("time", "turns", "tools", "in", "out", "cost"):
        table.add_column(title, justify="right", overflow="fold")
    for run in runs:
        table.add_row(
            Text(clean_label(short_id(run.run_id))),
            Text(f"{datetime.fromtimestamp(run.start_ms // 1000):%m-%d %H:%M}", "dim"),
            Text(clean_label(run.name), "bold"),
            Text(run.status, status_colour(run.status)),
            *map(Text, figures.cells(run)),
        )
    lines = list(figures.legend(runs))
    if cut:
        lines.append(f"These are the newest {len(runs):,}. --limit lists more.")
    if session:
        name = clean_label(session.session or "")
        lines += ["", f"Session {name}: {plural(session.run_count, 'run')}", *figures.lines(session)]
    print_rich(table, *map(Text, lines))
