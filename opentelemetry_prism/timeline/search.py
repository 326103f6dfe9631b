"""Finding one run in the journal. The search looks at encoded bytes, and then decodes a few traces."""

import re
from dataclasses import dataclass

from opentelemetry_prism import conventions as names
from opentelemetry_prism.journal.format import SPAN_ID, TRACE_ID
from opentelemetry_prism.journal.reader import State
from opentelemetry_prism.model.decoding import decode_span
from opentelemetry_prism.model.dialects import KIND_MARKERS, may_have_kind
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.runs.roots import RUN_KINDS, Run
from opentelemetry_prism.runs.trees import walk
from opentelemetry_prism.timeline.journal import FILE_TIME_SLACK_NS, Journal
from opentelemetry_prism.timeline.listing import load_runs

_MAX_TRACES = 16
_RUN_ID_KEY = names.RUN_ID.encode()


class RunLookupError(LookupError):
    """The message names the cause and the next step."""


@dataclass(frozen=True, slots=True)
class Found:
    run: Run
    others: tuple[Run, ...]  # The rest of its trace's runs, oldest first.


def last_run(journal: Journal) -> Found:
    """The run in which an agent, workflow or model call last started or ended."""
    latest: Span | None = None
    for segment in journal.segments():
        if latest and segment.written_ns + FILE_TIME_SLACK_NS < _last_active(latest):
            break
        for stored in reversed(segment.spans(holding=KIND_MARKERS)):
            if may_have_kind(stored.payload) and (span := decode_span(stored)).operation.kind in RUN_KINDS:
                latest = max(latest or span, span, key=_last_active)
                if stored.state is State.ENDED:
                    break
    runs = load_runs(journal, [latest.trace_id]) if latest else []
    for run in runs:
        if latest and any(node.span.span_id == latest.span_id for node, _ in walk(run.roots)):
            return _found(run, runs)
    raise RunLookupError(
        f"No runs in {journal.directory} yet. Record one with `otel-prism demo`, "
        "or trace your own program with `otel-prism run -- python your_agent.py`."
    )


def find_run(journal: Journal, reference: str) -> Found:
    """`reference` is the whole or the start of a run id or a trace id.

    A sub-agent's id gives the run that it is part of, and a trace id gives that trace's last run.
    """
    runs = load_runs(journal, _candidate_traces(journal, reference))
    ids = {run: {run.id, *(node.span.run_id or run.id for node, _ in walk(run.roots))} for run in runs}
    spellings = (reference, reference.lower())
    matches = [run for run in runs if not ids[run].isdisjoint(spellings)]
    if not matches:
        by_trace = {
            root.span.trace_id: run
            for run in runs
            for root in run.roots
            if root.span.trace_id.startswith(spellings)
        }
        by_id = [run for run in runs if any(name.startswith(spellings) for name in ids[run])]
        matches = list(dict.fromkeys([*by_id, *by_trace.values()]))
        if len(matches) > 1:
            raise _ambiguous(reference)
    if not matches:
        raise RunLookupError(
            f"No run matches {reference!r} in {journal.directory}. `otel-prism show` gives the last run."
        )
    return _found(matches[-1], runs)


def _candidate_traces(journal: Journal, reference: str) -> set[str]:
    hex_prefix = reference.lower()
    spellings = {spelling.encode(errors="replace") for spelling in (reference, hex_prefix)}
    # The run id's key is followed by two protobuf tags, each with a length. The second is the id's own.
    run_id = re.compile(
        re.escape(_RUN_ID_KEY)
        + rb"\x12[\x80-\xff]?.\x0a([\x80-\xff]?.)("
        + b"|".join(map(re.escape, spellings))
        + b")",
        re.DOTALL,
    )
    needles = set(spellings)
    if re.fullmatch("[0-9a-f]+", hex_prefix):
        needles.add(bytes.fromhex(hex_prefix[: len(hex_prefix) // 2 * 2]))
    exact: set[str] = set()
    partial: set[str] = set()
    for segment in journal.segments():
        for payload in (stored.payload for stored in segment.spans(holding=needles)):
            trace_id, match = payload[TRACE_ID].hex(), run_id.search(payload)
            if match and match[1][0] == len(match[2]) and len(exact) < _MAX_TRACES:
                exact.add(trace_id)
            elif len(partial) <= _MAX_TRACES and (match or _ids_match(payload, hex_prefix)):
                partial.add(trace_id)
    if len(partial) <= _MAX_TRACES:
        return exact | partial
    if exact:
        return exact
    raise _ambiguous(reference)


def _ids_match(payload: bytes, prefix: str) -> bool:
    """A run that has no id of its own goes by its span's id."""
    return (
        payload[TRACE_ID].hex().startswith(prefix) or payload[SPAN_ID].hex().startswith(prefix)
    ) and may_have_kind(payload)


def _last_active(span: Span) -> int:
    return span.end_ns or span.start_ns


def _found(run: Run, runs: list[Run]) -> Found:
    same_trace = (other for other in runs if other.first.trace_id == run.first.trace_id)
    return Found(run, tuple(other for other in same_trace if other is not run))


def _ambiguous(reference: str) -> RunLookupError:
    return RunLookupError(f"{reference!r} matches more than one run. Give more of the id.")
