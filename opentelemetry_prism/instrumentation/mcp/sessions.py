"""mcp 1, which has no spans of its own and carries no trace context."""

from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import wrapt
from opentelemetry.context import Context
from opentelemetry.propagate import inject
from opentelemetry.trace import get_current_span

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.arguments import argument, is_a
from opentelemetry_prism.instrumentation.mcp import client, server, transports
from opentelemetry_prism.instrumentation.mcp.exchanges import Exchange
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.tracing import contexts

_SESSION = "mcp.shared.session"
_GUARD = Guard("Tracing an MCP request")

# The context of each request that awaits an answer, by its span's id, for a server that is called in memory.
_senders: dict[int, Context] = {}
# By the `RequestResponder` of a request that is being handled.
_answers: "WeakKeyDictionary[object, Exchange]" = WeakKeyDictionary()
# The protocol version that each of a server's sessions agreed on.
_versions: "WeakKeyDictionary[object, object]" = WeakKeyDictionary()


class _WithMeta(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """The app's request, unchanged but for more entries in the `_meta` of its wire form."""

    def __init__(self, request: object, entries: Mapping[str, str]) -> None:
        super().__init__(request)
        self._self_entries = entries

    def model_dump(self, *args: Any, **kwargs: Any) -> Any:
        wire = self.__wrapped__.model_dump(*args, **kwargs)
        with _GUARD:
            params = wire.get("params") or {}
            wire["params"] = {**params, "_meta": {**(params.get("_meta") or {}), **self._self_entries}}
        return wire


async def _send_request(wrapped: Callable[..., Any], session: Any, args: Arguments, kwargs: Keywords) -> Any:
    exchange = None
    with _GUARD:
        request = argument(args, kwargs, 0, "request")
        exchange = client.send(*_method_and_params(request), transports.connection_of(session))
    if exchange is None:
        return await wrapped(*args, **kwargs)
    span_id = exchange.scope.span.get_span_context().span_id
    with exchange:
        with _GUARD:
            entries: dict[str, str] = {}
            inject(entries)
            if entries and args:
                args = (_WithMeta(request, entries), *args[1:])
            elif entries:
                kwargs = kwargs | {"request": _WithMeta(request, entries)}
            _senders[span_id] = contexts.current()
            exchange.scope.set_attributes({c.JSONRPC_REQUEST_ID: str(session._request_id)})
        try:
            exchange.result = await wrapped(*args, **kwargs)
        finally:
            _senders.pop(span_id, None)
    return exchange.result


def _method_and_params(request: Any) -> tuple[str, Mapping[str, Any]]:
    request = getattr(request, "root", request)
    params = getattr(request, "params", None) or {}
    return request.method, params if isinstance(params, Mapping) else vars(params)


def _enter(wrapped: Callable[..., Any], responder: Any, args: Arguments, kwargs: Keywords) -> Any:
    entered = wrapped(*args, **kwargs)
    _begin(responder)
    return entered


def _respond(wrapped: Callable[..., Any], responder: Any, args: Arguments, kwargs: Keywords) -> Any:
    # The span ends before the answer is sent: a client may stop the server as soon as it has that.
    _answer(responder, argument(args, kwargs, 0, "response"))
    return wrapped(*args, **kwargs)


def _exit(wrapped: Callable[..., Any], responder: Any, args: Arguments, kwargs: Keywords) -> Any:
    with _GUARD:
        if exchange := _answers.pop(responder, None):
            # The server swallows a cancellation, and then leaves the request unanswered.
            exchange.__exit__(None, argument(args, kwargs, 1, "exc_val") or GeneratorExit(), None)
    return wrapped(*args, **kwargs)


@guarded("Tracing an MCP handler")
def _begin(responder: Any) -> None:
    if not is_a(responder.request, "ClientRequest") or responder in _answers:
        return
    caller = server.caller_of(responder.request_meta and responder.request_meta.model_extra)
    http_request = getattr(getattr(responder, "message_metadata", None), "request_context", None)
    headers = getattr(http_request, "headers", None)
    version = _versions.get(responder._session) or (headers and headers.get("mcp-protocol-version")) or None
    attributes = {c.MCP_PROTOCOL_VERSION: version, c.JSONRPC_REQUEST_ID: str(responder.request_id)}
    exchange = server.serve(*_method_and_params(responder.request), caller, _arrival(caller, headers))
    exchange.scope.set_attributes(attributes)
    exchange.connection = transports.connection_of(responder._session)
    if headers is not None:
        exchange.scope.set_attributes(transports.of_http_request(http_request))
    _answers[responder] = exchange
    exchange.__enter__()


def _arrival(caller: Context | None, headers: Mapping[str, str] | None) -> Context:
    """The context in which a request came. A handler's task has that in which its session was opened."""
    if headers is not None:
        return contexts.EMPTY if "mcp-session-id" in headers else contexts.current()
    sender = caller and _senders.get(get_current_span(caller).get_span_context().span_id)
    return sender or contexts.current()


@guarded("Reading an MCP result")
def _answer(responder: Any, response: object) -> None:
    if exchange := _answers.pop(responder, None):
        try:
            result: Any = getattr(response, "root", response)
            exchange.read(result)
            if is_a(result, "InitializeResult"):
                _versions[responder._session] = result.protocolVersion
                exchange.scope.set_attributes({c.MCP_PROTOCOL_VERSION: result.protocolVersion})
        finally:
            exchange.__exit__(None, None, None)


SENDING = (Patch(_SESSION, "BaseSession.send_request", _send_request),)
# A responder is entered around every handler, and around `initialize`, which the session answers itself.
SERVING = (
    Patch(_SESSION, "RequestResponder.__exit__", _exit),
    Patch(_SESSION, "RequestResponder.respond", _respond),
    Patch(_SESSION, "RequestResponder.__enter__", _enter),
)
