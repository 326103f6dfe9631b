"""One attempt at a model call: the only kind of span that has tokens.

Layered calls count once, with no work for integrations. A call that starts while another is current (a
wrapped client inside `prism.model_call`, or inside a framework's model span) is an attempt of that outer
call and shares its turn. The outer span gets `prism.call.wrapper` and records no duration. It keeps its
usage only if no attempt has reported any by the time it ends; attempts that end after that drop theirs.
Embeddings and generation are never attempts of each other.
"""

import time
from collections.abc import Sequence
from typing import Any, overload

from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, SpanKind, format_span_id, get_current_span

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import (
    content,
    contexts,
    measurements,
    metrics,
    nested_calls,
    retries,
    spending,
    values,
)
from opentelemetry_prism.tracing.decorators import F
from opentelemetry_prism.tracing.scopes import Attributes, Disabled, Scope, span_name

_COUNTED_ONCE = (*c.USAGE, *c.USAGE_DETAILS, c.OTHER_CHARGES, nested_calls.BILLED)


class ModelCall(Scope):
    """`attributes` are set at the start, where samplers see them: pass the server's address there."""

    _kind = SpanKind.CLIENT

    model: str | None = None
    provider: str | None = None
    operation = c.CHAT
    turn: int | None = None
    # The calls that this one is an attempt of, innermost first.
    wrappers: tuple["ModelCall", ...] = ()
    # The failed attempt before this one.
    follows: retries.Failure | None = None
    _is_wrapper = False
    _counted_here = False
    _counted_below = False
    _priced_here = False
    _priced_below = False

    def __init__(
        self,
        model: str | None = None,
        *,
        provider: str | None = None,
        operation: str = c.CHAT,
        attempt: int | None = None,
        turn: int | None = None,
        attributes: Attributes | None = None,
    ) -> None:
        super().__init__(attributes)
        self._arguments = (model, provider, operation, attempt, turn)

    @guarded("Recording usage")
    def set_usage(
        self,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
    ) -> None:
        """Input includes cache reads and writes, and output includes reasoning. A later count replaces."""
        if self._steps:
            self._keep_usage(
                input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens
            )

    @guarded("Recording a cost")
    def set_cost(self, amount: float | None, currency: str = "USD") -> None:
        """What the provider says that this call cost. Like usage, it counts once in layered calls."""
        self.set_attributes(spending.cost(amount, currency))

    @guarded("Recording a response")
    def set_response(
        self, model: str | None = None, id: str | None = None, finish_reasons: Sequence[str] | None = None
    ) -> None:
        if self._steps:
            self._keep_response(model, id, finish_reasons)

    def first_chunk(self) -> None:
        """Output has begun to arrive. Later calls change nothing."""
        if self.is_open and c.TIME_TO_FIRST_CHUNK not in self._buffered:
            self._buffered[c.TIME_TO_FIRST_CHUNK] = max(time.time_ns() - self._started_at, 0) / 1e9

    def set_request(
        self, messages: object = None, system: object = None, tools: object = None, stop: object = None
    ) -> None:
        """Content, in the conventions' form: `[{"role": ..., "parts": [{"type": "text", ...}]}]`."""
        self._publish(content.Kind.SYSTEM, system)
        self._publish(content.Kind.TOOLS, tools)
        self._publish(content.Kind.STOP, stop)
        self._publish(content.Kind.MESSAGES, messages)

    def set_reply(self, messages: object) -> None:
        self._publish(content.Kind.REPLY, messages)

    def _keep_usage(self, *counts: object) -> None:
        for key, value in zip(c.USAGE, counts, strict=True):
            if value is not None and (tokens := values.count(value)) is not None:
                self._buffered[key] = tokens

    def _keep_response(self, model: object, id: object, finish_reasons: object) -> None:
        reasons = finish_reasons if isinstance(finish_reasons, (list, tuple)) else (finish_reasons,)
        if answered_by := values.text(model):
            self._buffered[c.RESPONSE_MODEL] = answered_by
        if response_id := values.text(id):
            self._buffered[c.RESPONSE_ID] = response_id
        if known := tuple(filter(None, map(values.text, reasons))):
            self._buffered[c.FINISH_REASONS] = known

    def _for_call(self, function_name: str | None) -> "ModelCall":
        model, provider, operation, attempt, turn = self._arguments
        return ModelCall(
            model, provider=provider, operation=operation, attempt=attempt, turn=turn, attributes=self._given
        )

    def _start(self, context: Context | None, start_time: int | None) -> None:
        if (tried := retries.current()) is not None and tried.failure is not None:
            context = self._as_retry(context if isinstance(context, Context) else contexts.current())
        super()._start(context, start_time)

    def _as_retry(self, context: Context) -> Context:
        """With no parent, a retry goes under its first attempt: the API has no other way into that trace."""
        model, provider, operation, attempt, turn = self._arguments
        parent = get_current_span(context).get_span_context()
        place = (parent.span_id, operation == c.EMBEDDINGS)
        failure = self.follows = retries.follow(place, values.text(model), values.count(attempt))
        if failure is None:
            return context
        if failure.model == values.text(model):
            self._arguments = (model, provider, operation, failure.attempt + 1, turn)
        if parent.is_valid or not failure.first.is_valid:
            return context
        return Context({**context, contexts.SPAN: NonRecordingSpan(failure.first)})

    def _note_failure(self) -> None:
        if self.follows is not None:
            first, place = self.follows.first, self.follows.place
        else:
            above = Context(self._inherited) if self._inherited is not None else contexts.current()
            first = self.span.get_span_context()
            place = (get_current_span(above).get_span_context().span_id, self.operation == c.EMBEDDINGS)
        retries.note(retries.Failure(first, place, self.model, values.count(self._arguments[3]) or 1))

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        model, provider, operation, attempt, turn = self._arguments
        self.model, self.provider = values.text(model), values.text(provider)
        self.operation = values.text(operation) or c.CHAT
        attempt = values.count(attempt) or None
        if turn is not None:
            turn = values.count(turn)
        embeds = self.operation == c.EMBEDDINGS
        if isinstance(parent, ModelCall) and parent.is_open and embeds == (parent.operation == c.EMBEDDINGS):
            parent._is_wrapper = True
            self.wrappers, self.turn = (parent, *parent.wrappers), parent.turn
        elif self.run is not None and not embeds:
            self.turn = self.run.take_turn(retry=attempt is not None and attempt > 1, given=turn)
        elif not embeds:
            self.turn = turn
        first = self.follows.first if self.follows and self.run is None and not self.wrappers else None
        return span_name(self.operation, self.model), {
            c.OPERATION: self.operation,
            c.PROVIDER: self.provider,
            c.REQUEST_MODEL: self.model,
            c.ATTEMPT: attempt,
            c.TURN: self.turn,
            c.FIRST_ATTEMPT: format_span_id(first.span_id) if first and first.is_valid else None,
        }

    def _conclude(self, ended_at: int) -> None:
        known = self._buffered
        if self.error_type is not None:
            self._note_failure()
        if self._is_wrapper:
            known[c.CALL_WRAPPER] = True
        if c.COST_AMOUNT in known:
            self._keep_cost_once()
        if self._counted_below or (self.wrappers and any(outer._counted_here for outer in self.wrappers)):
            for key in _COUNTED_ONCE:
                known.pop(key, None)
        elif not known.keys().isdisjoint(c.USAGE):
            self._counted_here = True
            for outer in self.wrappers:
                outer._counted_below = True
            total, cached = known.get(c.INPUT_TOKENS), known.get(c.CACHE_READ_TOKENS)
            if total and cached is not None and cached <= total:
                known[c.CACHE_HIT_RATE] = cached / total
        if nested_calls.BILLED in known:
            nested_calls.record(self, known.pop(nested_calls.BILLED), ended_at)

    def _keep_cost_once(self) -> None:
        if self._priced_below or any(outer._priced_here for outer in self.wrappers):
            del self._buffered[c.COST_AMOUNT]
            self._buffered.pop(c.COST_CURRENCY, None)
        else:
            self._priced_here = True
            for outer in self.wrappers:
                outer._priced_below = True

    def _measure(self, recorder: metrics.Recorder, seconds: float, source: metrics.Source) -> None:
        # Worked out later, with many others, which costs less than here with cold caches.
        call, given = (self.operation, self.provider, self.model), self._given
        known = {**given, **self._buffered} if isinstance(given, dict) else self._buffered
        counted, duration = self._buffered, None if self._is_wrapper else seconds
        measurements.add(measure, recorder, call, known, counted, duration, self.error_type, source)


