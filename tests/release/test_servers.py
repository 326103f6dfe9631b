"""Under real servers, and beside other instrumentations, every span arrives once."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

from tests.support.otlp import attributes
from tests.support.processes import BIN, environment, otel_prism_json
from tests.support.receiver import Receiver, wait_until

APPS = Path(__file__).with_name("apps")
GUNICORN = "gunicorn -w2 -k uvicorn_worker.UvicornWorker -b fd://{fd} web:app"
CELERY = "celery -A jobs worker -P prefork -c 2 --without-gossip --without-mingle --without-heartbeat"
JOBS = 14
JOB = ["invoke_agent planner", "invoke_agent planner > execute_tool look_up"]

# A process that is ended in mid-request has that request sent again. So the spans go either all before the
# stop, or all after it.
each_moment = pytest.mark.parametrize(
    "at_once", [True, False], ids=["sent while it runs", "sent as it stops"]
)


def sending(receiver, at_once):
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
        "OTEL_BSP_SCHEDULE_DELAY": 100 if at_once else 600_000,
        "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": 100_000,
        "OTEL_PRISM_EXIT_TIMEOUT": 20_000,
    }


def wait_until_acknowledged(receiver, count):
    receiver.wait_for(count)
    wait_until(lambda: otel_prism_json("status")["pending"] == 0)


@contextmanager
def serving(command, directory, variables, pass_fds=()):
    """Ends the server as a process manager does: with SIGTERM to its first process."""
    log = directory / "server.log"
    variables = environment(PYTHONPATH=APPS, HOME=directory, XDG_RUNTIME_DIR=directory, **variables)
    with log.open("w") as output:
        server = subprocess.Popen(
            [BIN / "opentelemetry-instrument", *command.split()],
            env=variables,
            cwd=directory,
            stdout=output,
            stderr=output,
            pass_fds=pass_fds,
            start_new_session=True,
        )
    try:
        yield
        server.terminate()
        server.wait(60)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        print(log.read_text())
    assert "opentelemetry-prism:" not in log.read_text() and "Traceback" not in log.read_text()


def traces(spans):
    """By trace id, each span as its name after those of its ancestors. A copy is listed again."""
    by_id = {span.span_id: span for span in spans}

    def path(span):
        return f"{path(by_id[span.parent_span_id])} > {span.name}" if span.parent_span_id else span.name

    found = defaultdict(list)
    for span in sorted(spans, key=path):
        found[span.trace_id.hex()].append(path(span))
    return found


def assert_each_once(spans, answers, whole, imports):
    found = traces(spans)
    assert [found.pop(answer["trace_id"], None) for answer in answers] == [whole] * len(answers)
    assert list(found.values()) == [["invoke_agent start-up"]] * imports


@each_moment
@pytest.mark.parametrize(
    ("command", "workers", "imports"),
    [
        pytest.param("uvicorn --fd {fd} web:app", 1, 1, id="uvicorn"),
        pytest.param("uvicorn --fd {fd} --workers 2 web:app", 2, 2, id="uvicorn with workers"),
        pytest.param(GUNICORN, 2, 2, id="gunicorn"),
        pytest.param(f"{GUNICORN} --preload", 2, 1, id="gunicorn with preload"),
    ],
)
def test_a_request_is_one_trace_with_fastapi_and_requests(
    command, workers, imports, at_once, receiver, tmp_path
):
    for module in ("fastapi", "uvicorn_worker", "opentelemetry.instrumentation.fastapi"):
        pytest.importorskip(module)
    agent = "GET /ask > invoke_agent planner"
    tool = f"{agent} > execute_tool look_up"
    whole = ["GET /ask", *["GET /ask > GET /ask http send"] * 2, agent, tool, f"{tool} > GET"]
    answers = []
    with Receiver() as upstream, socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/ask"
        variables = sending(receiver, at_once) | {"UPSTREAM": upstream.url}

        def every_worker_answers():
            with ThreadPoolExecutor(4) as pool:
                answers.extend(pool.map(lambda _: requests.get(url, timeout=60).json(), range(12)))
            return len({answer["pid"] for answer in answers}) == workers

        with serving(command.format(fd=listener.fileno()), tmp_path, variables, [listener.fileno()]):
            wait_until(every_worker_answers, timeout=90)
            if at_once:
                wait_until_acknowledged(receiver, len(answers) * len(whole) + imports)

    assert_each_once(receiver.spans, answers, whole, imports)
    passed_on = [call.headers["traceparent"].split("-")[1] for call in upstream.requests]
    assert sorted(passed_on) == sorted(answer["trace_id"] for answer in answers)
    runs = [attributes(span)["prism.run.id"] for span in receiver.spans if span.name == "GET"]
    assert sorted(runs) == sorted(answer["run_id"] for answer in answers)


@contextmanager
def celery_answers(command, directory, variables):
    pytest.importorskip("celery")
    (results := directory / "results").mkdir()
    (broker := directory / "broker").mkdir()
    with serving(command, broker, variables | {"RESULTS": results}):
        client = [sys.executable, APPS / "jobs.py", str(JOBS)]
        yield json.loads(subprocess.check_output(client, cwd=broker, env=environment(RESULTS=results)))


@each_moment
def test_a_celery_job_is_one_trace(at_once, receiver, tmp_path):
    with celery_answers(CELERY, tmp_path, sending(receiver, at_once)) as answers:
        if at_once:
            wait_until_acknowledged(receiver, JOBS * len(JOB) + 1)
    assert_each_once(receiver.spans, answers, JOB, imports=1)


def test_celery_children_that_are_replaced_lose_nothing(receiver, tmp_path):
    with celery_answers(f"{CELERY} --max-tasks-per-child 3", tmp_path, sending(receiver, False)) as answers:
        assert len({answer["pid"] for answer in answers}) >= JOBS / 3
    # A child may be replaced while it sends what an earlier one left.
    without_copies = list({span.span_id: span for span in receiver.spans}.values())
    assert_each_once(without_copies, answers, JOB, imports=1)
