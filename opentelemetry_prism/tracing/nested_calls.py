"""Another model that is billed inside a call's reply, such as an advisor. It gets a span beside the call.

That span is no turn and no attempt. The reply does not time it, so it stands at the call's end.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from opentelemetry.context import Context
from opentelemetry.trace import SpanKind, get_current_span

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import contexts, metrics, values
from opentelemetry_prism.tracing.scopes import Scope, span_name

if TYPE_CHECKING:
    from opentelemetry_prism.tracing.model_calls import ModelCall

# Given to a model call with its other counts, and holds a list of `Billed`. It never reaches the span.
BILLED = "prism.call.billed"
_FROM_THE_CALL = (c.SERVER_ADDRESS, c.SERVER_PORT, c.SERVICE_TIER, c.INFERENCE_REGION)


class Billed(NamedTuple):
    model: str
    # Counts, by attribute.
    usage: Mapping[str, object]


class NestedCall(Scope):
    _kind = SpanKind.CLIENT

    def __init__(self, call: "ModelCall", billed: Billed) -> None:
        super().__init__({key: call.recorded.get(key) for key in _FROM_THE_CALL})
        self.model, self.provider, self.operation = billed.model, call.provider, call.operation
        self.set_attributes(billed.usage)

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        return span_name(self.operation, self.model), {
            c.OPERATION: self.operation,
            c.PROVIDER: self.provider,
            c.REQUEST_MODEL: self.model,
            c.CALL_NESTED: True,
            c.UNTIMED: True,
        }

    def _measure(self, recorder: metrics.Recorder, seconds: float, source: metrics.Source) -> None:
        known = {**(self._given or {}), **self._buffered}
        server = (values.text(known[c.SERVER_ADDRESS]), values.count(known[c.SERVER_PORT]))
        labels = (self.operation, self.provider, self.model, None, *server)
        for key, token_type in ((c.INPUT_TOKENS, "input"), (c.OUTPUT_TOKENS, "output")):
            if (tokens := values.count(known.get(key))) is not None:
                recorder.record(metrics.TOKEN_USAGE, tokens, (*labels, token_type), source)


@guarded("Recording a nested model")
def record(call: "ModelCall", models: Iterable[Billed], at: int) -> None:
    for billed in models:
        nested = NestedCall(call, billed)
        if call._inherited is not None:
            nested.start(_beside(call), at).end(None, at)
        elif recorder := metrics.recorder():  # Another instrumentation has the call's span.
            nested._measure(recorder, 0, None)


def _beside(call: "ModelCall") -> Context:
    """A call that is the root of its trace can have no sibling, and becomes the parent."""
    context = Context({**(call._inherited or {}), contexts.SCOPE: call, contexts.STAMP: call._stamp})
    if get_current_span(context).get_span_context().is_valid:
        return context
    return Context({**context, contexts.SPAN: call.span})
