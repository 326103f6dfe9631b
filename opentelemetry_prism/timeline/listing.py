"""Finds runs by scanning the journal, a page of traces at a time."""

import heapq
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from opentelemetry.proto.trace.v1 import trace_pb2

from opentelemetry_prism import conventions as names
from opentelemetry_prism.journal.format import TRACE_ID
from opentelemetry_prism.model.decoding import decode_span
from opentelemetry_prism.model.dialects import KIND_MARKERS, may_have_kind
from opentelemetry_prism.runs.roots import Run, find_runs
from opentelemetry_prism.runs.summaries import RunSummary, SessionSummary, add_up, summarize
from opentelemetry_prism.timeline.journal import FILE_TIME_SLACK_NS, Journal

DEFAULT_LISTED, MAX_LISTED = 50, 10_000
_PAGE = 1000
_SUSPENDED = names.SUSPENDED.encode()


@dataclass(frozen=True, slots=True)
class Listing:
    """Newest first. `session` adds up all of a session's runs, listed or not."""

    runs: list[RunSummary]
    truncated: bool
    session: SessionSummary | None


def list_runs(journal: Journal, limit: int, session: str | None = None) -> Listing:
    found = _newest_runs(journal, limit + 1) if session is None else _session_runs(journal, session)
    newest: list[tuple[int, int, RunSummary]] = []

    def keep_newest() -> Iterator[RunSummary]:
        for number, run in enumerate(found):
            summary = summarize(run)
            push = heapq.heappush if len(newest) < limit else heapq.heappushpop
            push(newest, (run.latest_start_ns, number, summary))
            yield summary

    total = add_up(keep_newest(), session)
    listed = [summary for *_, summary in sorted(newest, reverse=True)]
    return Listing(listed, total.run_count > limit, None if session is None else total)


def load_runs(journal: Journal, trace_ids: Collection[str]) -> list[Run]:
    """These traces' runs, with the earlier parts of any that was resumed in another trace."""
    spans = list(journal.spans(trace_ids))
    run_ids = {span.run_id for span in spans} - {None}
    earlier = {
        stored.payload[TRACE_ID].hex()
        for segment in (journal.segments() if run_ids else ())
        for stored in segment.spans(holding=[_SUSPENDED])
        if _SUSPENDED in stored.payload and decode_span(stored).run_id in run_ids
    }.difference(trace_ids)
    runs = find_runs([*spans, *journal.spans(earlier)] if earlier else spans)
    # A resumed run goes with the trace of its last part.
    return [run for run in runs if run.roots[-1].span.trace_id not in earlier]


def _newest_runs(journal: Journal, wanted: int) -> Iterator[Run]:
    """Runs in no order, among which are the `wanted` newest. `Run.latest_start_ns` orders them."""
    read: set[str] = set()
    given: set[tuple[str, str]] = set()
    starts: list[int] = []
    size = min(2 * wanted, _PAGE)
    while page := _newest_traces(journal, size, read):
        read.update(page)
        for run in _once(load_runs(journal, page), given):
            starts = heapq.nlargest(wanted, [*starts, run.latest_start_ns])
            yield run
        if len(page) < size or (len(starts) == wanted and starts[-1] >= min(page.values())):
            return
        size = min(4 * size, _PAGE)


def _session_runs(journal: Journal, session: str) -> Iterator[Run]:
    """All of the session's runs, in no order."""
    needle = session.encode(errors="replace")
    traces = {
        stored.payload[TRACE_ID]: None
        for segment in journal.segments()
        for stored in reversed(segment.spans(holding=[needle]))
        if needle in stored.payload
    }
    pending = (trace_id.hex() for trace_id in traces)
    given: set[tuple[str, str]] = set()
    while page := set(islice(pending, _PAGE)):
        yield from (run for run in _once(load_runs(journal, page), given) if run.session == session)


def _once(runs: list[Run], given: set[tuple[str, str]]) -> Iterator[Run]:
    """The suspended part of a run that was given whole turns up again on a later page."""
    for run in runs:
        key = (run.first.trace_id, run.first.span_id)
        if key not in given:
            if run.first.status == names.SUSPENDED:
                given.add(key)
            yield run


def _newest_traces(journal: Journal, size: int, skip: set[str]) -> dict[str, int]:
    """For each trace, a time after which none of its runs started."""
    newest: dict[str, int] = {}
    for segment in journal.segments():
        if len(newest) == size and segment.written_ns + FILE_TIME_SLACK_NS < min(newest.values()):
            break
        for payload in (stored.payload for stored in segment.spans(holding=KIND_MARKERS)):
            trace_id = payload[TRACE_ID].hex()
            if trace_id not in skip and may_have_kind(payload):
                start = trace_pb2.Span.FromString(payload).start_time_unix_nano
                newest[trace_id] = max(start, newest.get(trace_id, 0))
        newest = dict(heapq.nlargest(size, newest.items(), key=lambda pair: pair[1]))
    return newest
