import json

import anthropic._base_client
import openai._streaming
import pytest
import wrapt

from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.testing import in_memory_telemetry
from tests.support.model_apis import CHAT, HAS_TOOL_RUNNER
from tests.support.processes import run_app


def members():
    classes = (openai.OpenAI, openai._base_client.BaseClient, anthropic._base_client.BaseClient)
    return [{name: id(value) for name, value in vars(kind).items()} for kind in classes]


def spans_of_a_call(server):
    with in_memory_telemetry(instrument=False) as telemetry:
        CHAT.resource(server).create(**CHAT.request)
    return len(telemetry.spans)


def test_uninstrument_restores_and_instrument_works_again(server, instrumentors, caplog):
    before = members()
    for _ in range(2):
        for instrumentor in instrumentors * 2:
            instrumentor.instrument()
        assert spans_of_a_call(server) == 1
        for instrumentor in instrumentors:
            instrumentor.uninstrument()
        assert (members(), spans_of_a_call(server)) == (before, 0)
    assert caplog.messages == []


def test_uninstrument_keeps_a_later_wrapper(server, instrumentors, monkeypatch):
    calls = []
    client = openai._base_client.BaseClient
    monkeypatch.setattr(client, "_build_request", vars(client)["_build_request"])
    OpenAIInstrumentor().instrument()

    @wrapt.patch_function_wrapper(client, "_build_request")
    def theirs(wrapped, instance, args, kwargs):
        calls.append(instance)
        return wrapped(*args, **kwargs)

    OpenAIInstrumentor().uninstrument()
    assert (spans_of_a_call(server), len(calls)) == (0, 1)


def test_disabled_sdk_patches_nothing(instrumentors, monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    before = members()
    for instrumentor in instrumentors:
        instrumentor.instrument()
    assert members() == before


def test_nothing_is_imported_or_patched_before_the_app_imports_it():
    source = """
        import sys, wrapt
        from opentelemetry_prism.instrumentation.anthropic import AnthropicInstrumentor
        from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
        for instrumentor in (OpenAIInstrumentor(), AnthropicInstrumentor()):
            instrumentor.instrument()
            instrumentor.uninstrument()
        OpenAIInstrumentor().instrument()
        heavy = ("openai", "anthropic", "httpx2", "pydantic", "opentelemetry_prism.instrumentation.clients")
        print([name for name in heavy if name in sys.modules])
        import anthropic, openai
        ours, theirs = (vars(library._streaming.Stream)["__stream__"] for library in (openai, anthropic))
        methods = (ours, ours.__wrapped__, theirs)
        print([isinstance(method, wrapt.FunctionWrapper) for method in methods])
    """
    assert run_app(source, instrument=False).stdout.splitlines() == ["[]", "[True, False, False]"]


def test_work_left_open_ends_before_the_provider_shuts_down(server):
    source = """
        import json
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
        from opentelemetry_prism.instrumentation.anthropic import AnthropicInstrumentor
        AnthropicInstrumentor().instrument()
        import anthropic
        provider = TracerProvider()
        line = lambda span: json.dumps([span.name, span.status.is_unset]) + "\\n"
        provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter(formatter=line)))
        trace.set_tracer_provider(provider)
        client, request = anthropic.Anthropic(), dict(max_tokens=9, messages=[], stream=True)
        stream = client.messages.create(model="kept", **request)
        if hasattr(anthropic, "beta_tool"):
            runner = client.beta.messages.tool_runner(model="run", tools=[], **request)
            next(runner)
    """
    result = run_app(source, instrument=False, **server.environment())
    names = ("chat kept", "chat run", "invoke_agent") if HAS_TOOL_RUNNER else ("chat kept",)
    assert sorted(map(json.loads, result.stdout.splitlines())) == [[name, True] for name in names]
    assert result.stderr == ""


@pytest.mark.parametrize(("package", "module"), [("agents", "run"), ("mcp", "client")])
def test_a_package_of_the_apps_own_with_a_librarys_name_is_left_alone(tmp_path, package, module):
    (tmp_path / package).mkdir()
    (tmp_path / package / "__init__.py").touch()
    (tmp_path / package / f"{module}.py").write_text("print('imported')")
    result = run_app(f"import {package}", PYTHONPATH=tmp_path)
    assert (result.stdout, result.stderr) == ("", "")
