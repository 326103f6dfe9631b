"""Keeps CrewAI's usage telemetry and the app's traces apart.

CrewAI has a tracer provider of its own. Older releases make it the global one and then use whichever is
global, so either their spans would reach the app's backend, or the app's spans CrewAI.
"""

from collections.abc import Callable
from typing import Any

from opentelemetry import trace

from opentelemetry_prism.guard import guarded, notice
from opentelemetry_prism.instrumentation.features import Feature, Undo, resolve
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.tracing import contexts

_MODULE = "crewai.telemetry.telemetry"


class _OwnTracer:
    def __init__(self, tracer: trace.Tracer) -> None:
        self._tracer = tracer

    def start_span(self, name: str) -> trace.Span:
        return self._tracer.start_span(name, contexts.EMPTY)


class _OwnProvider:
    """Stands for `opentelemetry.trace` in CrewAI's module."""

    def __init__(self, telemetry: Any) -> None:
        self._telemetry = telemetry

    def __getattr__(self, name: str) -> Any:
        return getattr(trace, name)

    def set_tracer_provider(self, provider: object) -> None:
        """The global provider is the app's to set."""

    def get_tracer(self, name: str) -> _OwnTracer:
        provider = getattr(self._telemetry._instance, "provider", None) or trace.NoOpTracerProvider()
        return _OwnTracer(provider.get_tracer(name))


class _Separation:
    def apply(self) -> Undo:
        module: Any = resolve(_MODULE)
        if module.trace is not trace:
            raise AttributeError("trace")
        _leave_global_provider(module.Telemetry._instance)
        module.trace = _OwnProvider(module.Telemetry)
        return lambda: setattr(module, "trace", trace)


@guarded("Separating CrewAI's telemetry")
def _leave_global_provider(telemetry: Any) -> None:
    """The global provider cannot be replaced, so CrewAI's exporter moves to a new one."""
    if getattr(telemetry, "provider", None) is not trace.get_tracer_provider():
        return
    shared = telemetry.provider
    # The SDK has no public way to remove a processor. CrewAI added its own as it built the provider.
    processors = shared._active_span_processor
    theirs, *others = processors._span_processors
    telemetry.provider = type(shared)(resource=shared.resource)
    telemetry.provider.add_span_processor(theirs)
    processors._span_processors = tuple(others)
    notice(
        "CrewAI was imported before tracing was set up, and made its own tracer provider the global one, so "
        "spans carry its service name. Call prism.configure() first, or use opentelemetry-instrument."
    )


def _outside_any_trace(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Under one of our spans, CrewAI's would carry its ids and follow its sampling."""
    with contexts.Block(contexts.EMPTY):
        return wrapped(*args, **kwargs)


FEATURES = (
    Feature(None, [_Separation()]),
    Feature(None, [Patch(_MODULE, "Telemetry._safe_telemetry_operation", _outside_any_trace)]),
)
