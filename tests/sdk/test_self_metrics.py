import inspect
import json

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.sdk.trace import TracerProvider

from tests.support.otlp import attributes
from tests.support.processes import otel_prism, otel_prism_json, run_app
from tests.support.receiver import Reply

APP = """
    import json, time
    from opentelemetry import metrics, trace
    import opentelemetry_prism as prism

    errors = []
    def on_error(error):
        errors.append(type(error).__name__)
        raise RuntimeError("a listener that fails")
    prism.configure(on_error=on_error)

    tracer = trace.get_tracer("app")
    for name in ("good", "bad", "good"):
        tracer.start_span(name, attributes={"odd": 2**70} if name == "bad" else None).end()
    trace.get_tracer_provider().force_flush()
    tracer.start_span("held").end()
    trace.get_tracer_provider().force_flush()
    metrics.get_meter_provider().force_flush()
    print(json.dumps(errors))
"""


def answer(request):
    names = {span.name for span in request.spans}
    return Reply(401 if "held" in names else 400 if "bad" in names else 200)


def first_points(receiver):
    body = next(request.body for request in receiver.requests if request.path == "/v1/metrics")
    (resource,) = ExportMetricsServiceRequest.FromString(body).resource_metrics
    return {
        (metric.name, attributes(point).get("error.type")): point.as_int or point.as_double
        for scope in resource.scope_metrics
        for metric in scope.metrics
        for point in getattr(metric, metric.WhichOneof("data")).data_points
    }


def test_drops_and_the_backlog_show_in_metrics_in_status_and_to_on_error(receiver):
    receiver.answer = answer
    errors = json.loads(run_app(APP, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url).stdout)
    assert set(errors) == {"SpansDroppedError", "ExportError"}
    assert receiver.names == ["good", "good"]

    points = first_points(receiver)
    assert 0 < points.pop(("prism.backlog.age", None)) < 60
    assert 50 < points.pop(("prism.backlog.size", None)) < 500
    assert points == {
        ("otel.sdk.processor.span.processed", None): 4,
        ("otel.sdk.exporter.span.exported", None): 2,
        ("otel.sdk.exporter.span.exported", "refused"): 1,
        ("otel.sdk.processor.span.queue.size", None): 1,
        ("prism.values.repaired", "integer_too_large"): 1,
    }

    status = otel_prism_json("status", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    (destination,) = status["destinations"]
    assert (status["pending"], status["dropped"]) == (1, {"refused": 1})
    assert (destination["name"], destination["stranded"]) == (f"{receiver.url}/v1/traces", False)
    assert destination["last_success"] <= destination["last_error"]["time"]
    assert "HTTP 401" in otel_prism("status").stdout


def test_the_sdks_own_internal_metrics_work_beside_ours(receiver):
    run_app(APP, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, OTEL_PYTHON_SDK_INTERNAL_METRICS_ENABLED="true")
    points = first_points(receiver)
    assert points["otel.sdk.exporter.span.exported", None] == 4
    has_its_own = "meter_provider" in inspect.signature(TracerProvider).parameters
    assert points.get(("otel.sdk.span.started", None)) == (4 if has_its_own else None)


def test_a_process_with_no_spans_sends_nothing(receiver):
    run_app("pass", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert receiver.requests == []
