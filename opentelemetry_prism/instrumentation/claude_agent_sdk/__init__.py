"""The `claude-agent-sdk` library."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class ClaudeAgentSDKInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["claude-agent-sdk"]
    hooks = MappingProxyType({"claude_agent_sdk": f"{__name__}.hooks"})
