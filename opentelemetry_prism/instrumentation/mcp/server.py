"""The side that answers a request."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.context import Context
from opentelemetry.propagate import extract
from opentelemetry.trace import get_current_span
from pydantic import ValidationError

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.mcp import client
from opentelemetry_prism.instrumentation.mcp.exchanges import Exchange
from opentelemetry_prism.instrumentation.mcp.spans import ServedRequest, ServedTool
from opentelemetry_prism.tracing import content
from opentelemetry_prism.tracing.scopes import Scope

_INVALID_PARAMS = "-32602"
# The conventions lay these at the caller's door. A tool that was never run has failed all the same.
_CALLERS_FAULT = ("-32700", "-32600", "-32601", _INVALID_PARAMS, "-32002")


class _Answer(Exchange):
    def _outcome(self, error: BaseException | None) -> BaseException | str | None:
        if isinstance(error, ValidationError):
            self.code = _INVALID_PARAMS  # What the SDK will answer.
        outcome = super()._outcome(error)
        excused = isinstance(self.scope, ServedRequest) and outcome in _CALLERS_FAULT
        return None if excused else outcome


def caller_of(meta: Mapping[str, Any] | None) -> Context | None:
    """The trace context in a request's `_meta`, where a client may have put anything."""
    try:
        context = extract(meta) if meta else None
    except (TypeError, ValueError):
        return None
    return context if context and get_current_span(context).get_span_context().is_valid else None


def serve(method: str, params: Mapping[str, Any], sent_in: Context | None, here: Context) -> Exchange:
    """`sent_in` is the context that the request names, and `here` the one in which it arrived."""
    context = sent_in or here
    caller, around = (get_current_span(each).get_span_context() for each in (context, here))
    if caller.span_id == around.span_id:
        context = here  # Called in memory, so the session and the run carry over.
    scope: Scope
    if method == c.MCP_CALL_TOOL:
        scope = tool = ServedTool(params.get("name"), caller_is_local=caller.span_id in client.waiting)
        tool.start(context)
        if content.enabled():
            tool.set_arguments(params.get("arguments"))
    else:
        scope = ServedRequest(method, params).start(context)
    if context is not here and around.is_valid:
        scope.span.add_link(around)
    return _Answer(scope, scope.context)
