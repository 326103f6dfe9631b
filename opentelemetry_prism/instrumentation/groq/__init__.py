"""The `groq` client: chat completions and embeddings."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class GroqInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["groq"]
    hooks = MappingProxyType({"groq": f"{__name__}.hooks"})
