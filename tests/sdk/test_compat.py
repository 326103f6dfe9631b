"""What only some releases of the SDK do by themselves holds on all of them."""

import multiprocessing

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.support.otlp import attributes, value
from tests.support.processes import otel_prism, run_app
from tests.support.wiring import CALL, our_lines, sent


def messages(receiver, path, kind):
    return [kind.FromString(request.body) for request in receiver.kept if request.path == path]


@pytest.mark.parametrize(("mode", "body"), [("", None), ("event_only", {"content": "CANARY"})])
def test_an_event_reaches_the_backend_with_content_only_when_asked(receiver, mode, body):
    result = run_app(
        "from tests.support.logs import emit_event; emit_event('gen_ai.choice', {'content': 'CANARY'})",
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
        OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=mode,
        PYTHONWARNINGS="always::DeprecationWarning:opentelemetry_prism.sdk.compat.logs",
    )
    (request,) = messages(receiver, "/v1/logs", ExportLogsServiceRequest)
    (record,) = request.resource_logs[0].scope_logs[0].log_records
    assert (value(record.body) if record.body.ListFields() else None) == body
    assert b"gen_ai.choice" in sent(receiver)
    assert "Warning" not in result.stderr


def test_each_process_sends_metrics_under_an_id_of_its_own(receiver):
    fork = "import os\nif child := os.fork(): os.waitpid(child, 0)\n"
    run_app(fork + CALL, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    run_app(CALL, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    requests = messages(receiver, "/v1/metrics", ExportMetricsServiceRequest)
    assert (
        len({attributes(each.resource_metrics[0].resource)["service.instance.id"] for each in requests}) == 3
    )


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_pools_workers_are_traced_however_they_start(receiver, method):
    source = f"""
        import multiprocessing
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            pool.apply(exec, ({CALL!r}, {{}}))
        import opentelemetry_prism as prism
        with prism.tool("after"):
            pass
    """
    run_app(source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    otel_prism("flush", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert set(receiver.names) == {"chat m", "execute_tool after"}


def test_a_star_switches_off_every_integration():
    source = "import opentelemetry_prism.instrumentation.openai as it; print(it.OpenAIInstrumentor().{})"
    source = source.format("is_instrumented_by_opentelemetry")
    assert run_app(source).stdout == "True\n"
    assert run_app(source, OTEL_PYTHON_DISABLED_INSTRUMENTATIONS="*").stdout == "False\n"


def test_asking_for_the_sdks_logging_handler_gets_a_warning():
    (line,) = our_lines(
        run_app("", OTEL_PYTHON_LOGGING_AUTO_INSTRUMENTATION_ENABLED="true", OTEL_TRACES_EXPORTER="none")
    )
    assert "opentelemetry-instrumentation-logging" in line
