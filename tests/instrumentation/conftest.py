import pytest

from opentelemetry_prism.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.testing import in_memory_telemetry
from tests.support.model_apis import APIS, HAS_TOOL_RUNNER
from tests.support.model_server import ModelServer

collect_ignore = [] if HAS_TOOL_RUNNER else ["test_tool_runner.py"]


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def instrumentors():
    both = (OpenAIInstrumentor(), AnthropicInstrumentor())
    yield both
    for instrumentor in both:
        instrumentor.uninstrument()


@pytest.fixture
def traced(instrumentors):
    """The telemetry of both clients, instrumented."""
    for instrumentor in instrumentors:
        instrumentor.instrument()
    with in_memory_telemetry(instrument=False) as telemetry:
        yield telemetry


@pytest.fixture(params=APIS, ids=lambda api: api.path)
def api(request):
    return request.param
