"""The MCP server of agents_team.py."""

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:  # mcp 1.x
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("orders", log_level="WARNING")


@server.tool()
def look_up_order(query: str) -> str:
    """Says where an order is."""
    return f"Order {query} left the warehouse yesterday."


if __name__ == "__main__":
    server.run()
