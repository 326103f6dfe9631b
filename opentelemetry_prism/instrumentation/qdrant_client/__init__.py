"""The `qdrant-client` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class QdrantInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["qdrant-client"]
    hooks = MappingProxyType({"qdrant_client": f"{__name__}.hooks"})
