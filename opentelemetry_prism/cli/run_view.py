"""One run, drawn for a terminal. Whatever a span says is cleaned, and goes in as Text, never as markup."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from rich.table import Table
from rich.text import Text

from opentelemetry_prism import conventions as names
from opentelemetry_prism.cli import figures
from opentelemetry_prism.cli.terminal import bare_table, print_rich, status_colour
from opentelemetry_prism.model.dialects import Kind, count, text
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.runs.remarks import failed_attempts
from opentelemetry_prism.runs.roots import Run
from opentelemetry_prism.runs.shares import shares
from opentelemetry_prism.runs.summaries import summarize
from opentelemetry_prism.runs.totals import Totals, subtotals
from opentelemetry_prism.runs.trees import Node, walk
from opentelemetry_prism.store.listing import ListedRun
from opentelemetry_prism.timeline.wording import format_duration, plural

_MAX_ROWS = 1000
_MAX_INDENT = 12
_KIND_STYLES = {
    Kind.AGENT: "bold magenta",
    Kind.WORKFLOW: "bold blue",
    Kind.MODEL: "cyan",
    Kind.TOOL: "green",
    Kind.GUARDRAIL: "yellow",
    Kind.DELEGATION: "magenta",
    Kind.NODE: "blue",
    Kind.RETRIEVAL: "cyan",
}


def print_run(run: Run, listed: ListedRun | None = None) -> None:
    """`listed` adds what the store knows of it."""
    totals = subtotals(run.roots)
    summary = summarize(run, totals)
    limit = [Text(clean_label(summary.exhaustion), "yellow")] if summary.exhaustion else []
    own = shares(run.roots) if summary.calls_without_usage else {}
    in_flight = sum(share.calls_without_usage for node, share in own.items() if node.span.end_ns is None)
    lines = [*figures.lines(summary, in_flight), *_feedback(listed)]
    print_rich(*_heading(run, listed), "", _table(run, totals), "", *limit, *map(Text, lines))


def _feedback(listed: ListedRun | None) -> Iterator[str]:
    for kind in ("feedback", "evaluation"):
        given = [each for each in (listed and listed.feedback) or () if each.kind == kind]
        if given:
            yield f"{kind.capitalize()}: {', '.join(map(figures.feedback, given))}"


def _heading(run: Run, listed: ListedRun | None) -> Iterator[Text]:
    length = "" if run.duration_ns is None else f" after {_length(run.duration_ns, run.status)}"
    yield Text.assemble((clean_label(run.name), "bold"), " ", _status(run.status), length)
    started = datetime.fromtimestamp(run.first.start_ns // 10**9).astimezone()
    facts = {
        "started": f"{started:%Y-%m-%d %H:%M:%S %Z}",
        "service": run.first.service,
        "version": run.first.service_version,
        "host": run.first.host,
        "session": run.session,
        "user": listed.user if listed else None,
        "tenant": listed.tenant if listed else None,
        "run": run.id,
        "trace": run.first.trace_id,
    }
    for name, value in facts.items():
        if value:
            yield Text.assemble((f"{name:<8}", "dim"), clean_label(value))


def _table(run: Run, totals: dict[Node, Totals]) -> Table:
    table = bare_table()
    table.add_column("span", overflow="fold")
    for title in ("start", "time", "in", "out"):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("", overflow="fold")
    for (node, _), guide in islice(zip(walk(run.roots), _guides(run), strict=True), _MAX_ROWS):
        span, usage = node.span, totals[node].usage
        # A sum is dimmed, to set it off from the calls that it adds up.
        token_style = "" if span.operation.kind is Kind.MODEL else "dim"
        table.add_row(
            Text.assemble((guide, "dim"), _title(span)),
            Text(_offset(span.start_ns - run.first.start_ns), "dim"),
            Text("" if span.duration_ns is None else _length(span.duration_ns, span.status)),
            *(
                Text("" if n is None else f"{n:,}", token_style)
                for n in (usage.input_tokens, usage.output_tokens)
            ),
            Text(", ").join(_notes(span)),
        )
    if len(totals) > _MAX_ROWS:
        table.add_row(Text(f"... and {len(totals) - _MAX_ROWS:,} more, which --json lists", "dim"))
    return table


def _guides(run: Run) -> Iterator[str]:
    """The lines that join each node to its parent. Past a depth, a number stands in for more indentation."""
    siblings_left: list[int] = []
    for node, depth in walk(run.roots):
        del siblings_left[depth:]
        if depth == 0:
            yield ""
        else:
            siblings_left[-1] -= 1
            rails = "".join("│  " if left else "   " for left in siblings_left[: min(depth, _MAX_INDENT) - 1])
            yield rails + ("├─ " if siblings_left[-1] else "└─ ") + (f"({depth}) " * (depth > _MAX_INDENT))
        siblings_left.append(len(node.children))


def _title(span: Span) -> Text:
    operation = span.operation
    if operation.name is None:
        return Text(clean_label(span.name), _KIND_STYLES.get(operation.kind, ""))
    verb = clean_label(operation.verb or "model") if operation.kind is Kind.MODEL else operation.kind.value
    title = Text.assemble(f"{verb} ", (clean_label(operation.name), _KIND_STYLES[operation.kind]))
    if operation.kind is Kind.AGENT and (label := text(span.attributes, names.AGENT_LABEL)):
        title.append(f" ({clean_label(label)})")
    return title


def _notes(span: Span) -> Iterator[Text]:
    if (span.operation.attempt or 1) > 1:
        yield Text(f"attempt {span.operation.attempt}", "yellow")
    if span.status != "succeeded":
        # An exception's module would crowd the row. --json has the whole name.
        cause = f": {clean_label(span.error_type.rpartition('.')[2])}" if span.error_type else ""
        yield Text.assemble(_status(span.status), cause)
    if attempts := failed_attempts(span):
        yield Text(clean_label(attempts), "yellow")
    http_status = count(span.attributes, names.HTTP_STATUS) or 0
    if http_status >= 400 and str(http_status) != span.error_type:
        yield Text(f"HTTP {http_status}")
    for key in (names.GUARDRAIL_STAGE, names.GUARDRAIL_ACTION, names.NODE_KIND):
        if word := text(span.attributes, key):
            yield Text(clean_label(word), "dim")
    if iterations := count(span.attributes, names.NODE_ITERATIONS):
        yield Text(plural(iterations, "iteration"), "dim")
    if (results := count(span.attributes, names.RAG_RESULT_COUNT)) is not None:
        yield Text(plural(results, "result"), "dim")
    if cached := span.operation.usage.cache_read_tokens:
        yield Text(f"{cached:,} cached", "dim")


def _length(nanoseconds: int, status: str) -> str:
    """A lost span ends at its process's last sign of life."""
    if status != "lost":
        return format_duration(nanoseconds)
    return f"at least {format_duration(nanoseconds) if nanoseconds >= 500_000 else '0s'}"


def _status(status: str) -> tuple[str, str]:
    return status, status_colour(status)


def _offset(nanoseconds: int) -> str:
    """Negative when another host's clock is behind."""
    if abs(nanoseconds) < 500_000:
        return "0"
    return ("+" if nanoseconds > 0 else "-") + format_duration(abs(nanoseconds))
