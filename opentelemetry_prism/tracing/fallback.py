"""A framework's model call, which gets a span only if no traced client beneath it makes one."""

import time
from typing import Any

from opentelemetry.context import Context

from opentelemetry_prism import conventions as c
from opentelemetry_prism.backports import Self
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.privacy import failed_errors
from opentelemetry_prism.tracing import content, contexts, values
from opentelemetry_prism.tracing.model_calls import ModelCall
from opentelemetry_prism.tracing.scopes import Scope

_OPENING = Guard("Starting a span")
_NOTING = Guard("Ending a span")


class FallbackCall(ModelCall):
    """Use it as a ModelCall: `with`, or `start`, `activate` and `end`, setting usage and the rest as usual.

    It opens no span at first. A model call that starts while it is active stands in its place, directly
    under the same parent, and `covered` turns true: test that to skip reading the reply. Otherwise `end`
    makes the span, dated from `start`. For a stream, keep it active while the request is sent, which may
    be at the first item. Call `open_now` when no traced client can be beneath: the call then shows as
    running, and HTTP spans are its children.
    """

    covered = False
    _place: Context | None = None
    _held: list[tuple[content.Kind, Any]]

    def open_now(self) -> Self:
        place, self._place = self._place, None
        if place is not None and not self.covered:
            with _OPENING:
                steps, self._steps = self._steps, {}
                try:
                    super()._start(place, self._started_at)
                finally:
                    self._steps = steps
                for kind, value in self._held:
                    self._publish(kind, value)
        return self

    def end(self, error: BaseException | str | None = None, end_time: int | None = None) -> None:
        if self.is_open and not self.covered:
            self.open_now()
        if self._inherited is not None:
            super().end(error, end_time)
        else:
            self.is_open, self._place, self._held = False, None, []
            self._steps.clear()
            if self.run is not None:
                self.run.release(self)
            if isinstance(error, Exception):  # A framework words the client's error anew.
                with _NOTING:
                    failed_errors.add(error)

    @property
    def context(self) -> Context | None:
        if self._inherited is not None or self._place is None:
            return super().context
        return {**self._place, contexts.FALLBACK: self}  # type: ignore[return-value]

    def yield_to(self, scope: Scope) -> None:
        embeds = self._arguments[2] == c.EMBEDDINGS
        if isinstance(scope, ModelCall) and embeds == (scope._arguments[2] == c.EMBEDDINGS):
            self.covered = self._inherited is None

    def _start(self, context: Context | None, start_time: int | None) -> None:
        place = dict(context if isinstance(context, Context) else contexts.current())
        place.pop(contexts.BLOCK, None)
        if contexts.FALLBACK in place:
            contexts.cover_fallback(place, self)
        parent: Any = place.get(contexts.SCOPE)
        self.run = parent._run_of_children() if parent else None
        self._place, self._started_at = Context(place), values.count(start_time) or time.time_ns()
        self._held = []
        self.is_open = self._steps["end"] = True
        if self.run is not None:
            self.run.adopt(self)

    def _publish(self, kind: content.Kind, value: object) -> None:
        if self._inherited is not None:
            super()._publish(kind, value)
        elif self.is_open and not self.covered and content.enabled():
            # Frameworks go on appending to their lists of messages.
            self._held.append((kind, list(value) if type(value) is list else value))
