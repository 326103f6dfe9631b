"""The logger provider, and our OTLP log exporter."""

from collections.abc import Sequence
from typing import Any

from opentelemetry.sdk.resources import Resource

from opentelemetry_prism.export.best_effort import BestEffortSender
from opentelemetry_prism.export.endpoint import Endpoint
from opentelemetry_prism.forks import importing
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.sdk.compat import forked, logs, own_metrics
from opentelemetry_prism.sdk.filter_processor import GenAIFilterProcessor


class OtlpLogExporter:
    def __init__(self, endpoint: Endpoint) -> None:
        self._sender = BestEffortSender(endpoint)

    def export(self, batch: Sequence[Any]) -> Any:
        with Guard("Exporting logs"):
            with importing():
                encoder = logs.encoder()
            if not self._sender.paused and self._sender.send(encoder.encode_logs(batch).SerializeToString()):
                return logs.ExportResult.SUCCESS
        return logs.ExportResult.FAILURE

    def force_flush(self, timeout_millis: float = 10_000) -> bool:
        return True

    def shutdown(self) -> None:
        self._sender.close()


def app_has_a_provider() -> bool:
    return hasattr(logs.api.get_logger_provider(), "shutdown")


def install_logger_provider(resource: Resource, endpoint: Endpoint | None, others: list[Any]) -> Any:
    kind, batch = logs.sdk.LoggerProvider, logs.export.BatchLogRecordProcessor
    provider = forked.build(
        kind, resource=resource, shutdown_on_exit=False, **own_metrics.off_unless_asked(kind)
    )
    for exporter in [OtlpLogExporter(endpoint), *others] if endpoint else others:
        processor = forked.build(batch, exporter, **own_metrics.off_unless_asked(batch))
        provider.add_log_record_processor(GenAIFilterProcessor(processor))
    logs.api.set_logger_provider(provider)
    logs.route_events_to(provider)
    return provider
