"""The `mcp` library, as a client and as a server."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class MCPInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["mcp"]
    known_by = MappingProxyType({"mcp": "ClientSession"})
    hooks = MappingProxyType(
        {
            "mcp": f"{__name__}.hooks",
            "fastmcp.client.telemetry": f"{__name__}.fastmcp_hooks",
            "fastmcp.server.telemetry": f"{__name__}.fastmcp_server_hooks",
        }
    )
