"""Logs of AgentEvent and WorkflowEvent objects, replayed through `EventAdapter` with repeatable ids."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Mapping

from opentelemetry.context import Context
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from opentelemetry_prism.agent_clis.json_values import Located, Skip
from opentelemetry_prism.ingest.otlp_values import Node
from opentelemetry_prism.ingest.unfinished import Unfinished
from opentelemetry_prism.tracing import content, providers
from opentelemetry_prism.tracing.events.adapter import EventAdapter
from opentelemetry_prism.tracing.events.identity import current_key

_MAX_ENVELOPES = 4


def recognises(value: Node) -> bool:
    return any(isinstance(layer.get("type"), str) for layer in _layers(value)) and bool(_run_id(value))


def read(
    records: Iterable[Located], skip: Skip, began: Mapping[int, int]
) -> Iterator[ReadableSpan | Unfinished]:
    """`began` gives, by trace id, the start of each run that an earlier import left open."""
    collector = _Collector()
    provider = TracerProvider(ALWAYS_ON, id_generator=_HashedIds(), shutdown_on_exit=False)
    provider.add_span_processor(collector)
    now = clock = time.time_ns()
    adapter = EventAdapter(_clock=lambda: clock)
    with providers.swapped(provider, NoOpMeterProvider()), content.muted():
        for place, value in records:
            if not (isinstance(value, dict) and any("type" in layer for layer in _layers(value))):
                skip(place, "is not an event, which is a JSON object with a type")
                continue
            # Events with no timestamp carry on from where the earlier part of their run was placed.
            clock = began.get(_hash(_run_id(value), 16), now) if began else now
            adapter.handle(value)
            yield from collector.take()
        still_open = {span_id: _snapshot(span) for span_id, span in collector.open.items()}
        clock = 1  # Each run then closes at the last time that its own events gave.
        adapter.detach()
    for span in collector.take():
        if start := still_open.get(span.context.span_id):
            yield Unfinished(start, span.end_time or 0)


class _Collector(SpanProcessor):
    def __init__(self) -> None:
        self.open: dict[int, Span] = {}
        self._ended: list[ReadableSpan] = []

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        self.open[span.context.span_id] = span

    def on_end(self, span: ReadableSpan) -> None:
        self.open.pop(span.context.span_id, None)
        self._ended.append(span)

    def take(self) -> list[ReadableSpan]:
        ended, self._ended = self._ended, []
        return ended


class _HashedIds(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        key = current_key.get()
        return _hash(key.run_id, 16) if key else super().generate_trace_id()

    def generate_span_id(self) -> int:
        key = current_key.get()
        return _hash(repr(key), 8) if key else super().generate_span_id()


def _hash(text: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="backslashreplace")).digest()[:size], "big") or 1


def _layers(value: object) -> Iterator[Node]:
    """An event's envelopes, and then the event."""
    for _ in range(_MAX_ENVELOPES):
        if isinstance(value, dict):
            yield value
            value = value.get("event")


def _run_id(value: Node) -> str:
    found = (layer.get(key) for layer in _layers(value) for key in ("runId", "delegationId"))
    return next((run_id for run_id in found if isinstance(run_id, str)), "")


def _snapshot(span: Span) -> ReadableSpan:
    return ReadableSpan(
        span.name,
        span.context,
        span.parent,
        span.resource,
        dict(span.attributes or {}),
        span.events,
        span.links,
        span.kind,
        start_time=span.start_time,
        instrumentation_scope=span.instrumentation_scope,
    )
