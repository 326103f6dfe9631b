"""The `openai-agents` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class OpenAIAgentsInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["openai-agents"]
    known_by = MappingProxyType({"agents": "RunContextWrapper"})
    hooks = MappingProxyType({"agents": f"{__name__}.hooks"})
