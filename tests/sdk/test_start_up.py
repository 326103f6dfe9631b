import ssl

import pytest
import trustme

from tests.support.processes import run_app
from tests.support.receiver import Receiver
from tests.support.wiring import CALL

HEAVY = ("openai", "anthropic", "requests", "urllib3", "google.protobuf", "click", "rich", "gevent")
PATCH = "from gevent import monkey; monkey.patch_all()\n"
FORK = "if os.fork(): sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))\n"
AWAIT_SENDER = "while 'requests' not in sys.modules: time.sleep(0.01)\n"
FLUSH = "from opentelemetry import trace; assert trace.get_tracer_provider().force_flush()\n"


@pytest.fixture
def https(tmp_path, journal_dir, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Receiver(tls=context) as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(tmp_path / "ca.pem"))
        # That instrumentation imports requests at start, by itself.
        monkeypatch.setenv("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", "requests")
        yield server


@pytest.mark.parametrize("instrument", [True, False])
def test_nothing_heavy_is_imported_at_start(https, instrument):
    source = f"import sys, opentelemetry_prism as p; p.configure(); print(set({HEAVY}) & set(sys.modules))"
    assert run_app(source, instrument=instrument).stdout == "set()\n"


def test_our_metadata_is_not_parsed_again_for_each_integration(tmp_path):
    source = """
import re, sys
from opentelemetry.instrumentation.auto_instrumentation import initialize
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
initialize()
print(sum(bool(re.search("opentelemetry_prism-.*METADATA", path)) for path in opened))
"""
    assert 1 <= int(run_app(source, instrument=False, PYTHONPATH=tmp_path).stdout) <= 5


@pytest.mark.parametrize(
    "before",
    ["", AWAIT_SENDER, FLUSH + FORK, AWAIT_SENDER + FORK],
    ids=["at once", "after adoption", "in a worker", "forked in mid-request"],
)
def test_https_works_when_gevent_patches_after_we_load(https, before):
    if before:
        run_app(CALL + "import os; os._exit(0)", OTEL_BSP_SCHEDULE_DELAY=60000)
    request = (
        f"import requests; print(requests.get('{https.url}/logs', "
        "verify=os.environ['OTEL_EXPORTER_OTLP_CERTIFICATE']).status_code)"
    )
    result = run_app(
        f"import os, sys, time\n{before}{PATCH}{request}{CALL}", PYTHONWARNINGS="ignore:This process"
    )
    assert result.stdout == "200\n"
    assert https.names == ["chat m"] * (2 if before else 1)
    assert any(request.path == "/v1/metrics" for request in https.requests)
    assert result.stderr == ""


def test_our_own_export_makes_no_spans(receiver):
    source = f"""{CALL}
import requests
from opentelemetry import metrics
requests.get("{receiver.url}/logs")
for _ in range(2):
    metrics.get_meter_provider().force_flush()
    trace.get_tracer_provider().force_flush()
"""
    run_app(source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert receiver.names == ["chat m", "GET"]
