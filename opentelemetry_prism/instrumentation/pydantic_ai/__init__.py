"""The `pydantic-ai-slim` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class PydanticAIInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["pydantic-ai-slim"]
    hooks = MappingProxyType({"pydantic_ai": f"{__name__}.hooks"})
