"""Haystack's agents and tool calls. OpenInference records its pipelines and components."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import SUPPLEMENTS


class HaystackInstrumentor(LibraryInstrumentor):
    library = SUPPLEMENTS["haystack-ai"]
    hooks = MappingProxyType(
        {"haystack.components.agents.agent": f"{__name__}.agents", "haystack.tools.tool": f"{__name__}.tools"}
    )
