"""The `ollama` client: chat, generate and embeddings."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class OllamaInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["ollama"]
    hooks = MappingProxyType({"ollama": f"{__name__}.hooks"})
