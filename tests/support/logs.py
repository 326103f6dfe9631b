"""Log records, emitted in the way that the installed SDK offers."""

import inspect
import logging
import time
import traceback
import warnings
from importlib.util import find_spec

from opentelemetry.trace import get_current_span

from opentelemetry_prism.sdk.compat import logs

InMemoryExporter = getattr(logs.export, "InMemoryLogRecordExporter", None) or logs.export.InMemoryLogExporter
_KEYWORDS = inspect.signature(logs.sdk.Logger.emit).parameters


def emit(logger, *, body=None, attributes=None, event_name=None, exception=None):
    fields = {
        "timestamp": time.time_ns(),
        "body": body,
        "attributes": dict(attributes or {}),
        "event_name": event_name,
    }
    if "exception" in _KEYWORDS:
        return logger.emit(**fields, exception=exception)
    if exception:
        fields["attributes"] |= {
            "exception.type": type(exception).__name__,
            "exception.message": str(exception),
            "exception.stacktrace": "".join(traceback.format_exception(exception)),
        }
    if "body" in _KEYWORDS:
        return logger.emit(**fields)
    if "event_name" not in inspect.signature(logs.sdk.LogRecord).parameters:
        span = get_current_span().get_span_context()
        fields |= {"trace_id": span.trace_id, "span_id": span.span_id, "trace_flags": span.trace_flags}
        if name := fields.pop("event_name"):
            fields["attributes"]["event.name"] = name
    return logger.emit(logs.sdk.LogRecord(**fields, resource=logger.resource))


def emit_event(name, body):
    """To the global provider, and through the events API for as long as there is one."""
    if not find_spec("opentelemetry._events"):
        return emit(logs.api.get_logger("app"), event_name=name, body=body)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from opentelemetry._events import Event, get_event_logger

        return get_event_logger("app").emit(Event(name, body=body))


def encoded(records):
    return logs.encoder().encode_logs(records)


def as_json(record):
    return (record if hasattr(record, "to_json") else record.log_record).to_json()


class Handler(logging.Handler):
    """From Python's logging to the global provider. The SDK's own handler left it for another package."""

    def emit(self, record):
        error = record.exc_info[1] if record.exc_info else None
        extra = {
            key: value for key, value in vars(record).items() if key not in vars(logging.makeLogRecord({}))
        }
        emit(logs.api.get_logger(record.name), body=record.getMessage(), attributes=extra, exception=error)
