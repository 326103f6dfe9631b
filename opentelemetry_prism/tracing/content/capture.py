"""The last requests to models and their responses, in memory."""

import copy
import time
from collections import deque
from contextlib import suppress
from typing import Any, Literal
from weakref import WeakKeyDictionary

from opentelemetry.trace import format_span_id, format_trace_id

from opentelemetry_prism import conventions as c
from opentelemetry_prism.backports import Self
from opentelemetry_prism.privacy.snapshots import snapshot
from opentelemetry_prism.tracing import content
from opentelemetry_prism.tracing.content import Kind, messages
from opentelemetry_prism.tracing.model_calls import ModelCall
from opentelemetry_prism.tracing.scopes import Scope

Event = dict[str, Any]

# What each mode keeps of a message's part, where it does not keep all.
_PART_FIELDS = {"all": ("type",), "secrets": ("type", "id", "name")}


class ProviderCapture:
    """Inside its `with` block, records the model calls of every thread as requests and responses.

    `redact="all"` keeps structure only, `"secrets"` keeps metadata too, and `"none"` also keeps content.
    Secrets are masked in every mode. Headers and request options are never recorded.
    """

    def __init__(self, redact: Literal["all", "secrets", "none"] = "secrets", max_events: int = 100) -> None:
        if redact not in (*_PART_FIELDS, "none"):
            raise ValueError(f"redact is 'all', 'secrets' or 'none', not {redact!r}.")
        self._redact = redact
        self._events: deque[Event] = deque(maxlen=max_events)
        self._open: WeakKeyDictionary[Scope, tuple[Event, Event]] = WeakKeyDictionary()
        self._depth = 0

    def __enter__(self) -> Self:
        self._depth += 1
        content.subscribe(self._consume)
        return self

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
        if not self._depth:
            content.unsubscribe(self._consume)

    def events(self) -> list[Event]:
        """Copies, oldest first. Each has a `kind`, which is `request` or `response`."""
        return [copy.deepcopy(event.copy()) for event in self._events.copy()]

    def clear(self) -> None:
        self._events.clear()

    def _consume(self, scope: Scope, kind: Kind, value: Any) -> None:
        if not isinstance(scope, ModelCall):
            return
        if kind is Kind.START:
            self._begin(scope)
        if scope not in self._open:
            return
        request, response = self._open[scope]
        match kind:
            case Kind.SYSTEM:
                request["system"] = self._parts(messages.parts(value))
            case Kind.TOOLS:
                request["tools"] = self._tools(value)
            case Kind.MESSAGES:
                request["messages"] = self._messages(value, "user")
            case Kind.REPLY:
                response["messages"] = self._messages(value, "assistant")
            case Kind.END:
                del self._open[scope]
                self._events.append(response | self._metadata(_identity(scope) | _outcome(scope)))

    def _begin(self, call: ModelCall) -> None:
        for outer in call.wrappers:  # Its attempts are what the provider got.
            if pair := self._open.pop(outer, None):
                with suppress(ValueError):
                    self._events.remove(pair[0])
        request = {"kind": "request", **self._metadata(_identity(call))}
        self._open[call] = (request, {"kind": "response"})
        self._events.append(request)

    def _metadata(self, fields: Event) -> Event:
        known = {key: value for key, value in fields.items() if value}
        return {} if self._redact == "all" else {"time_ms": time.time_ns() // 10**6, **snapshot(known)}

    def _messages(self, value: object, role: str) -> list[Event]:
        found = messages.normalised(value, role)
        return [{"role": snapshot(each["role"]), "parts": self._parts(each["parts"])} for each in found]

    def _parts(self, parts: list[messages.Part]) -> Any:
        if fields := _PART_FIELDS.get(self._redact):
            parts = [{key: part[key] for key in fields if key in part} for part in parts]
        return snapshot(parts)

    def _tools(self, tools: object) -> Any:
        if self._redact == "none":
            return snapshot(tools)
        return snapshot(
            [{} if self._redact == "all" else {"name": name} for name in messages.tool_names(tools)]
        )


def _identity(call: ModelCall) -> Event:
    ids = call.span.get_span_context()
    return {
        "operation": call.operation,
        "provider": call.provider,
        "model": call.model,
        "turn": call.turn,
        "run_id": call.run and call.run.id,
        "trace_id": ids.trace_id and format_trace_id(ids.trace_id),
        "span_id": ids.span_id and format_span_id(ids.span_id),
    }


def _outcome(call: ModelCall) -> Event:
    known = call.recorded
    usage = {
        "input_tokens": c.INPUT_TOKENS,
        "output_tokens": c.OUTPUT_TOKENS,
        "cache_read_tokens": c.CACHE_READ_TOKENS,
        "cache_write_tokens": c.CACHE_WRITE_TOKENS,
    }
    return {
        "status": call.status,
        "error_type": call.error_type,
        "response_id": known.get(c.RESPONSE_ID),
        "response_model": known.get(c.RESPONSE_MODEL),
        "finish_reasons": known.get(c.FINISH_REASONS),
        "usage": {name: known[key] for name, key in usage.items() if key in known},
    }
