"""The trajectory of a model call outside any run: one record for all its attempts."""

from collections.abc import Callable
from typing import Any

from opentelemetry.trace import format_span_id

from opentelemetry_prism import conventions as c
from opentelemetry_prism.tracing import retries
from opentelemetry_prism.tracing.content import Kind
from opentelemetry_prism.tracing.content.recording import Recording
from opentelemetry_prism.tracing.model_calls import ModelCall
from opentelemetry_prism.tracing.scopes import Scope
from opentelemetry_prism.trajectories.format import Record


class LoneCall(Recording):
    """A failed attempt's ending is held back until it is known whether another follows."""

    def __init__(self, root: ModelCall, deliver: Callable[[Record], object]) -> None:
        first = root.span.get_span_context()
        labels = {"run_id": format_span_id(first.span_id)} if first.is_valid else {}
        super().__init__(root, lambda record: deliver({**record, **labels}))
        self._ending: list[tuple[Scope, Kind, Any]] = []

    def __call__(self) -> None:
        """Takes the ending that was held back."""
        ending, self._ending = self._ending, []
        for content in ending:
            super().take(*content)

    def take(self, scope: Scope, kind: Kind, value: Any) -> None:
        ends = kind is Kind.ERROR or kind is Kind.END
        if ends and self._is_root(scope) and scope.status == c.FAILED and retries.hold(self):
            self._ending.append((scope, kind, value))
        else:
            super().take(scope, kind, value)

    def _turn_of(self, call: ModelCall) -> int:
        return 1 if call.follows else super()._turn_of(call)


def recording_of(call: ModelCall, deliver: Callable[[Record], object]) -> Recording:
    earlier = retries.held() if call.follows else None
    if not isinstance(earlier, LoneCall) or not earlier._ending:
        return LoneCall(call, deliver)
    earlier._root = id(call)
    earlier()
    return earlier
