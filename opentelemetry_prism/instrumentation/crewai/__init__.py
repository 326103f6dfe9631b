"""The `crewai` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class CrewAIInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["crewai"]
    hooks = MappingProxyType({"crewai": f"{__name__}.hooks"})
