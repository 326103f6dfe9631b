"""The model calls of DSPy's own client, whose tokens OpenInference does not record."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import SUPPLEMENTS


class DSPyInstrumentor(LibraryInstrumentor):
    library = SUPPLEMENTS["dspy"]
    # Releases without this module call models through LiteLLM.
    hooks = MappingProxyType({"dspy.clients.execution": f"{__name__}.hooks"})
