"""The first use of the tracing API, in a process that has no descriptor free."""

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
    assert result.stderr.count("No file descriptor is free") == 1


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
