"""Listens to LlamaIndex's dispatcher. It calls handlers in the caller's context, so a span can be current."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.span_handlers import BaseSpanHandler

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.patches import Step

_UUID_LENGTH = len("-00000000-0000-0000-0000-000000000000")


@dataclass(frozen=True, slots=True)
class Entry:
    """A call that the dispatcher announces. `parent` is what was opened for the call directly above."""

    method: str
    instance: Any
    arguments: Mapping[str, Any]
    tags: Mapping[str, Any]
    parent: Step | None


Opener = Callable[[Entry], Step | None]


class _Open(NamedTuple):
    step: Step
    observe: Callable[[Any], object]


# Not the handler's `open_spans`: its lock could be held at a fork, or when a dropped coroutine is collected.
_open: dict[str | None, _Open] = {}


@guarded("Tracing a LlamaIndex call")
def _enter(
    opener: Opener, id_: str, bound_args: Any, instance: object, parent_id: str | None, tags: Any
) -> None:
    parent = _open.get(parent_id)
    method = id_[:-_UUID_LENGTH].rpartition(".")[2]
    step = opener(Entry(method, instance, bound_args.arguments, tags or {}, parent.step if parent else None))
    if step is not None:
        _open[id_] = _Open(step, step.__enter__())


@guarded("Ending a LlamaIndex call")
def _leave(id_: str | None, result: object, error: BaseException | None) -> None:
    if (call := _open.pop(id_, None)) is not None:
        if error is None:
            call.observe(result)
        call.step.__exit__(None if error is None else type(error), error, None)


class _Stopped(BaseException):
    """Stands for the cancellation of a step or workflow, which the library reports as a return."""


class _Spans(BaseSpanHandler):  # type: ignore[misc]
    opener: Any = None

    def new_span(
        self,
        id_: str,
        bound_args: Any,
        instance: object = None,
        parent_span_id: str | None = None,
        tags: object = None,
        **_: object,
    ) -> None:
        if self.opener is not None:
            _enter(self.opener, id_, bound_args, instance, parent_span_id, tags)

    def prepare_to_exit_span(self, id_: str, result: object = None, **_: object) -> None:
        _leave(id_, result, None)

    def prepare_to_drop_span(self, id_: str, err: BaseException | None = None, **_: object) -> None:
        _leave(id_, None, err or _Stopped())


class _Cancellations(BaseEventHandler):  # type: ignore[misc]
    def handle(self, event: Any, **_: object) -> None:
        if type(event).__name__ == "SpanCancelledEvent":
            _leave(event.span_id, None, _Stopped())


@dataclass(frozen=True, slots=True)
class Listener:
    """Goes among a feature's patches. `opener` is asked about every call that the dispatcher announces."""

    opener: Opener

    def apply(self) -> Callable[[], None]:
        root, spans, events = get_dispatcher(), _Spans(), _Cancellations()
        spans.opener = self.opener
        root.add_span_handler(spans)
        root.add_event_handler(events)

        def undo() -> None:
            spans.opener = None
            # Calls in progress have made a span current, and must still be told of their end.
            if not _open:
                root.span_handlers = [other for other in root.span_handlers if not isinstance(other, _Spans)]
            root.event_handlers = [other for other in root.event_handlers if other is not events]

        return undo
