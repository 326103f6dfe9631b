"""The `cohere` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class CohereInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["cohere"]
    hooks = MappingProxyType({"cohere": f"{__name__}.hooks"})
