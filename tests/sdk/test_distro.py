import time

import pytest

from tests.support.model_server import ModelServer
from tests.support.otlp import attributes
from tests.support.processes import run_app
from tests.support.receiver import SILENCE, Receiver
from tests.support.wiring import CALL, install, our_lines, sent, tokens_counted

CLIENTS = """
import anthropic, openai
messages = [{"role": "user", "content": "CANARY"}]
openai.OpenAI().chat.completions.create(model="a", messages=messages)
anthropic.Anthropic().messages.create(model="b", messages=messages, max_tokens=9)
"""
LOG = """
from tests.support.logs import emit_event
emit_event("gen_ai.user.message", {"content": "CANARY"})
"""


def test_unchanged_program_gives_spans_and_metrics(receiver):
    with ModelServer() as server:
        result = run_app(CLIENTS, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, **server.environment())
    counts = [attributes(span).get("gen_ai.usage.input_tokens") for span in receiver.spans]
    assert [count for count in counts if count] == [30, 30]
    assert {"chat a", "chat b"} <= set(receiver.names)
    assert tokens_counted(receiver) == 84
    assert b"CANARY" not in sent(receiver)
    assert result.stderr == ""


def test_resource_limits_and_per_signal_endpoints_apply(receiver):
    with Receiver() as other:
        run_app(
            CALL,
            OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{receiver.url}/mine",
            OTEL_EXPORTER_OTLP_ENDPOINT=other.url,
            OTEL_SERVICE_NAME="shop",
            OTEL_RESOURCE_ATTRIBUTES="team=red",
            OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=2,
        )
    (request,) = receiver.requests
    resource = attributes(request.message.resource_spans[0].resource)
    assert (request.path, resource["service.name"], resource["team"]) == ("/mine", "shop", "red")
    assert len(request.spans[0].attributes) <= 2
    assert request.spans[0].dropped_attributes_count > 0
    assert (other.spans, tokens_counted(other)) == ([], 7)


@pytest.mark.parametrize(
    "variable", [{"OTEL_TRACES_SAMPLER": "always_off"}, {"OTEL_TRACES_EXPORTER": "none"}]
)
def test_metrics_count_calls_whose_spans_are_not_sent(receiver, variable):
    result = run_app(CALL, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, **variable)
    assert (receiver.spans, tokens_counted(receiver), result.stderr) == ([], 7, "")


def test_every_exporter_sits_behind_the_filter(receiver, tmp_path):
    source = (
        "from opentelemetry.sdk.trace.export import ConsoleSpanExporter\n"
        "def make(): return ConsoleSpanExporter(formatter=lambda span: f'PLUGIN {dict(span.attributes)}')"
    )
    result = run_app(
        CALL + LOG,
        PYTHONPATH=install(tmp_path / "site", "mine", source, {"opentelemetry_traces_exporter": "make"}),
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
        OTEL_TRACES_EXPORTER="console,otlp,mine",
        OTEL_LOGS_EXPORTER="console,otlp",
        OTEL_METRICS_EXPORTER="console",
    )
    for shown in ('"chat m"', "PLUGIN", "gen_ai.user.message", "gen_ai.client.token.usage"):
        assert shown in result.stdout
    assert {request.path for request in receiver.requests} == {"/v1/traces", "/v1/logs"}
    assert b"CANARY" not in sent(receiver) + result.stdout.encode()
    assert result.stderr == ""


@pytest.mark.parametrize("instrument", [True, False])
def test_each_bad_value_warns_once_and_gets_the_default(receiver, instrument):
    bad = {
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "many",
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "-1",
        "OTEL_TRACES_SAMPLER_ARG": "2",
        "OTEL_METRIC_EXPORT_INTERVAL": "0",
        "OTEL_METRICS_EXEMPLAR_FILTER": "some",
        "OTEL_BSP_SCHEDULE_DELAY": "soon",
        "OTEL_BLRP_MAX_QUEUE_SIZE": "0",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "pigeon",
        "OTEL_TRACES_EXPORTER": "otlp,missing",
        "OTEL_PRISM_EXIT_TIMEOUT": "long",
    }
    result = run_app(
        "import opentelemetry_prism as p; p.configure()" + CALL,
        instrument=instrument,
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
        OTEL_TRACES_SAMPLER="traceidratio",
        **bad,
    )
    assert {name: result.stderr.count(name) for name in bad} == dict.fromkeys(bad, 1)
    assert len(result.stderr.splitlines()) == len(bad), result.stderr
    assert (receiver.names, tokens_counted(receiver)) == (["chat m"], 7)


def test_bad_endpoint_never_falls_back(receiver):
    result = run_app(CALL, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="://", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert receiver.spans == []
    assert result.stderr.count("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == 1


def test_no_endpoint_gives_one_line():
    (line,) = run_app(CALL * 2).stderr.splitlines()
    assert "otel-prism show" in line


@pytest.mark.parametrize("instrument", [True, False])
def test_disabled_sdk_makes_no_span_thread_or_file(receiver, journal_dir, instrument):
    source = """
        import threading, opentelemetry_prism as prism
        from opentelemetry import trace
        prism.configure(), prism.PrismSpanProcessor(), prism.CursorOTLPSpanExporter()
        with prism.agent("a"):
            print(trace.get_current_span().is_recording(), threading.active_count())
    """
    result = run_app(
        source, instrument=instrument, OTEL_SDK_DISABLED="true", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url
    )
    assert (result.stdout, result.stderr, receiver.requests) == ("False 1\n", "", [])
    assert not journal_dir.exists()


def test_silent_backend_does_not_hold_up_exit():
    with Receiver(lambda request: SILENCE) as silent:
        result = run_app(
            CALL + LOG + "import time; print(time.time())",
            OTEL_EXPORTER_OTLP_ENDPOINT=silent.url,
            OTEL_EXPORTER_OTLP_TIMEOUT=60,
            OTEL_PRISM_EXIT_TIMEOUT=4000,
        )
        assert time.time() - float(result.stdout) < 15
    assert {request.path for request in silent.requests} == {"/v1/traces", "/v1/metrics", "/v1/logs"}
    assert result.stderr.splitlines() == our_lines(result)
    assert "otel-prism flush" in result.stderr
