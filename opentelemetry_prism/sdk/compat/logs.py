"""The logs API and SDK under the names that this release gives them. Importing this loads the logs SDK."""

import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import Any

# The modules lost their underscore in 1.46, and the old names warn from then on.
_UNDERSCORE = "" if find_spec("opentelemetry.sdk.logs") else "_"

api = import_module(f"opentelemetry.{_UNDERSCORE}logs")
sdk = import_module(f"opentelemetry.sdk.{_UNDERSCORE}logs")
export = import_module(f"opentelemetry.sdk.{_UNDERSCORE}logs.export")
# Renamed in 1.39.
ExportResult = getattr(export, "LogRecordExportResult", None) or export.LogExportResult


def encoder() -> Any:
    """Imports protobuf, so it is asked for late."""
    return import_module(f"opentelemetry.exporter.otlp.proto.common.{_UNDERSCORE}log_encoder")


def route_events_to(provider: Any) -> None:
    """Until 1.44 a library may use the events API, which drops everything unless it has its own provider."""
    if not find_spec("opentelemetry.sdk._events"):
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        events = import_module("opentelemetry._events")
        if isinstance(events.get_event_logger_provider(), events.ProxyEventLoggerProvider):
            made = import_module("opentelemetry.sdk._events").EventLoggerProvider(provider)
            events.set_event_logger_provider(made)
