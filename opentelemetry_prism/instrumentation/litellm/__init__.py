"""The `litellm` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class LiteLLMInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["litellm"]
    hooks = MappingProxyType(
        {"litellm": f"{__name__}.hooks", "litellm.router_rust.core": f"{__name__}.router_core"}
    )
