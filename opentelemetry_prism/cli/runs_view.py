"""A list of runs, drawn for a terminal."""

from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from opentelemetry_prism.cli import figures
from opentelemetry_prism.cli.columns import Row, lay_out
from opentelemetry_prism.cli.terminal import print_rich, short_id, status_colour, width
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.store.listing import ListedRun, Listing
from opentelemetry_prism.timeline.wording import damage, origin, plural

_FIRST = {"started": "newest", "duration": "longest", "cost": "dearest"}
_MAX_FEEDBACK = 5


def print_runs(listing: Listing, sort: str, offset: int, *, filtered: bool) -> None:
    titles = ("run", "started", "name", "status", "time", "turns", "tools", "in", "out", "cost")
    origins = {_origin(run) for run in listing.runs}
    rows = [Row([Text(title, "dim") for title in titles])]
    rows += (_row(run, with_origin=len(origins) > 1) for run in listing.runs)
    table = lay_out(rows, width(), left=4, narrowing=(0, 2)) if listing.runs else []
    lines = [*figures.legend([*listing.runs, listing.sum]), *damage(listing.damaged_records)]
    lines += [*_page(listing, sort, offset), ""]
    if len(origins) == 1 and all(origins):
        lines.insert(0, f"Service: {origins.pop()}")
    if any(run.sampled for run in listing.runs):
        lines.insert(0, figures.SAMPLED)
    if any(run.status == "lost" for run in listing.runs):
        lines.insert(0, "A lost run took at least the time that is shown.")
    count = plural(listing.total, "run") + (f" match{'es' * (listing.total == 1)}" if filtered else "")
    if session := listing.session:
        lines += [f"Session {clean_label(session.session or '')}: {count}", *figures.lines(session)]
    else:
        lines.append(": ".join(filter(None, (count, figures.sum_in_words(listing.sum)))))
    print_rich(*table, *map(Text, lines))


def _origin(run: ListedRun) -> str:
    return origin(clean_label(run.service or ""), clean_label(run.host or ""))


def _row(run: ListedRun, *, with_origin: bool) -> Row:
    cells = [
        Text(clean_label(short_id(run.run_id))),
        Text(f"{datetime.fromtimestamp(run.start_ms // 1000):%m-%d %H:%M}", "dim"),
        Text(clean_label(run.name), "bold"),
        Text(run.status, status_colour(run.status)),
        *map(Text, figures.cells(run)),
    ]
    given = run.feedback or ()
    note = ", ".join(map(figures.feedback, given))
    if len(given) > _MAX_FEEDBACK:
        rated = "" if run.rating is None else f"rating {run.rating:g}, the latest; "
        note = f"{rated}{len(given):,} ratings and evaluations, which `show` lists"
    notes = [Text(_origin(run) if with_origin else "", "dim"), Text(note, "cyan")]
    below = Text("; ").join(filter(None, notes))
    return Row(cells, Text.assemble(("  └ ", "dim"), below) if below else None)


def _page(listing: Listing, sort: str, offset: int) -> Iterator[str]:
    end = offset + len(listing.runs)
    more = f" --limit lists more, and --offset {end} the next." if listing.truncated else ""
    if not listing.runs:
        yield f"--offset {offset} is past the last run."
    elif offset:
        yield f"These are runs {offset + 1:,} to {end:,}.{more}"
    elif more:
        first = f"{_FIRST[sort]} {end:,}" if sort in _FIRST else f"{end:,} with the most {sort}"
        yield f"These are the {first}.{more}"
