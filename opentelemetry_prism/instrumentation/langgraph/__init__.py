"""`prism_langgraph`: graphs, their nodes, and the agents that `create_agent` builds from them."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class LangGraphInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["langgraph"]
    hooks = MappingProxyType({"langgraph.pregel.main": f"{__name__}.hooks"})
