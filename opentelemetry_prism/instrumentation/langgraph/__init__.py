"""`prism_langgraph`: graphs, their nodes, and the prebuilt agents, which are graphs too."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class LangGraphInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["langgraph"]
    hooks = MappingProxyType(
        {"langgraph.pregel": f"{__name__}.hooks", "langgraph.prebuilt.tool_node": f"{__name__}.tool_nodes"}
    )
