"""The `mistralai` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class MistralInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["mistralai"]
    hooks = MappingProxyType({"mistralai": f"{__name__}.hooks"})
