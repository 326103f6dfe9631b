"""The formats that can be imported, and telling them apart."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from opentelemetry.sdk.trace import ReadableSpan

from opentelemetry_prism.agent_clis.backends import READERS, reader_of
from opentelemetry_prism.agent_clis.json_values import Located, Skip
from opentelemetry_prism.ingest import event_logs, otlp
from opentelemetry_prism.ingest.otlp_values import Node
from opentelemetry_prism.ingest.unfinished import Unfinished

_Spans = Iterator[ReadableSpan | Unfinished]


class _Format(NamedTuple):
    recognises: Callable[[Node], bool]
    read: Callable[[Iterable[Located], Skip, Mapping[int, int]], _Spans]


FORMATS = {
    "otlp": _Format(otlp.recognises, lambda records, skip, began: otlp.read(records, skip)),
    "events": _Format(event_logs.recognises, event_logs.read),
}
# Agent CLIs' streams also give a trajectory record, so they have an importer of their own.
STREAMS = tuple(READERS)

# A transcript may begin with rows that only give its title or its mode.
_TRANSCRIPT_NOTE = {"type", "sessionId"}
_UNKNOWN = (
    "is neither OTLP/JSON, with resourceSpans, nor an event, with a type and a runId, "
    "nor an agent CLI's frame"
)


def detect(records: Iterator[Located], skip: Skip) -> tuple[str | None, Iterator[Located]]:
    """The first record that a format recognises decides for the whole file. It is put back."""
    for record in records:
        if isinstance(record.value, dict):
            names = (name for name, candidate in FORMATS.items() if candidate.recognises(record.value))
            reader = reader_of(record.value)
            if name := next(names, None) or (reader and reader.backend):
                return name, chain([record], records)
            if record.value.keys() >= _TRANSCRIPT_NOTE:
                continue
        skip(record.place, _UNKNOWN)
    return None, records
