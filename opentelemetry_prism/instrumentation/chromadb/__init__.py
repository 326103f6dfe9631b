"""The `chromadb` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class ChromaInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["chromadb"]
    hooks = MappingProxyType({"chromadb": f"{__name__}.hooks"})
