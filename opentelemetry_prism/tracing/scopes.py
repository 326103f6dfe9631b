"""The life of a span, for every kind: start, context, one ending, errors, cancellation and metrics.

A kind of span subclasses `Scope`. Its constructor only stores its arguments; `_describe`, `_conclude` and
`_measure` run under the guard.
"""

import time
from collections.abc import Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, ClassVar

from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, StatusCode

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.backports import Self
from opentelemetry_prism.guard import guarded, report
from opentelemetry_prism.privacy import failed_errors, failed_traces
from opentelemetry_prism.tracing import content, contexts, endings, metrics, outcomes, providers, values
from opentelemetry_prism.tracing.decorators import F, decorate

if TYPE_CHECKING:
    from opentelemetry_prism.tracing.agents import Run

Attributes = Mapping[str, Any]


class Scope:
    """One span. Use it once: as a `with` block, or through `start`, `activate` and `end`."""

    _kind: ClassVar[SpanKind] = SpanKind.INTERNAL

    span: Span = INVALID_SPAN
    is_open = False
    status: str | None = None
    error_type: str | None = None
    # The nearest run above this scope.
    run: "Run | None" = None
    _inherited: Mapping[str, object] | None = None
    _stamp: contexts.Stamp
    _started_at = 0
    _block: contexts.Block | None = None

    def __init__(self, attributes: Attributes | None = None) -> None:
        self._given = attributes
        self._buffered: dict[str, Any] = {}
        # Removing a key is atomic: one caller wins each step, with no lock to hang a finaliser or a fork.
        self._steps = {"start": True}

    def start(self, parent: "Context | Scope | None" = None, start_time: int | None = None) -> Self:
        """Starts the span without making it current. Times are Unix nanoseconds."""
        if self._steps.pop("start", False) and not settings.current().disabled:
            try:
                self._start(parent.context if isinstance(parent, Scope) else parent, start_time)
            except Exception as failure:  # noqa: BLE001 - the guard, written out here and in `end` for speed
                report("Starting a span", failure)
            except BaseException as interrupt:
                self._end_unstarted(interrupt)
                raise
        return self

    def activate(self) -> contexts.Block:
        """A `with` block in which this scope is current. Leaving it ends nothing."""
        return contexts.Block(self.context)

    def end(self, error: BaseException | str | None = None, end_time: int | None = None) -> None:
        """`error` is an exception or an error type. Only the first call counts."""
        try:
            del self._steps["end"]  # Unlike a call, this leaves an interrupt no gap before the next `try`.
        except KeyError:
            return
        self.is_open = False
        try:
            given = None if end_time is None else values.count(end_time)
            ended_at = max(given or time.time_ns(), self._started_at)
            try:
                self._settle(error, ended_at)
            finally:
                # A finaliser cancels, or gives the time when its stream was last heard of.
                endings.end(self.span, ended_at, abrupt=given is not None or self.status != c.SUCCEEDED)
        except Exception as failure:  # noqa: BLE001
            report("Ending a span", failure)
        except BaseException:
            endings.finish_interrupted(self.span)
            raise
        try:
            if recorder := metrics.recorder():
                seconds = (ended_at - self._started_at) / 1e9
                self._measure(recorder, seconds, metrics.exemplar(self.span, ended_at))
        except Exception as failure:  # noqa: BLE001
            report("Recording a metric", failure)

    def cancel(self, end_time: int | None = None) -> None:
        """Ends the scope as deliberately stopped, which is no error."""
        self._decide(c.CANCELLED)
        self.end(None, end_time)

    @guarded("Setting attributes")
    def set_attributes(self, attributes: Attributes) -> None:
        """They reach the span when it ends. None means unknown, and is skipped."""
        if self._steps and isinstance(attributes, (dict, Mapping)):
            for key, value in attributes.items():
                if value is not None:
                    self._buffered[key] = value

    @property
    def context(self) -> Context | None:
        """The context of this scope's children, or None if it never started."""
        if self._inherited is None:
            return None
        # Built on demand: a stored one would be a reference cycle, and leave each span to the collector.
        return Context(
            {**self._inherited, contexts.SCOPE: self, contexts.STAMP: self._stamp, contexts.SPAN: self.span}
        )

    @property
    def recorded(self) -> dict[str, Any]:
        """The attributes that were given, inherited or set. They are here even if the span is not sampled."""
        return {**(self._given if isinstance(self._given, Mapping) else {}), **self._stamp, **self._buffered}

    def __enter__(self) -> Self:
        try:
            self.start()
            if self.is_open and self._block is None:
                self._block = self.activate()
                self._block.__enter__()
        except BaseException as interrupt:  # Python calls no `__exit__` after a failed `__enter__`.
            self.__exit__(type(interrupt), interrupt, None)
            raise
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        block, self._block = self._block, None
        try:
            if block is not None:
                block.__exit__(kind, error, trace)
            self.end(error)
        except BaseException:
            self.end(error)
            raise

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, trace)

    def __call__(self, function: F) -> F:
        return decorate(function, self._for_call)

    def _for_call(self, function_name: str | None) -> "Scope":
        """A new scope with this one's arguments, for one call of a decorated function."""
        raise NotImplementedError

    def _take_arguments(self, arguments: dict[str, object]) -> None:
        """Those of a decorated function, by name. Called only while content has a consumer."""

    def _take_result(self, result: object) -> None:
        """What a decorated function returned."""

    def _describe(self, parent: "Scope | None") -> tuple[str, dict[str, Any]]:
        """The span's name, and the attributes that samplers and start records see."""
        raise NotImplementedError

    def _conclude(self, ended_at: int) -> None:
        """Adds the last attributes to `_buffered`. The status is final."""

    def _measure(self, recorder: metrics.Recorder, seconds: float, source: metrics.Source) -> None:
        """Records the metrics of an ended scope."""

    def _run_of_children(self) -> "Run | None":
        return self.run

    def _decide(self, status: str) -> bool:
        """Fixes the status ahead of the ending. The first decision stands."""
        if self.is_open and self.status is None:
            self.status = status
            return True
        return False

    def _add_event(self, name: str, attributes: Attributes, at: int | None = None) -> None:
        known = {key: value for key, value in attributes.items() if value is not None}
        self.span.add_event(name, known, values.count(at) or None)

    def _publish(self, kind: content.Kind, value: object) -> None:
        if self.is_open and value is not None:
            content.publish(self, kind, value)

    def _start(self, context: Context | None, start_time: int | None) -> None:
        if not isinstance(context, Context):
            context = contexts.current()
        inherited: dict[str, Any] = {**context}
        parent = inherited.pop(contexts.SCOPE, None)
        inherited.pop(contexts.BLOCK, None)
        inherited.pop(contexts.LOAN, None)
        if contexts.FALLBACK in inherited:
            contexts.cover_fallback(inherited, self)
        self.run = parent._run_of_children() if parent else None
        self._stamp = inherited.get(contexts.STAMP, contexts.NO_STAMP)
        name, own = self._describe(parent)
        given = self._given
        attributes = {}
        if given is not None and isinstance(given, (dict, Mapping)):
            for key, value in given.items():
                if value is not None:
                    attributes[key] = value
        attributes.update(self._stamp)
        for key, value in own.items():
            if value is not None:
                attributes[key] = value
        self._started_at = (start_time is not None and values.count(start_time)) or time.time_ns()
        self.span = providers.tracer().start_span(
            name, context, self._kind, attributes, start_time=self._started_at
        )
        self._inherited = inherited
        self.is_open = self._steps["end"] = True
        endings.remove_locks(self.span)
        if self.run is not None:
            self.run.adopt(self)
        if content.enabled():
            content.publish(self, content.Kind.START, parent)

    def _end_unstarted(self, interrupt: BaseException) -> None:
        """The caller never gets this scope, whose start may be in the journal already."""
        if self.span is INVALID_SPAN:
            self.span = endings.span_begun_under(interrupt) or INVALID_SPAN
        if self.span is not INVALID_SPAN:
            self.is_open = self._steps["end"] = True
        self.end(interrupt)

    def _settle(self, error: object, ended_at: int) -> None:
        if self.run is not None:
            self.run.release(self)
        status, error_type = (c.SUCCEEDED, None) if error is None else outcomes.classify(error)
        self.status = self.status or status
        # An exception that carries out a suspension or a refusal is no failure.
        if error_type is not None and self.status in (c.FAILED, c.EXHAUSTED):
            self.error_type = self._buffered[c.ERROR_TYPE] = error_type
            self.span.set_status(StatusCode.ERROR)
            # No processor sees an unsampled span, but its trace's log records are still exported.
            failed_traces.add(self.span.get_span_context().trace_id)
            failed_errors.add(error)
        self._conclude(ended_at)
        if self._buffered:
            self.span.set_attributes(self._buffered)
        if content.enabled():
            if self.error_type is not None:
                content.publish(self, content.Kind.ERROR, error)
            content.publish(self, content.Kind.END, ended_at)


class Disabled(Scope):
    """Mixed into each kind, for the one shared scope that OTEL_SDK_DISABLED hands out."""

    def __init__(self) -> None:
        super().__init__()
        self._steps.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        return None

    def __call__(self, function: F) -> F:
        return function


def current_scope() -> Scope | None:
    scope: Scope | None = contexts.current().get(contexts.SCOPE)  # type: ignore[assignment]
    return scope


def span_name(operation: str, subject: str | None) -> str:
    return f"{operation} {subject}" if subject else operation
