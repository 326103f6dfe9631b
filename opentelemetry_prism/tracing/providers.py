"""Where spans and metrics go: the global providers, looked up at each use since an app may set them late."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import metrics, trace

from opentelemetry_prism.conventions import SCOPE_NAME
from opentelemetry_prism.tracing import endings
from opentelemetry_prism.version import __version__

_swapped: tuple[trace.TracerProvider, metrics.MeterProvider] | None = None
_tracer: tuple[trace.TracerProvider | None, trace.Tracer] = (None, trace.NoOpTracer())
# The distro puts a function here that makes the tracer of its own provider quicker.
adapt: Callable[[trace.Tracer], Any] = lambda tracer: tracer  # noqa: E731


def tracer() -> trace.Tracer:
    global _tracer
    provider = _swapped[0] if _swapped else trace.get_tracer_provider()
    known = _tracer
    if known[0] is not provider:
        if endings.interrupts("opentelemetry.sdk.trace", "get_tracer"):  # Which holds a lock.
            return trace.NoOpTracer()
        known = _tracer = (provider, adapt(provider.get_tracer(SCOPE_NAME, __version__)))
    return known[1]


def meter_provider() -> metrics.MeterProvider:
    return _swapped[1] if _swapped else metrics.get_meter_provider()


@contextmanager
def swapped(tracer_provider: trace.TracerProvider, meter_provider: metrics.MeterProvider) -> Iterator[None]:
    """Use these providers, in every thread, for the length of the block."""
    global _swapped
    before, _swapped = _swapped, (tracer_provider, meter_provider)
    try:
        yield
    finally:
        _swapped = before
