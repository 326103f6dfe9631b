"""The `anthropic` client: messages and the tool runner."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class AnthropicInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["anthropic"]
    hooks = MappingProxyType(
        {"anthropic": f"{__name__}.hooks", "anthropic.lib.tools._beta_runner": f"{__name__}.tool_runner"}
    )
