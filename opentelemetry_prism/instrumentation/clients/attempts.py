"""One HTTP attempt at a model call, from the request to the end of its response."""

import json
import os
import time
import weakref
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any

from opentelemetry.context import Context, get_current
from opentelemetry.instrumentation.utils import is_instrumentation_enabled

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard, notice, report
from opentelemetry_prism.instrumentation import unfinished
from opentelemetry_prism.instrumentation.clients import headers, other_instrumentors
from opentelemetry_prism.instrumentation.clients.proxies import WatchedBody
from opentelemetry_prism.instrumentation.clients.reader import Json, Reader, fields
from opentelemetry_prism.privacy import failed_errors
from opentelemetry_prism.tracing import content, contexts
from opentelemetry_prism.tracing.model_calls import ModelCall
from opentelemetry_prism.tracing.scopes import current_scope

_READING_CONTENT = Guard("Reading a model call's content")
_READING = "Reading a model's response"
DEFAULT_PORTS = {"https": 443, "http": 80}

# The attempts whose response is still being read, by the response's id(). Nothing here keeps a response
# alive, because the libraries rely on a dropped stream closing at once.
awaiting: dict[int, "Attempt"] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=awaiting.clear)


class Attempt(ModelCall):
    """A model call that a reader fills in. However it comes to end, what was read by then is recorded.

    Its guards are written out, since they run for each call or each chunk.
    """

    reader: Reader
    streams = False
    # True while the library reads on the app's behalf. It closes the response before it raises.
    is_reading = False
    _awaits_output = True
    _response_id = 0
    _last_seen = 0

    def receive(self, response: Any, watched: type[WatchedBody] = WatchedBody) -> None:
        try:
            if type(response) is tuple:  # anthropic returns the response together with its options.
                response = response[0]
            status = self._buffered[c.HTTP_STATUS] = response.status_code
            self.reader.headers = response.headers
            self._buffered.update(headers.attributes(response.headers.raw))
            if not 200 <= status < 300:
                self.end(str(status))
                # The library raises later. Its message is this and a JSON body, or any other body alone.
                failed_errors.add_text(f"Error code: {status} -")
                failed_errors.add_text(response.is_closed and response.content.decode(errors="replace"))
            elif response.is_closed and not self.streams:
                self.finish_with(response.content)
            else:
                self._await(response, watched)
        except Exception as error:  # noqa: BLE001
            report(_READING, error)

    def read_event(self, event: object) -> None:
        self._last_seen = time.time_ns()
        try:
            if type(event) is dict and self.reader.read_event(event) and self._awaits_output:
                self._awaits_output = False
                self.first_chunk()
        except Exception as error:  # noqa: BLE001
            report("Reading a model's stream", error)

    def finish_with(self, body: bytes) -> None:
        # Parsed here, as the library does not parse a raw response unless the app asks.
        try:
            parsed = json.loads(body)
            # Google's servers put an error in a list.
            self.reader.read_body(fields(parsed[0] if type(parsed) is list and parsed else parsed))
        except ValueError:
            pass  # Not JSON, so nothing is known. What follows is between the library and the app.
        except Exception as error:  # noqa: BLE001
            report(_READING, error)
        finally:
            self.end()

    def cancel(self, end_time: int | None = None) -> None:
        """Without a time, the response was left behind, and the call ends when it was last heard of."""
        if self.reader.error_type or self.reader.finish_reasons():
            self.end(None, end_time or self._last_seen or None)
        else:
            super().cancel(end_time or self._last_seen or None)

    def end(self, error: BaseException | str | None = None, end_time: int | None = None) -> None:
        if self.is_open:
            self._record()
        if self._response_id:
            awaiting.pop(self._response_id, None)
            self._response_id = 0
            vars(self).pop("_response", None)
        super().end(error or self.reader.error_type, end_time)

    @property
    def is_awaited(self) -> bool:
        return bool(self._response_id)

    def _await(self, response: Any, watched: type[WatchedBody]) -> None:
        self._last_seen = time.time_ns()
        body = response.stream = watched(response.stream, self)
        # A body that is read from its bytes needs no response, which mistralai swaps for a copy.
        held = response if watched is WatchedBody else body
        self._response = weakref.ref(held, self._on_drop)
        self._response_id = id(held)
        awaiting[self._response_id] = self
        unfinished.cancel_at_exit(self)

    def _on_drop(self, _: object) -> None:
        if awaiting.get(self._response_id) is self:
            self.cancel()

    def _record(self) -> None:
        reader, known = self.reader, self._buffered
        try:
            total, output, cached, written, reasoning = reader.usage()
            # The conventions leave out a breakdown of zero, but a reported miss is still a hit rate.
            self._keep_usage(total, output, cached or None, written or None, reasoning or None)
            if total and cached == 0:
                reader.attributes[c.CACHE_HIT_RATE] = 0.0
            self._keep_response(reader.model, reader.id, reader.finish_reasons())
            for key, value in reader.attributes.items():
                if value is not None:
                    known[key] = value
            if reader.keeps_content:
                self.set_reply(reader.reply() or None)
        except Exception as error:  # noqa: BLE001
            report("Recording a model's response", error)


class _MetricsOnly(Attempt):
    """For a call whose span belongs to another instrumentation, which records no metrics."""

    def _start(self, context: Context | None, start_time: int | None) -> None:
        contexts.cover_fallback(dict(self._as_retry(contexts.current())), self)
        parent, self._stamp = current_scope(), contexts.stamp(contexts.current())
        self.run = parent._run_of_children() if parent else None
        self._describe(parent)
        self._started_at = time.time_ns()
        self.is_open = self._steps["end"] = True
        content.publish(self, content.Kind.START, parent)


class Sending:
    """The `with` block around the send. The attempt outlives it only if its response is left unread."""

    __slots__ = ("_block", "attempt")

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self._block = attempt.activate()

    def __enter__(self) -> Callable[[Any], object]:
        self._block.__enter__()
        return self.attempt.receive

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._block.__exit__(kind, error, trace)
        if error is not None or (self.attempt.is_open and not self.attempt.is_awaited):
            self.attempt.end(error)


def begin(
    api: type[Reader],
    request: Json,
    *,
    provider: str,
    url: Any,
    number: int,
    known_peers: Mapping[str, other_instrumentors.Peer],
    peer: other_instrumentors.Peer | None = None,
) -> Sending | None:
    """Starts an attempt, unless it is not ours to trace. `peer` is one that is known to trace it."""
    if not is_instrumentation_enabled():
        return None
    peer = other_instrumentors.find(known_peers, api.operation, get_current()) or peer
    if peer is not None:
        notice(
            f"{peer.name} traces these model calls, so they get no second span. For a span per attempt, "
            "turn it off (see OTEL_PYTHON_DISABLED_INSTRUMENTATIONS)."
        )
        if peer.records_metrics:
            return None
    reader = api(content.enabled())
    reader.provider = provider
    attributes = reader.request_attributes(request)
    attributes[c.SERVER_ADDRESS] = url.host
    attributes[c.SERVER_PORT] = url.port or DEFAULT_PORTS.get(url.scheme)
    attempt = (Attempt if peer is None else _MetricsOnly)(
        request.get("model"),
        provider=provider,
        operation=api.operation,
        attempt=number,
        attributes=attributes,
    )
    attempt.reader, attempt.streams = reader, c.REQUEST_STREAM in attributes
    attempt.start()
    if reader.keeps_content:
        with _READING_CONTENT:
            attempt.set_request(*reader.prompt(request))
    return Sending(attempt)
