"""`prism.message`: who asked whom, when, and how long the text was. No function here takes the text."""

import re
import time as clock
from typing import Any, Literal

from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags, set_span_in_context

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.guard import guarded, notice
from opentelemetry_prism.tracing import contexts, endings, names, providers, values

__all__ = ["reply", "request"]

# The request's trace and span. Its reply is its child, so a sampler keeps both or neither.
_EXCHANGE = re.compile(r"([0-9a-f]{32})-([0-9a-f]{16})(-0)?")


def request(
    sender: str,
    recipient: str,
    length: int | None = None,
    remote: bool | Literal["sender"] = False,
    *,
    time: int | None = None,
) -> str:
    """Records a request, and returns its exchange: a string for `reply`, which any process may call.

    `remote` says that the recipient, or with "sender" the sender, is no agent of yours. Its name then leaves
    the host only as a hash, unless OTEL_PRISM_EXPORT_NAMES is set. `time` is in Unix nanoseconds.
    """
    return _request(sender, recipient, length, remote, time) or ""


@guarded("Recording a reply")
def reply(exchange: str, length: int | None = None, *, time: int | None = None) -> None:
    """Records the answer to a request. Only the first one counts."""
    if settings.current().disabled or exchange == "":
        return
    match = _EXCHANGE.fullmatch((values.text(exchange) or "").strip())
    if match is None:
        notice("prism.message.reply() needs the string that prism.message.request() returned.")
        return
    flags = TraceFlags(TraceFlags.DEFAULT if match[3] else TraceFlags.SAMPLED)
    asked = NonRecordingSpan(SpanContext(int(match[1], 16), int(match[2], 16), True, flags))
    _record(c.MESSAGE_REPLY_SPAN, {}, length, set_span_in_context(asked, contexts.EMPTY), time)


@guarded("Recording a request")
def _request(sender: object, recipient: object, length: object, remote: object, time: object) -> str | None:
    if settings.current().disabled:
        return None
    parties = {c.MESSAGE_SENDER: values.text(sender), c.MESSAGE_RECIPIENT: values.text(recipient)}
    if remote:
        outsider = parties.pop(c.MESSAGE_SENDER if remote == "sender" else c.MESSAGE_RECIPIENT)
        parties[c.MESSAGE_REMOTE] = outsider and names.for_span(outsider)
    context = contexts.current()
    sent = _record(c.MESSAGE_REQUEST_SPAN, {**contexts.stamp(context), **parties}, length, context, time)
    if not sent.is_valid:
        return None
    return f"{sent.trace_id:032x}-{sent.span_id:016x}{'' if sent.trace_flags.sampled else '-0'}"


def _record(name: str, facts: dict[str, Any], length: object, context: Context, time: object) -> SpanContext:
    facts[c.MESSAGE_LENGTH] = values.count(length)
    known = {key: value for key, value in facts.items() if value is not None}
    at = values.count(time) or clock.time_ns()
    span = providers.tracer().start_span(name, context, attributes=known, start_time=at)
    endings.end(span, at)
    return span.get_span_context()
