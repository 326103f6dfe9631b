"""For users' tests: the spans and metrics that a block of code produces."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from opentelemetry import trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, Metric
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import DEFAULT_ON

from opentelemetry_prism.sdk.context_processor import ContextSpanProcessor
from opentelemetry_prism.sdk.filter_processor import GenAIFilterProcessor
from opentelemetry_prism.sdk.plugins import instrument_libraries
from opentelemetry_prism.sdk.views import low_cardinality_views
from opentelemetry_prism.tracing import endings, providers

__all__ = ["Telemetry", "in_memory_telemetry"]


class Telemetry:
    """What was recorded so far. It can still be read after the block."""

    def __init__(self, exporter: InMemorySpanExporter, reader: InMemoryMetricReader) -> None:
        self._exporter = exporter
        self._reader = reader
        self._final_metrics: list[Metric] | None = None

    @property
    def spans(self) -> list[ReadableSpan]:
        """Ended spans, in the order that they ended, filtered as a backend would get them."""
        endings.finish_put_off()
        return list(self._exporter.get_finished_spans())

    @property
    def metrics(self) -> list[Metric]:
        """One cumulative metric for each instrument that has recorded something."""
        if self._final_metrics is not None:
            return list(self._final_metrics)
        data = self._reader.get_metrics_data()
        resources = data.resource_metrics if data else ()
        return [metric for each in resources for scope in each.scope_metrics for metric in scope.metrics]

    def _freeze(self) -> None:
        self._final_metrics = self.metrics


@contextmanager
def in_memory_telemetry(*, instrument: bool = True) -> Iterator[Telemetry]:
    """Collects this package's spans and metrics, from every thread, in place of the global providers.

    Our integrations are on for the length of the block, unless `instrument` is false.
    Spans of the app's own `trace.get_tracer()` are collected too, if no global tracer provider is set.
    """
    exporter, reader = InMemorySpanExporter(), InMemoryMetricReader()
    telemetry = Telemetry(exporter, reader)
    with ExitStack() as stack:
        tracers = TracerProvider(sampler=DEFAULT_ON, shutdown_on_exit=False)
        stack.callback(tracers.shutdown)
        tracers.add_span_processor(ContextSpanProcessor())
        tracers.add_span_processor(GenAIFilterProcessor(SimpleSpanProcessor(exporter)))
        meters = MeterProvider([reader], views=low_cardinality_views(), shutdown_on_exit=False)
        stack.callback(meters.shutdown)
        stack.callback(telemetry._freeze)
        stack.enter_context(providers.swapped(tracers, meters))
        stack.enter_context(_proxies_pointed_at(tracers))
        # The context processor carries spans to threads already.
        for instrumentor in instrument_libraries(but="prism_threads") if instrument else ():
            stack.callback(instrumentor.uninstrument)
        yield telemetry


@contextmanager
def _proxies_pointed_at(provider: TracerProvider) -> Iterator[None]:
    """The API's stand-in tracers keep the first provider that they see for good, so none may see ours."""

    def tracer(proxy: trace.ProxyTracer) -> trace.Tracer:
        return provider.get_tracer(proxy._instrumenting_module_name, proxy._instrumenting_library_version)

    with patch.object(trace.ProxyTracer, "_tracer", property(tracer), create=True):
        yield
