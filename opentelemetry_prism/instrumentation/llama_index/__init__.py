"""The `llama-index-core` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class LlamaIndexInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["llama-index-core"]
    hooks = MappingProxyType({"llama_index.core": f"{__name__}.hooks"})
