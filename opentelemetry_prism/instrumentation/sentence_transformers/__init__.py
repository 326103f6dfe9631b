"""The `sentence-transformers` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class SentenceTransformersInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["sentence-transformers"]
    hooks = MappingProxyType({"sentence_transformers": f"{__name__}.hooks"})
