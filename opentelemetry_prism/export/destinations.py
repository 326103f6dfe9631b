"""Where spans are to go."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from opentelemetry_prism import settings
from opentelemetry_prism.export.endpoint import Endpoint, Signal, configured_endpoint
from opentelemetry_prism.export.transports.file import FileTransport, file_address
from opentelemetry_prism.export.transports.interface import Transport
from opentelemetry_prism.export.transports.otlp import OtlpTransport
from opentelemetry_prism.journal.cursor import Address


@dataclass(frozen=True, slots=True)
class Destination:
    address: Address
    open: Callable[[], Transport] = field(compare=False)


def destinations(
    config: settings.Settings, endpoint: Endpoint | None, service_name: str | None = None
) -> tuple[Destination, ...]:
    found = []
    if endpoint is not None:
        address = endpoint.address(config.destination_id, service_name or _service_name())
        found.append(Destination(address, partial(OtlpTransport, endpoint)))
    if path := config.export_file:
        found.append(
            Destination(file_address(path), partial(FileTransport, path, config.export_file_max_bytes))
        )
    return tuple(found)


def configured_destinations(config: settings.Settings) -> tuple[Destination, ...]:
    return destinations(config, configured_endpoint(Signal.TRACES))


def _service_name() -> str:
    pairs = dict(item.partition("=")[::2] for item in settings.items("OTEL_RESOURCE_ATTRIBUTES"))
    return settings.text("OTEL_SERVICE_NAME") or pairs.get("service.name", "")
