import time

from tests.export.test_process_life import PRELUDE, assert_each_once
from tests.support.pipeline import emit, pipeline
from tests.support.processes import otel_prism, run_app, start_app
from tests.support.receiver import SILENCE, Reply


def timed_exit(receiver, source, **variables):
    variables |= {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_PRISM_EXIT_TIMEOUT": 3000}
    result = run_app(f"{PRELUDE}{source}\nimport time; print(time.time())", **variables)
    return time.time() - float(result.stdout), result.stderr


def test_a_silent_backend_costs_the_timeout_and_one_line(receiver):
    receiver.answer = lambda request: SILENCE
    source = "emit(30)\nassert not trace.get_tracer_provider().force_flush(100)"
    seconds, errors = timed_exit(receiver, source)
    (line,) = errors.splitlines()
    assert "30 spans" in line
    assert "otel-prism flush" in line
    assert seconds < 8


def test_exit_goes_on_while_a_slow_backend_accepts(receiver):
    receiver.answer = lambda request: Reply(delay=0.3)
    assert timed_exit(receiver, "emit(120)", OTEL_BSP_MAX_EXPORT_BATCH_SIZE=10)[1] == ""
    assert_each_once(receiver, 120)


def test_a_foreign_backlog_gets_only_the_timeout_and_two_adopters_share_no_span(receiver):
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    run_app(PRELUDE + "emit(300)\nos._exit(0)", **endpoint)
    receiver.answer = lambda request: Reply(delay=0.4)
    _, errors = timed_exit(receiver, "", OTEL_BSP_MAX_EXPORT_BATCH_SIZE=10)
    assert 0 < len(receiver.spans) <= 90
    assert f"{300 - len(receiver.spans)} spans" in errors
    for app in [start_app("pass", **endpoint) for _ in range(2)]:
        app.communicate()
    assert_each_once(receiver, 300)


def test_a_span_ended_after_our_exit_handler_waits_in_the_journal(receiver):
    source = (
        "import atexit, opentelemetry_prism as prism\natexit.register(emit, 1)\nprism.configure()\nemit(1)"
    )
    run_app(PRELUDE + source, instrument=False, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    otel_prism("flush", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert_each_once(receiver, 2)


def test_an_outage_costs_one_warning_and_force_flush_tells_the_truth(
    monkeypatch, receiver, caplog, internal_errors
):
    receiver.answer = lambda request: Reply(503)
    with pipeline(monkeypatch, receiver) as provider:
        emit(provider, 5)
        while len(receiver.requests) < 4:
            assert not provider.force_flush(100)
        receiver.answer = lambda request: Reply()
        assert provider.force_flush()
        assert_each_once(receiver, 5)
    assert caplog.text.count("Cannot deliver") == 1
    internal_errors.clear()
