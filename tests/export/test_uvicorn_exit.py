"""uvicorn raises its signal again. The last telemetry goes first, and the signal keeps its effect."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import pytest
import uvicorn

from tests.support.processes import BIN, environment
from tests.support.receiver import SILENCE, Reply

# Before 0.29, uvicorn neither raises the signal again nor calls an earlier handler.
RAISES_AGAIN = hasattr(uvicorn.Server, "capture_signals")
KILLED = -signal.SIGTERM if RAISES_AGAIN else 0

APP = """
import os, signal, sys, uvicorn, opentelemetry_prism as prism
{set_up}
async def app(scope, receive, send):
    assert scope["type"] == "http"
    with prism.tool("last"):
        await send({{"type": "http.response.start", "status": 200}})
        await send({{"type": "http.response.body"}})
def handler(number, frame):
    os._exit(7 if signal.getsignal(number) is handler else 8)
if __name__ == "__main__":
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    signal.signal(signal.SIGTERM, eval(sys.argv[2]))
    uvicorn.run(app, fd=int(sys.argv[1]), lifespan="off")
"""
CONFIGURE = "prism.configure(instrument=False)"
OWN_PROVIDER = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
trace.set_tracer_provider(TracerProvider())
trace.get_tracer_provider().add_span_processor(prism.PrismSpanProcessor())
"""
UVICORN = "uvicorn --lifespan off --fd {fd} site_app:app"
GUNICORN = "gunicorn --preload -k uvicorn.workers.UvicornWorker -b fd://{fd} site_app:app"


@pytest.fixture
def stop(receiver, tmp_path):
    def serve_one_request_and_stop(command, set_up="", timeout=20_000):
        (tmp_path / "site_app.py").write_text(APP.format(set_up=set_up))
        variables = environment(
            OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
            OTEL_BSP_SCHEDULE_DELAY=600_000,
            OTEL_PRISM_EXIT_TIMEOUT=timeout,
            HOME=tmp_path,
            XDG_RUNTIME_DIR=tmp_path,
        )
        with socket.create_server(("127.0.0.1", 0)) as listener:
            program, *arguments = command.format(fd=listener.fileno()).split()
            with subprocess.Popen(
                [sys.executable if program == "python" else BIN / program, *arguments],
                env=variables,
                cwd=tmp_path,
                pass_fds=[listener.fileno()],
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            ) as server:
                stop.server = server
                try:
                    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
                    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60).close()
                    server.terminate()
                    errors = server.communicate(timeout=60)[1]
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(server.pid, signal.SIGKILL)
        return server.returncode, [line for line in errors.splitlines() if "spans" in line or "prism" in line]

    stop = serve_one_request_and_stop
    return stop


@pytest.mark.parametrize(
    ("command", "set_up", "status"),
    [
        pytest.param(f"opentelemetry-instrument {UVICORN}", "", KILLED, id="the command"),
        pytest.param(f"{UVICORN} --workers 2", CONFIGURE, 0, id="workers"),
        pytest.param(UVICORN, CONFIGURE, KILLED, id="configured while it serves"),
        pytest.param(UVICORN, OWN_PROVIDER, KILLED, id="the app's provider"),
        pytest.param(GUNICORN, CONFIGURE, 0, id="a preloaded gunicorn"),
        pytest.param("python site_app.py {fd} signal.SIG_DFL", CONFIGURE, KILLED, id="run"),
        pytest.param("python site_app.py {fd} handler", CONFIGURE, 7 if RAISES_AGAIN else 0, id="a handler"),
    ],
)
def test_sigterm_delivers_the_last_spans_and_metrics(receiver, stop, command, set_up, status):
    assert stop(command, set_up) == (status, [])
    assert receiver.names == ["execute_tool last"]
    metrics = [request for request in receiver.kept if request.path == "/v1/metrics"]
    assert any(b"last" in request.body for request in metrics) == (set_up != OWN_PROVIDER)


def test_a_second_sigterm_does_not_cut_delivery_short(receiver, stop):
    def answer(request):
        if RAISES_AGAIN:  # An older one is in an ordinary exit by now, which any signal ends.
            stop.server.terminate()
        return Reply(status=503) if len(receiver.requests) < 3 else Reply()

    receiver.answer = answer
    assert stop(UVICORN, CONFIGURE) == (KILLED, [])
    assert receiver.names == ["execute_tool last"]


def test_a_silent_backend_costs_the_timeout_and_one_line(receiver, stop):
    receiver.answer = lambda request: SILENCE
    status, (line,) = stop(UVICORN, CONFIGURE, timeout=3000)
    assert status == KILLED and "1 spans are not yet sent" in line
    assert time.time() - receiver.requests[0].time < 8
