"""The entry points that the standard variables name."""

from importlib.metadata import entry_points
from typing import Any

from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Sampler

from opentelemetry_prism import settings
from opentelemetry_prism.export.endpoint import OTLP_EXPORTERS, Signal, exporter_names
from opentelemetry_prism.guard import Guard, notice
from opentelemetry_prism.sdk.ids import PrivateIdGenerator

# The SDK reads these from the environment itself.
_BUILT_IN_SAMPLERS = {
    f"{parent}{root}"
    for parent in ("", "parentbased_")
    for root in ("always_on", "always_off", "traceidratio")
}


def other_exporters(signal: Signal) -> list[Any]:
    """Those named in OTEL_*_EXPORTER, but for our own OTLP export."""
    names = [name for name in exporter_names(signal) if name.lower() not in (*OTLP_EXPORTERS, "none")]
    variable, group = f"OTEL_{signal.upper()}_EXPORTER", f"opentelemetry_{signal}_exporter"
    return [made for name in dict.fromkeys(names) if (made := _make(variable, group, name)) is not None]


def sampler() -> Sampler | None:
    name = settings.text("OTEL_TRACES_SAMPLER")
    if name is None or name.lower() in _BUILT_IN_SAMPLERS:
        return None
    argument = settings.text("OTEL_TRACES_SAMPLER_ARG")
    made: Sampler | None = _make("OTEL_TRACES_SAMPLER", "opentelemetry_traces_sampler", name, argument)
    return made


def id_generator() -> IdGenerator:
    name = settings.text("OTEL_PYTHON_ID_GENERATOR")
    chosen = name and _make("OTEL_PYTHON_ID_GENERATOR", "opentelemetry_id_generator", name)
    return chosen or PrivateIdGenerator()


def instrument_libraries(*, but: str | None = None) -> list[Any]:
    """Our own integrations, as `opentelemetry-instrument` would load them. Returns those that were off."""
    disabled = {*settings.items("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"), but}
    switched_on = []
    for entry_point in entry_points(group="opentelemetry_instrumentor"):
        if entry_point.name.startswith("prism_") and disabled.isdisjoint((entry_point.name, "*")):
            with Guard(f"Loading {entry_point.name}"):
                instrumentor = entry_point.load()()
                if not instrumentor.is_instrumented_by_opentelemetry:
                    instrumentor.instrument()
                    switched_on.append(instrumentor)
    return switched_on


def _make(variable: str, group: str, name: str, *arguments: object) -> Any:
    for entry_point in entry_points(group=group):
        if entry_point.name.lower() == name.lower():
            with Guard(f"Loading {name!r} for {variable}"):
                return entry_point.load()(*arguments)
            return None
    notice(f"{variable} names {name!r}, which no installed package provides. It is left out.")
    return None
