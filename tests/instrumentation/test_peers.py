"""A call's tokens count once beside other tracing. The other instrumentations are optional packages."""

import asyncio
import importlib
import json

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from opentelemetry_prism.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.tracing import providers
from tests.support.model_apis import ANTHROPIC_TRACES_ITSELF, APIS, MESSAGES, only_span, token_totals, tokens
from tests.support.model_server import ModelServer
from tests.support.processes import run_app

PEERS = (
    "opentelemetry.instrumentation.genai",
    "openinference.instrumentation",
    "opentelemetry.instrumentation",
)


class Shared:
    """Providers that we and a peer both report to."""

    def __init__(self):
        self._exporter, self._reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracers = TracerProvider(shutdown_on_exit=False)
        self.tracers.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.meters = MeterProvider([self._reader], shutdown_on_exit=False)

    def input_tokens(self):
        """Those of each span, and the metric's total."""
        spans = self._exporter.get_finished_spans()
        resources = self._reader.get_metrics_data().resource_metrics
        metrics = [metric for each in resources for scope in each.scope_metrics for metric in scope.metrics]
        on_spans = [tokens(span)[0] or span.attributes.get("llm.token_count.prompt") for span in spans]
        return on_spans, token_totals(metrics).get("input")


@pytest.fixture
def shared():
    both = Shared()
    with providers.swapped(both.tracers, both.meters):
        yield both


OWN_TRACING = [{"open_telemetry": {}}, {"open_telemetry": {"propagation": True}}] * ANTHROPIC_TRACES_ITSELF


@pytest.mark.parametrize("options", [{}, *OWN_TRACING])
def test_anthropics_own_span_and_header_give_way(server, traced, options):
    MESSAGES.resource(server, **options).create(**MESSAGES.request)
    assert only_span(traced).name == "chat m"
    assert "traceparent" not in server.requests[0].headers


if ANTHROPIC_TRACES_ITSELF:

    def test_anthropic_client_with_its_own_provider_keeps_its_span(server, traced, shared):
        resource = MESSAGES.resource(server, open_telemetry={"tracer_provider": shared.tracers})
        resource.create(**MESSAGES.request)
        list(resource.create(**MESSAGES.streamed))
        assert shared.input_tokens() == ([30, 30], 60)
        assert "traceparent" in server.requests[0].headers


def call_in_five_ways(server, api):
    async def call_async():
        resource = api.resource(server, asynchronous=True)
        await resource.create(**api.request)
        assert [event async for event in await resource.create(**api.streamed)]

    resource = api.resource(server)
    resource.create(**api.request)
    list(resource.create(**api.streamed))
    with api.helpers(resource).stream(**api.request, **api.stream_options) as stream:
        list(stream)
    asyncio.run(call_async())


def count_beside(family, order):
    """Prints what each API's calls add. It needs a process of its own: not every peer can be removed."""
    both = Shared()
    ours = [OpenAIInstrumentor(), AnthropicInstrumentor()]
    theirs = [
        importlib.import_module(f"{family}.openai").OpenAIInstrumentor(),
        importlib.import_module(f"{family}.anthropic").AnthropicInstrumentor(),
    ]
    for instrumentor in {"first": ours + theirs, "last": theirs + ours, "alone": ours}[order]:
        instrumentor.instrument(tracer_provider=both.tracers, meter_provider=both.meters)
    with ModelServer() as server, providers.swapped(both.tracers, both.meters):
        for api in APIS:
            call_in_five_ways(server, api)
            print(json.dumps(both.input_tokens()))


@pytest.mark.parametrize("order", ["first", "last", "alone"])
@pytest.mark.parametrize("family", PEERS)
def test_tokens_count_once_beside_a_peer(family, order, pytestconfig):
    for library in ("openai", "anthropic"):
        pytest.importorskip(f"{family}.{library}")
    source = f"from tests.instrumentation.test_peers import count_beside; count_beside({family!r}, {order!r})"
    result = run_app(source, instrument=False, PYTHONPATH=pytestconfig.rootpath)
    counts = [json.loads(line) for line in result.stdout.splitlines()]
    assert counts == [[[30] * calls, 30 * calls] for calls in range(5, 5 * len(APIS) + 1, 5)]
    assert result.stderr.count("no second span") == (0 if order == "alone" else 2)
