"""A forked child starts nothing until it is used, and then exports all that it makes."""

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.support.otlp import attributes
from tests.support.processes import run_app
from tests.support.receiver import Reply

PATCH = "from gevent import monkey; monkey.patch_all()\n"
CONFIGURE = "import opentelemetry_prism as prism; prism.configure(instrument=False)\n"
each_order = pytest.mark.parametrize(
    "start", [CONFIGURE + PATCH, PATCH + CONFIGURE], ids=["patched after us", "patched before us"]
)


def run(receiver, source, **variables):
    variables |= {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "PYTHONWARNINGS": "ignore"}
    result = run_app(source, instrument=False, OTEL_PRISM_EXIT_TIMEOUT=20_000, **variables)
    assert result.stderr == ""
    return result.stdout


@each_order
def test_a_subprocess_under_gevent_runs_no_greenlet_twice(receiver, start):
    source = """
import gevent, os, subprocess
from opentelemetry_prism.forks import fork_waits
def send_over_https():
    with fork_waits():
        gevent.sleep(0.2)
greenlets = [gevent.spawn(os.write, 1, b"greenlet ") for _ in range(5)]
subprocess.run(["true"], preexec_fn=lambda: os.write(1, b"child "))
gevent.joinall(greenlets)
gevent.spawn(send_over_https)
gevent.sleep(0)
ready = gevent.spawn(int)
if not os.fork():
    os._exit(0)
assert not ready.dead, "the fork let another greenlet run"
"""
    variables = {"OTEL_TRACES_EXPORTER": "otlp,console", "OTEL_EXPERIMENTAL_RESOURCE_DETECTORS": "process"}
    words = run(receiver, start + source, **variables).split()
    assert (words.count("greenlet"), words.count("child")) == (5, 1)


CHILDREN = """
import os, sys, time
from opentelemetry import metrics, trace
from tests.support.logs import emit_event
meter = metrics.get_meter("app")
counter = meter.create_counter("by.counter")
def scope():
    with prism.tool("by-scope"):
        pass
def shut_down_by_hand():
    meter.create_counter("by.hand").add(1)
    metrics.get_meter_provider().shutdown()
    os._exit(0)
def in_children(*jobs):
    for job in jobs:
        if not (child := os.fork()):
            job()
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.parametrize(
    "start",
    [CONFIGURE, CONFIGURE + PATCH, PATCH + CONFIGURE],
    ids=["threads", "patched after us", "patched before us"],
)
def test_a_child_that_exits_right_after_its_first_use_exports_it(receiver, start):
    source = """
in_children(
    scope,
    lambda: counter.add(1),
    lambda: meter.create_observable_gauge("by.gauge", [lambda _: [metrics.Observation(1)]]),
    lambda: emit_event("by.log", None),
    shut_down_by_hand,
)
"""
    run(receiver, start + CHILDREN + source, OTEL_TRACES_SAMPLER="always_off")
    assert sum(b"by.log" in request.body for request in receiver.kept) == 1
    ids = set()
    for name in (b"by-scope", b"by.counter", b"by.gauge", b"by.hand"):
        body = next(request.body for request in receiver.kept if name in request.body)
        resource = ExportMetricsServiceRequest.FromString(body).resource_metrics[0].resource
        ids.add(attributes(resource)["service.instance.id"])
    assert len(ids) == 4


def test_a_child_exports_while_it_runs_and_an_unused_one_repeats_nothing(receiver, tmp_path):
    def answer(request):
        if request.path != "/v1/traces":
            (tmp_path / request.path.removeprefix("/v1/")).touch()
        return Reply()

    receiver.answer = answer
    source = f"""
def work():
    scope()
    emit_event("by.log", None)
    while not {{"metrics", "logs"}} <= set(os.listdir({str(tmp_path)!r})):
        time.sleep(0.01)
    os._exit(0)
in_children(lambda: in_children(work))
"""
    run(receiver, CONFIGURE + CHILDREN + source, OTEL_METRIC_EXPORT_INTERVAL=50, OTEL_BLRP_SCHEDULE_DELAY=50)
    assert any(b"by.log" in request.body for request in receiver.kept)

    run(receiver, CONFIGURE + CHILDREN + "counter.add(1)\nin_children(lambda: None)")
    assert sum(b"by.counter" in request.body for request in receiver.kept) == 1


def test_the_sdk_records_no_metrics_of_its_own_on_a_spans_path(receiver):
    run(receiver, CONFIGURE + CHILDREN + "scope()", OTEL_TRACES_EXPORTER="otlp,console")
    (body,) = [request.body for request in receiver.kept if request.path == "/v1/metrics"]
    assert b"by-scope" in body
    assert b"otel.sdk.span." not in body and b"batching_span_processor" not in body
