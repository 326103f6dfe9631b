"""An app that closes every descriptor, and then opens its own under the same numbers."""

import ssl
import threading

import pytest
import trustme

from tests.support.processes import run_app, start_app
from tests.support.receiver import Receiver, Reply

PRELUDE = """
import gc, os, socket, sys
from opentelemetry import metrics, trace
import opentelemetry_prism as prism
from opentelemetry_prism.export import best_effort, endpoint

logs = best_effort.BestEffortSender(endpoint.resolve(endpoint.Signal.LOGS))

def work():
    with prism.tool("t"):
        metrics.get_meter("app").create_counter("count").add(1)

def flush():
    for provider in (trace.get_tracer_provider(), metrics.get_meter_provider()):
        provider.force_flush()
    assert logs.send(b"")

def take_over():
    os.closerange(3, 256)
    pairs = [[end.detach() for end in socket.socketpair()] for _ in range(12)]
    for number in sum(pairs, []):
        os.set_blocking(number, False)
        os.write(number, b"the app's")
    return pairs

def check(pairs):
    gc.collect()
    assert {os.read(number, 100) for number in sum(pairs, [])} == {b"the app's"}
    print("untouched", flush=True)
"""
ENDINGS = {
    "next request": "work(); flush(); check(pairs)",
    "shutdown": "trace.get_tracer_provider().shutdown(); metrics.get_meter_provider().shutdown()\n"
    "logs.close(); check(pairs)",
    "exit": "class Last:\n def __del__(self, read=os.read, write=os.write, numbers=sum(pairs, [])):\n"
    "  write(1, b'untouched\\n' * all(read(n, 100) == b\"the app's\" for n in numbers))\nsys.last = Last()",
    "child": "if os.fork(): os.wait()\nelse: work(); flush(); check(pairs); os._exit(0)",
}


@pytest.fixture
def https(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(tmp_path / "ca.pem"))
    with Receiver(tls=context) as server:
        yield server


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_kept_connection_never_touches_the_number_that_it_lost(receiver, ending):
    source = f"{PRELUDE}\nwork(); flush()\npairs = take_over()\n{ENDINGS[ending]}"
    result = run_app(source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert result.stdout == "untouched\n", result.stderr
    assert "Cannot deliver" not in result.stderr
    assert len({span.span_id for span in receiver.spans}) == 1 + ("work()" in ENDINGS[ending])
    assert {"/v1/metrics", "/v1/logs"} < {request.path for request in receiver.requests}


def test_nor_does_one_that_is_waiting_for_its_answer(https):
    asked, taken = threading.Event(), threading.Event()
    https.answer = lambda request: (asked.set(), taken.wait(30), Reply())[-1]
    steps = "work(); input(); pairs = take_over(); print(flush=True); work(); flush(); check(pairs)"
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": https.url, "OTEL_BSP_SCHEDULE_DELAY": 10}
    with start_app(PRELUDE + steps, **variables) as app:
        assert asked.wait(60)
        print(file=app.stdin, flush=True)
        app.stdout.readline()
        taken.set()
        output, errors = app.communicate(timeout=60)
    assert (output, app.returncode) == ("untouched\n", 0), errors
    assert len({span.span_id for span in https.spans}) == 2
