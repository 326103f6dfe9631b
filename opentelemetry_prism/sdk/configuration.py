"""`configure()`. The SDK is imported late and under the guard, since a bad variable can fail that import."""

from collections.abc import Callable, Mapping

from opentelemetry_prism import guard, late_imports, settings
from opentelemetry_prism.guard import ErrorListener, Guard, notice
from opentelemetry_prism.sdk import variables

_DEFAULT_REFERENCES = 1024

_arguments: tuple[object, ...] | None = None


def configure(
    service_name: str | None = None,
    endpoint: str | None = None,
    headers: Mapping[str, str] | None = None,
    instrument: bool = True,
    on_error: ErrorListener | None = None,
    on_trace_reference: Callable[[str, str], object] | None = None,
    max_trace_references: int = _DEFAULT_REFERENCES,
) -> None:
    """Does in code what `opentelemetry-instrument` does with our distro. It never raises.

    `endpoint` is a base URL, like OTEL_EXPORTER_OTLP_ENDPOINT; one that ends in /v1/traces gets traces only.
    `instrument` loads this package's integrations. `on_error` receives each failure of ours.
    `on_trace_reference(run_id, trace_id)` is called when a run starts, and `trace_id()` remembers the newest
    `max_trace_references` runs. A later call can add a callback or the integrations, or change that number.
    """
    with Guard("Configuration"):
        if on_error is not None and on_error not in guard.error_listeners:
            guard.error_listeners.append(on_error)
        late_imports.require_descriptors(1)  # Fails before anything is half set up.
        if set_up(service_name, endpoint, headers, carry_to_threads=instrument) and instrument:
            from opentelemetry_prism.sdk.plugins import instrument_libraries

            instrument_libraries()
    if on_trace_reference is not None or max_trace_references != _DEFAULT_REFERENCES:
        with Guard("Configuration"):
            from opentelemetry_prism.tracing import references

            if on_trace_reference is not None:
                references.listen(on_trace_reference)
            if max_trace_references != _DEFAULT_REFERENCES:
                references.keep(max_trace_references)


def set_up(
    service_name: str | None = None,
    endpoint: str | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    carry_to_threads: bool = True,
    resource_attributes: Mapping[str, str] | None = None,
) -> bool:
    """False if the SDK is disabled."""
    global _arguments
    arguments = (service_name, endpoint, dict(headers) if headers else None)
    if _arguments is not None:
        if any(new not in (None, old) for new, old in zip(arguments, _arguments, strict=True)):
            notice(
                "Telemetry was already set up, so configure() cannot change the service name, endpoint or "
                "headers. Set OTEL_SERVICE_NAME and OTEL_EXPORTER_OTLP_* instead."
            )
        return True
    if (settings.text("OTEL_SDK_DISABLED") or "").lower() != "true":
        variables.unset_bad_values()
        variables.warn_of_ignored()
    settings.current.cache_clear()
    config = settings.current()
    if config.disabled:
        return False
    _arguments = arguments
    from opentelemetry_prism.sdk.assembly import install_providers

    install_providers(
        config,
        service_name,
        endpoint,
        headers,
        carry_to_threads=carry_to_threads,
        resource_attributes=resource_attributes,
    )
    return True


def is_set_up() -> bool:
    return _arguments is not None
