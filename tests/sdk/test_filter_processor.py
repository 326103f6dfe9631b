import json
import subprocess
import sys

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from opentelemetry_prism.sdk.compat import logs
from opentelemetry_prism.sdk.filter_processor import GenAIFilterProcessor
from tests.support.logs import InMemoryExporter, as_json, emit, encoded
from tests.support.otlp import SAMPLES, attributes, value
from tests.support.replay import replay_logs

KEY = "sk-" + "aB3" * 10
RESOURCE = Resource({"process.command_args": ["--key", KEY]})
CHAT = {"gen_ai.request.model": "gpt-4.1", "gen_ai.input.messages": "CANARY"}


def pipeline(provider, add, processor, exporter):
    kept, raw = exporter(), exporter()
    add(GenAIFilterProcessor(processor(kept)))
    add(processor(raw))
    return provider, kept, raw


def tracing(**options):
    provider = TracerProvider(resource=RESOURCE, shutdown_on_exit=False, **options)
    return pipeline(provider, provider.add_span_processor, SimpleSpanProcessor, InMemorySpanExporter)


def logging():
    provider = logs.sdk.LoggerProvider(RESOURCE, shutdown_on_exit=False)
    add = provider.add_log_record_processor
    return pipeline(provider, add, logs.export.SimpleLogRecordProcessor, InMemoryExporter)


def text(exporter):
    return "".join(map(as_json, exporter.get_finished_logs()))


def test_the_wrapped_processor_gets_a_copy_and_others_the_original():
    provider, kept, raw = tracing()
    tracer = provider.get_tracer("app", attributes={"key": KEY})
    start = tracer.start_as_current_span
    with pytest.raises(ValueError), start("GET /"), start("chat", attributes=CHAT):
        raise ValueError("CANARY")

    sent = encode_spans(kept.get_finished_spans()).SerializeToString()
    assert b"CANARY" not in sent and KEY.encode() not in sent and b"gpt-4.1" in sent
    for copy, original in zip(kept.get_finished_spans(), raw.get_finished_spans(), strict=True):
        for field in ("name", "context", "parent", "kind", "start_time", "end_time"):
            assert getattr(copy, field) == getattr(original, field)
        assert copy.status.status_code is StatusCode.ERROR
        assert "ValueError" in copy.to_json()
        assert "CANARY" in original.status.description
    assert raw.get_finished_spans()[0].attributes == CHAT


def test_counts_of_what_limits_dropped_survive():
    provider, kept, _ = tracing(span_limits=SpanLimits(max_attributes=1, max_events=1))
    with provider.get_tracer("app").start_as_current_span("work", attributes={"a": 1, "b": 2}) as span:
        span.add_event("one")
        span.add_event("two", {"a": 1, "b": 2})
    (copy,) = kept.get_finished_spans()
    assert (copy.dropped_attributes, copy.dropped_events, copy.events[0].dropped_attributes) == (1, 1, 1)


def test_a_failing_processor_does_not_reach_the_application(internal_errors):
    class Broken(SpanProcessor):
        def fail(self, *args, **kwargs):
            raise RuntimeError

        on_start = on_end = force_flush = shutdown = fail

    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(GenAIFilterProcessor(Broken()))
    provider.get_tracer("app").start_span("work").end()
    assert provider.force_flush() is False
    provider.shutdown()
    assert len(internal_errors) == 4
    internal_errors.clear()


@pytest.mark.parametrize(("mode", "passes"), [("", False), ("span_only", False), ("event_only", True)])
def test_a_genai_log_record_has_content_only_when_asked(monkeypatch, mode, passes):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", mode)
    provider, kept, raw = logging()
    emit(provider.get_logger("app"), event_name="gen_ai.choice", body={"content": f"CANARY {KEY}"})
    emit(provider.get_logger("app"), attributes=CHAT)
    assert provider.force_flush()
    provider.shutdown()
    assert text(kept).count("CANARY") == (2 if passes else 0)
    assert "gpt-4.1" in text(kept) and KEY not in text(kept)
    assert text(raw).count("CANARY") == 2


def test_the_applications_log_records_are_only_masked():
    provider, kept, _ = logging()
    emit(provider.get_logger("app"), body=f"using {KEY}", exception=ValueError("disk full"))
    record = kept.get_finished_logs()[0].log_record
    assert (record.body, record.attributes["exception.message"]) == ("using ***", "disk full")


def test_a_log_record_keeps_its_nested_values_and_its_resource_is_masked():
    provider, kept, raw = logging()
    given = {"order": {"items": [1, 2], "key": KEY}}
    emit(provider.get_logger("app"), body={"step": 1}, attributes=given)
    (sent,) = encoded(kept.get_finished_logs()).resource_logs
    (record,) = sent.scope_logs[0].log_records
    assert (value(record.body), attributes(record)) == (
        {"step": 1},
        {"order": {"items": [1, 2], "key": "***"}},
    )
    assert attributes(sent.resource) == {"process.command_args": ["--key", "***"]}
    assert text(raw).count(KEY) == 2


def test_a_record_with_only_a_body_does_not_spoil_its_batch():
    provider, kept, _ = logging()
    provider.get_logger("app").emit(logs.api.LogRecord(body="bare"))
    (sent,) = encoded(kept.get_finished_logs()).resource_logs
    assert [value(record.body) for record in sent.scope_logs[0].log_records] == ["bare"]


@pytest.mark.parametrize("ended", [True, False])
def test_a_failed_traces_log_records_lose_exception_text(ended):
    tracer = tracing()[0].get_tracer("app")
    provider, kept, _ = logging()
    body = "Failed: CANARY\nTraceback (most recent call last):\n  ask('CANARY too')"
    with tracer.start_as_current_span("GET /"):
        with tracer.start_as_current_span("chat", attributes=CHAT) as span:
            span.set_status(StatusCode.ERROR)
            if not ended:
                emit(provider.get_logger("app"), body=body, exception=ValueError("CANARY"))
        if ended:
            emit(provider.get_logger("app"), body=body, exception=ValueError("CANARY"))
    record = kept.get_finished_logs()[0].log_record
    assert (record.body, dict(record.attributes)) == ("Failed: ***", {"exception.type": "ValueError"})
    assert record.exception is None


@pytest.mark.parametrize(
    "path", sorted((SAMPLES / "dialects").glob("*.logs.json")), ids=lambda path: path.stem
)
def test_recorded_log_payloads_leave_no_canary(path):
    provider, kept, raw = logging()
    assert replay_logs(json.loads(path.read_bytes()), provider) == len(kept.get_finished_logs())
    assert "CANARY" in text(raw) and "CANARY" not in text(kept)
    for copy, original in zip(kept.get_finished_logs(), raw.get_finished_logs(), strict=True):
        for key, given in original.log_record.attributes.items():
            if key.endswith((".model", "_tokens", "provider.name")):
                assert copy.log_record.attributes[key] == given


def test_importing_loads_no_more_of_the_sdk_than_needed():
    program = """
import sys, opentelemetry_prism.privacy.filter
assert not [name for name in sys.modules if name.startswith("opentelemetry.sdk")]
import opentelemetry_prism.sdk.filter_processor
assert not {"opentelemetry.sdk.logs", "opentelemetry.sdk._logs"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
