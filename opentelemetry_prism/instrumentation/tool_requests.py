"""A model's request for a tool, from when a framework takes it up until it has an answer for the model.

The framework may answer without running the tool, or put an error in place of what the tool did. Either way
the request has a span whose status is the answer's. A tool that runs several times has a span each time.
"""

import time
from collections.abc import Callable
from types import TracebackType
from typing import Any

from opentelemetry.context import Context, create_key

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import content, contexts, outcomes, values
from opentelemetry_prism.tracing.scopes import Scope
from opentelemetry_prism.tracing.tools import ToolCall

_REQUEST = create_key("prism-tool-request")


class ToolRun(ToolCall):
    """One run of a framework's tool. Within a request, only its failure or pause is final at once."""

    _request: "ToolRequest | None" = None
    _result: object = None
    # How and when it ended, while it waits for the request's answer.
    _held: tuple[str, int] | None = None

    def set_result(self, value: object) -> None:
        self._result = value

    def end(self, error: BaseException | str | None = None, end_time: int | None = None) -> None:
        request = self._request
        if request is not None and end_time is None and self.status is None:
            status = c.SUCCEEDED if error is None else outcomes.classify(error)[0]
            if status in (c.SUCCEEDED, c.CANCELLED):
                self._held = (status, time.time_ns())
                if not request.is_open:
                    self.release()
                return
        self._finish(error, end_time)

    def release(self) -> None:
        """Lets its own ending stand."""
        self._request = None
        if (held := self._held) is not None:
            self._decide(held[0])
            self._finish(None, held[1])

    def overrule(self, error: BaseException | str, result: object) -> None:
        self._result = result
        self._finish(error, None)

    def _finish(self, error: BaseException | str | None, end_time: int | None) -> None:
        result, self._result, self._request = self._result, None, None
        if content.enabled():
            super().set_result(result)
        super().end(error, end_time)

    def _start(self, context: Context | None, start_time: int | None) -> None:
        inherited = dict(context if isinstance(context, Context) else contexts.current())
        request: Any = inherited.get(_REQUEST)
        name, call_id, tool_type = self._arguments
        if request is not None and request.is_open and request.is_for(name, call_id):
            # Tools that this one calls are no part of the request.
            del inherited[_REQUEST]
            inherited.pop(contexts.FALLBACK, None)
            self._arguments = (name, request.call_id, tool_type)
            self._request = request
            request.adopt(self)
        super()._start(Context(inherited), start_time)


class ToolRequest:
    """A step around the framework's handling of one call. A subclass's `read` calls `answer`.

    Set `is_known` false if there is no such tool. Its name is then the model's text: only a word is kept.
    """

    is_open = False
    _run: ToolRun | None = None
    _traced_by_app = False
    _answer: object = None
    _is_error = False

    def __init__(self, name: str, call_id: str | None, arguments: object, *, is_known: bool = True) -> None:
        self.name, self.call_id, self.is_known, self._arguments = name, call_id, is_known, arguments

    def read(self, result: Any) -> None:
        """The framework's handling has returned this."""

    def answer(self, result: object, *, is_error: bool) -> None:
        self._answer, self._is_error = result, is_error

    def is_for(self, name: str | None, call_id: str | None) -> bool:
        return name == self.name if call_id is None else call_id == self.call_id

    def adopt(self, run: ToolRun) -> None:
        earlier, self._run = self._run, run
        if earlier is not None:
            earlier.release()

    def yield_to(self, scope: Scope) -> None:
        """Told of each scope that starts directly inside, such as a `prism.tool` in a middleware."""
        self._traced_by_app |= isinstance(scope, ToolCall)

    def __enter__(self) -> Callable[[Any], object]:
        self._place, self._started_at, self.is_open = contexts.current(), time.time_ns(), True
        self._block = contexts.Block(Context({**self._place, _REQUEST: self, contexts.FALLBACK: self}))
        self._block.__enter__()
        return self._observe

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._block.__exit__(kind, error, trace)
        self.is_open = False
        reported = c.TOOL_ERROR if self.is_known or self._run is not None else c.TOOL_NOT_FOUND
        self._settle(reported if error is None and self._is_error else error)

    @guarded("Reading the answer to a tool call")
    def _observe(self, result: object) -> None:
        self.read(result)

    @guarded("Ending a tool call")
    def _settle(self, error: BaseException | str | None) -> None:
        run, self._run = self._run, None
        if run is None:
            if not self._traced_by_app:
                call = ToolCall(self.name if self.is_known else values.identifier(self.name), self.call_id)
                call.start(self._place, self._started_at)
                call.set_arguments(self._arguments)
                call.set_result(self._answer)
                call.end(error)
        elif error is not None and outcomes.classify(error)[0] == c.FAILED:
            run.overrule(error, self._answer)
        else:
            run.release()
