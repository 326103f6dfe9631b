"""The `openai` client: chat completions, Responses and embeddings."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class OpenAIInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["openai"]
    hooks = MappingProxyType({"openai": f"{__name__}.hooks"})
