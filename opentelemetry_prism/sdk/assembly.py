"""The three providers, put together from the standard variables."""

from collections.abc import Mapping

from opentelemetry import metrics, trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from opentelemetry_prism import settings
from opentelemetry_prism.export.destinations import destinations
from opentelemetry_prism.export.endpoint import Endpoint, Signal, configured_endpoint
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.sdk import conflicts, plugins
from opentelemetry_prism.sdk.compat import forked, instance_id, own_metrics, pool_lock
from opentelemetry_prism.sdk.context_processor import ContextSpanProcessor
from opentelemetry_prism.sdk.direct_tracer import Processors
from opentelemetry_prism.sdk.filter_processor import GenAIFilterProcessor
from opentelemetry_prism.sdk.shutdown import Part, shut_down_at_exit
from opentelemetry_prism.sdk.span_processor import ConfiguredSpanProcessor
from opentelemetry_prism.version import __version__


def install_providers(
    config: settings.Settings,
    service_name: str | None,
    endpoint: str | None,
    headers: Mapping[str, str] | None,
    *,
    carry_to_threads: bool,
    resource_attributes: Mapping[str, str] | None,
) -> None:
    pool_lock.import_pool()
    resource = Resource.create(
        {"telemetry.distro.name": "opentelemetry-prism", "telemetry.distro.version": __version__}
        | dict(resource_attributes or {})
        | ({"service.name": service_name} if service_name else {})
    )
    resource = instance_id.identified(resource)
    endpoints = {signal: _endpoint(signal, endpoint, headers) for signal in Signal}
    spans = ConfiguredSpanProcessor(config, destinations(config, endpoints[Signal.TRACES], service_name))
    exporting = _other_span_processors() or []
    active, stamping = Processors(), ContextSpanProcessor(carry_to_threads=carry_to_threads)
    spans.take_direct_spans(active)
    _install_tracing(resource, active, [stamping, spans, *exporting])
    active.are_ours = not exporting
    others: list[Part] = [*exporting]
    with Guard("Setting up metrics"):
        others += _install_metrics(resource, endpoints[Signal.METRICS])
    with Guard("Setting up logs"):
        others += _install_logs(resource, endpoints[Signal.LOGS])
    shut_down_at_exit(spans, others, config.exit_timeout)


def _endpoint(signal: Signal, url: str | None, headers: Mapping[str, str] | None) -> Endpoint | None:
    base = url and url.removesuffix("/").removesuffix("/v1/traces")
    if url and base != url.removesuffix("/") and signal is not Signal.TRACES:
        return configured_endpoint(signal)
    return configured_endpoint(signal, base, headers)


@guarded("Setting up the exporters in OTEL_TRACES_EXPORTER")
def _other_span_processors() -> list[SpanProcessor]:
    if exporters := plugins.other_exporters(Signal.TRACES):
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        options = own_metrics.off_unless_asked(BatchSpanProcessor)
        return [GenAIFilterProcessor(forked.build(BatchSpanProcessor, each, **options)) for each in exporters]
    return []


def _install_tracing(resource: Resource, active: Processors, processors: list[SpanProcessor]) -> None:
    """`active` is used only if the app has set no provider."""
    provider = trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider):
        provider = forked.build(
            conflicts.WatchedTracerProvider,
            plugins.sampler(),
            resource,
            shutdown_on_exit=False,
            active_span_processor=active,
            id_generator=plugins.id_generator(),
            **own_metrics.off_unless_asked(TracerProvider),
        )
        trace.set_tracer_provider(provider)
        conflicts.watch_for_a_second_provider()
    if not isinstance(provider, TracerProvider):
        conflicts.warn_of_foreign_provider(provider)
        return
    conflicts.check_processors_of(provider)
    for processor in processors:
        provider.add_span_processor(processor)


def _install_metrics(resource: Resource, endpoint: Endpoint | None) -> list[Part]:
    """With nowhere to send metrics, none is recorded, and the app is free to set its own provider."""
    others = plugins.other_exporters(Signal.METRICS)
    if not (endpoint or others) or hasattr(metrics.get_meter_provider(), "shutdown"):
        return []
    from opentelemetry_prism.sdk.meters import meter_provider

    provider = meter_provider(resource, endpoint, others)
    instance_id.renew_after_fork(provider)
    metrics.set_meter_provider(provider)
    return [provider]


def _install_logs(resource: Resource, endpoint: Endpoint | None) -> list[Part]:
    others = plugins.other_exporters(Signal.LOGS)
    if not (endpoint or others):
        return []
    from opentelemetry_prism.sdk.loggers import app_has_a_provider, install_logger_provider

    if app_has_a_provider():
        return []
    return [install_logger_provider(resource, endpoint, others)]
