"""Compares our inference spans with those of the official instrumentations, which are optional packages.

    compare("openai", "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor", [ours], calls)

Each function in `calls` runs under theirs alone and under ours alone, with content off and on. What theirs
has and ours lacks must be exactly the library's rows of the table in docs/moving.md.
"""

import os
import pkgutil
import re
from pathlib import Path
from unittest import mock

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from opentelemetry_prism import settings
from opentelemetry_prism.testing import in_memory_telemetry

MOVING = Path(__file__).parents[2] / "docs" / "moving.md"
_SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_INFERENCE = ("chat", "generate_content", "text_completion", "embeddings")


def compare(library, official, ours, calls):
    """Gives the attributes of each pair of spans, theirs first, for a test to compare values too."""
    pytest.importorskip(official.partition(":")[0])
    pairs = []
    for mode in ("NO_CONTENT", "SPAN_ONLY"):
        try:
            with mock.patch.dict(os.environ, {_SWITCH: mode}):
                settings.current.cache_clear()
                for call in calls:
                    theirs, mine = _under_theirs(official, call), _under_ours(ours, call)
                    assert len(theirs) == len(mine) > 0, call
                    pairs += zip(theirs, mine, strict=True)
        finally:
            settings.current.cache_clear()
    assert any("gen_ai.input.messages" in theirs for theirs, _ in pairs), "Their content never came on."
    lacking = {key for theirs, mine in pairs for key in theirs if key not in mine}
    listed = listed_attributes(library)
    assert lacking == listed, f"Not in the table: {lacking - listed}. Stale rows: {listed - lacking}."
    return pairs


def listed_attributes(library):
    """A row may name several libraries and several attributes, each in backticks."""
    table = MOVING.read_text().partition("| Library | Attribute | Why |\n")[2].partition("\n\n")[0]
    rows = [line.split("|")[1:4] for line in table.splitlines()[1:]]
    assert rows and all(why.strip() for *_, why in rows)
    return {key for libraries, keys, _ in rows if library in _quoted(libraries) for key in _quoted(keys)}


def _quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def _under_theirs(official, call):
    exporter, tracers = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    tracers.add_span_processor(SimpleSpanProcessor(exporter))
    instrumentor = pkgutil.resolve_name(official)()
    instrumentor.instrument(tracer_provider=tracers, meter_provider=MeterProvider(shutdown_on_exit=False))
    try:
        call()
    finally:
        instrumentor.uninstrument()
    return _inference(exporter.get_finished_spans())


def _under_ours(instrumentors, call):
    for instrumentor in instrumentors:
        instrumentor.instrument()
    try:
        with in_memory_telemetry(instrument=False) as telemetry:
            call()
            return _inference(telemetry.spans)
    finally:
        for instrumentor in instrumentors:
            instrumentor.uninstrument()


def _inference(spans):
    found = (dict(span.attributes) for span in spans)
    return [each for each in found if each.get("gen_ai.operation.name") in _INFERENCE]
