"""The first use of the tracing API, in a process that has no descriptor free or is in the middle of it."""

import re

import pytest

from tests.support.processes import run_app

PRELUDE = """
import resource
import opentelemetry_prism as prism
limits = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))

from opentelemetry_prism import agent
for name in set(prism.__all__) - {"testing", "timeline", "trajectories", "ui", "low_cardinality_views"}:
    if not name.endswith(("Processor", "Exporter", "Filter")):
        getattr(prism, name)

@prism.tool
def double(number):
    return number * 2

prism.register_secret("a-secret-of-the-app")
prism.configure()
with prism.session("s"), agent("early"), prism.model_call("m") as call:
    call.set_usage(1, 2)
    assert double(2) == 4
resource.setrlimit(resource.RLIMIT_NOFILE, limits)
with agent("late"):
    pass
"""


@pytest.mark.parametrize("content", ["no_content", "span_only"])
def test_spans_made_with_no_descriptor_free_are_delivered_later(receiver, tmp_path, content):
    result = run_app(
        PRELUDE,
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
        OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=content,
    )
    names = ["chat m", "execute_tool double", "invoke_agent early", "invoke_agent late"]
    assert sorted(receiver.names) == names, result.stderr
    assert re.findall(r": (.*) failed \(", result.stderr) == ["Configuration"]
    sent = b"".join(request.body for request in receiver.requests)
    assert (b"gen_ai.tool.call.result" in sent) == (content == "span_only")


def test_a_program_that_is_not_set_up_yet_runs_and_is_traced_once_it_can_be(receiver):
    check = "from opentelemetry_prism.privacy.masking import mask; print(mask('a-secret-of-the-app'))"
    result = run_app(PRELUDE + check, instrument=False, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert receiver.names == ["invoke_agent late"]
    assert "a-secret" not in result.stdout
    assert result.stderr.count("needs a free file descriptor") == 1


def test_configure_works_after_it_has_failed(receiver):
    source = """
        import resource
        from opentelemetry_prism import configure, tool
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        for soft in (0, limits[0]):
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, limits[1]))
            configure()
        with tool("t"):
            pass
    """
    run_app(source, instrument=False, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert receiver.names == ["execute_tool t"]


@pytest.mark.parametrize("interrupted", ["tools", "scopes"])
def test_a_signal_handler_can_use_the_api_while_its_thread_imports_it(interrupted):
    app = f"""
        import signal, sys
        import opentelemetry_prism as prism

        def handle(*_):
            with prism.tool("in the handler") as tool:
                print("handled", bool(tool))

        def strike(frame, event, _):
            if frame.f_globals["__name__"].endswith("tracing.{interrupted}"):
                sys.settrace(None)
                signal.raise_signal(signal.SIGUSR1)

        signal.signal(signal.SIGUSR1, handle)
        sys.settrace(strike)
        with prism.tool("after") as tool:
            print("traced", bool(tool))
    """
    assert run_app(app, instrument=False).stdout.splitlines() == ["handled False", "traced True"]
