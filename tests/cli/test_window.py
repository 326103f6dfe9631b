import json
import signal
import subprocess
import time
from datetime import datetime

import pytest

from tests.support.processes import BIN, environment, otel_prism, otel_prism_json, run_app, start_app
from tests.support.receiver import Reply, wait_until

ASK = """
    import opentelemetry_prism as prism
    with prism.agent("planner", label="Night shift", group="Support"):
        print(prism.message.request("planner", "Legal desk", length=120, remote=True))
"""


def statuses():
    return [run["status"] for run in otel_prism_json("window")["runs"]]


def test_running_becomes_lost_after_kill_9_and_is_exported_once_as_an_error(receiver):
    source = """
        import opentelemetry_prism as prism
        with prism.agent("planner"):
            with prism.tool("search"):
                pass
            print("ready", flush=True)
            input()
    """
    backend = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    with start_app(source, OTEL_BSP_SCHEDULE_DELAY=10, **backend) as app:
        app.stdout.readline()
        wait_until(lambda: receiver.names)
        assert (statuses(), receiver.names) == (["running"], ["execute_tool search"])
        app.send_signal(signal.SIGKILL)
    assert statuses() == ["lost"]
    for _ in range(2):
        otel_prism("flush", **backend)
    tool, run = receiver.spans
    assert (tool.parent_span_id, run.status.code, statuses()) == (run.span_id, 2, ["lost"])
    assert b"prism.lost" in run.SerializeToString()


def test_another_process_answers_a_request_and_names_stay_local(receiver):
    exchange = run_app(ASK, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url).stdout.strip()
    assert "planner (Night shift): waiting" in otel_prism("health").stdout
    assert "stuck" in otel_prism("health", "--check", "--stuck-after", "1ms", status=1).stdout
    alerts = otel_prism_json("alerts", "--stuck-after", "1ms")["open"]
    assert {alert["id"] for alert in alerts} == {"waiting:planner", f"stuck:{exchange}"}
    assert "`planner (Night shift)` on `Legal desk`" in otel_prism_json("digest")["markdown"]
    run_app(f"import opentelemetry_prism as prism; prism.message.reply({exchange!r}, length=480)")
    otel_prism("health", "--check")
    (arrow,) = (arrow for arrow in otel_prism_json("window")["arrows"] if arrow["kind"] == "message")
    assert (arrow["id"], arrow["length"], arrow["reply_length"]) == (exchange, 120, 480)
    sent = b"".join(request.body for request in receiver.requests).decode("latin-1")
    for name in ("Night shift", "Support", "Legal desk"):
        assert name not in sent + otel_prism("export").stdout
        assert name in otel_prism("export", "--names").stdout


def test_watch_prints_each_transition():
    exchange = run_app(ASK).stdout.strip()
    command = [BIN / "otel-prism", "alerts", "--watch"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert "open      waiting:planner" in watcher.stdout.readline()
            run_app(f"import opentelemetry_prism as prism; prism.message.reply({exchange!r})")
            assert "resolved  waiting:planner" in watcher.stdout.readline()
        finally:
            watcher.terminate()


def test_health_says_that_export_is_failing_until_it_works_again(receiver):
    backend = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_PRISM_EXIT_TIMEOUT": 20_000}
    receiver.answer = lambda request: Reply(401)
    run_app(
        "import opentelemetry_prism as prism; prism.agent('a').start().end()",
        OTEL_METRICS_EXPORTER="none",
        **backend,
    )
    assert "401" in otel_prism_json("health")["export"]["error"]
    assert otel_prism("health").stdout.startswith("The team is ok, but export is failing")
    receiver.answer = lambda request: Reply()
    otel_prism("flush", **backend)
    assert otel_prism_json("health")["export"] == {"failing": False}


def test_a_journal_in_memory_is_read_by_its_own_process():
    source = f"""{ASK}
    import json
    print(json.dumps(prism.timeline.window()))
    """
    window = json.loads(run_app(source, OTEL_PRISM_DIR="off").stdout.splitlines()[-1])
    assert (window["trace"]["in_memory"], window["totals"]["runs"]) == (True, 1)
    assert "own memory" in otel_prism("window", OTEL_PRISM_DIR="off").stdout


@pytest.mark.parametrize(("last", "seconds"), [("30s", 30), ("1H30M", 5400), ("15 min", 900), ("1d", 86_400)])
def test_lengths_and_times_are_read_as_people_type_them(last, seconds):
    moment = datetime.fromtimestamp(time.time() // 60 * 60 - 60)
    spellings = {30: f"{moment:%H:%M}", 5400: f"{moment}", 900: moment.astimezone().isoformat()}
    window = otel_prism_json(
        "window", "--last", last, "--to", spellings.get(seconds, moment.timestamp() * 1000)
    )
    assert (window["window_ms"], window["to_ms"]) == (seconds * 1000, moment.timestamp() * 1000)


@pytest.mark.parametrize(
    ("option", "value", "says"),
    [
        ("--last", "29s", "24 hours"),
        ("--last", "15", "15m"),
        ("--to", "soon", "14:30"),
        ("--to", "2999-01-01", "future"),
    ],
)
def test_a_bad_window_is_a_wrong_call(option, value, says):
    assert says in otel_prism("health", option, value, status=2).stderr
