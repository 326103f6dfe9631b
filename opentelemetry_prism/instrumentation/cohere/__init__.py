"""The `cohere` clients: chat, embeddings and reranking, in both versions of the API."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class CohereInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["cohere"]
    hooks = MappingProxyType({"cohere.client": f"{__name__}.hooks"})
