"""The `crewai` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class CrewAIInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["crewai"]
    hooks = MappingProxyType(
        {
            # Older releases set the global tracer provider while `crewai` is still being imported.
            "crewai.telemetry.telemetry": f"{__name__}.usage_telemetry",
            "crewai": f"{__name__}.hooks",
        }
    )
