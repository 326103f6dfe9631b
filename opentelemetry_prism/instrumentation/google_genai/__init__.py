"""The `google-genai` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class GoogleGenAIInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["google-genai"]
    hooks = MappingProxyType({"google.genai": f"{__name__}.hooks"})
