"""One shape for what a log record processor is handed.

Before 1.39 that is a `LogData`, whose record holds the resource. Then it is a `ReadWriteLogRecord`, which
holds the resource itself. A record has a context and an event name from 1.35, and an exception from 1.42.
"""

import copy
from typing import Any, NamedTuple

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import TraceFlags


class LogParts(NamedTuple):
    """The parts of a log record that the filter reads or replaces."""

    event_name: str | None
    body: Any
    attributes: Any
    resource: Resource | None
    scope: InstrumentationScope | None


def parts_of(emitted: Any) -> LogParts:
    record = emitted.log_record
    return LogParts(
        getattr(record, "event_name", None),
        record.body,
        record.attributes,
        getattr(emitted if hasattr(emitted, "resource") else record, "resource", None),
        emitted.instrumentation_scope,
    )


def context_of(emitted: Any) -> Context | None:
    """None stands for the current context."""
    return getattr(emitted.log_record, "context", None)


def with_parts(emitted: Any, parts: LogParts) -> Any:
    """A copy that holds no exception object. The original is left for other processors."""
    made, record = copy.copy(emitted), copy.copy(emitted.log_record)
    record.event_name, record.body, record.exception = parts.event_name, parts.body, None
    record.attributes = counted(parts.attributes, getattr(record.attributes, "dropped", 0))
    made.log_record, made.instrumentation_scope = record, parts.scope
    if hasattr(made, "resource"):
        made.resource = parts.resource
    else:
        record.resource = parts.resource or Resource.get_empty()
        _fill_gaps(record)
    return made


def counted(attributes: Any, dropped: int) -> BoundedAttributes:
    """Before 1.45, nested values are thrown away unless they are asked for."""
    made = BoundedAttributes(attributes=attributes, immutable=False, extended_attributes=True)
    made.dropped = dropped
    return made


def _fill_gaps(record: Any) -> None:
    """Before 1.37, the encoder fails a whole batch for one record that lacks any of these."""
    from opentelemetry_prism.sdk.compat import logs

    record.trace_id, record.span_id = record.trace_id or 0, record.span_id or 0
    record.trace_flags = record.trace_flags or TraceFlags()
    record.severity_number = record.severity_number or logs.api.SeverityNumber.UNSPECIFIED
    if not hasattr(record, "dropped_attributes"):  # The API's own record.
        record.dropped_attributes = 0