def measure(
    recorder: metrics.Recorder,
    call: metrics.LabelValues,
    known: Attributes,
    counted: Attributes,
    seconds: float | None,
    error_type: str | None,
    source: metrics.Source,
) -> None:
    """For `measurements`. `call` is the operation, provider and model, and a wrapper has no `seconds`."""
    call += (
        values.text(known.get(c.RESPONSE_MODEL)),
        values.text(known.get(c.SERVER_ADDRESS)),
        values.count(known.get(c.SERVER_PORT)),
    )
    if seconds is not None:
        recorder.record_now(metrics.OPERATION_DURATION, seconds, (*call, error_type), source)
        wait = counted.get(c.TIME_TO_FIRST_CHUNK)
        if wait is not None and (wait := values.number(wait)) is not None:
            recorder.record_now(metrics.FIRST_CHUNK_DURATION, wait, call, source)
    for key, token_type in ((c.INPUT_TOKENS, "input"), (c.OUTPUT_TOKENS, "output")):
        if (tokens := values.count(counted.get(key))) is not None:
            recorder.record_now(metrics.TOKEN_USAGE, tokens, (*call, token_type), source)


class _DisabledModelCall(Disabled, ModelCall):
    pass


_DISABLED = _DisabledModelCall()


@overload
def model_call(
    model: str | None = None,
    provider: str | None = None,
    attempt: int | None = None,
    operation: str = c.CHAT,
    attributes: Attributes | None = None,
) -> ModelCall: ...
@overload
def model_call(model: F) -> F: ...
def model_call(
    model: Any = None,
    provider: str | None = None,
    attempt: int | None = None,
    operation: str = c.CHAT,
    attributes: Attributes | None = None,
) -> Any:
    """Traces a call to a model whose client is not instrumented. An `attempt` above 1 is a retry."""
    if isinstance(model, classmethod) or callable(model):
        return model_call(None, provider, attempt, operation, attributes)(model)
    if settings.current().disabled:
        return _DISABLED
    return ModelCall(model, provider=provider, operation=operation, attempt=attempt, attributes=attributes)
