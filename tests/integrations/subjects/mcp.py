import asyncio
from contextlib import suppress

from opentelemetry_prism.instrumentation.mcp import MCPInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.mcp_releases import Error, Server, connect, refuse_calls, seconds

ARGUMENTS = {"query": f"{CANARY} argument"}


def library():
    server = Server("library", log_level="CRITICAL")

    @server.tool(description=f"{CANARY} description")
    async def search(query: str) -> str:
        return f"{CANARY} result for {query}"

    @server.tool()
    async def broken(query: str) -> str:
        raise ValueError(f"{CANARY} error")

    refuse_calls(server, "refuse", -32050, f"{CANARY} refusal")

    @server.resource(f"notes://{CANARY}")
    async def notes() -> str:
        return f"{CANARY} document"

    @server.prompt()
    async def greet(query: str) -> str:
        return f"{CANARY} prompt"

    return server


class SUBJECT(Subject):
    instrumentors = (MCPInstrumentor,)
    tree = """
        initialize
          initialize
        tools/list
          tools/list
        execute_tool search
          tools/call search
        resources/read
          resources/read
        prompts/get greet
          prompts/get greet
    """
    leave = None

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.library = library()

    async def run_async(self):
        async with connect(self.library) as client:
            await client.list_tools()
            found = await client.call_tool("search", ARGUMENTS)
            notes = await client.read_resource(f"notes://{CANARY}")
            prompt = await client.get_prompt("greet", ARGUMENTS)
        return [part.model_dump() for part in (found, notes, prompt)]

    async def fail(self):
        async with connect(self.library) as client:
            (error,) = await asyncio.gather(client.call_tool("refuse", ARGUMENTS), return_exceptions=True)
        raise error

    async def time_out(self):
        @self.library.tool()
        async def wait(query: str) -> str:
            await asyncio.Event().wait()

        async with connect(self.library) as client:
            with suppress(Error):
                await client.call_tool("wait", ARGUMENTS, read_timeout_seconds=seconds(0.05))

    async def reject(self):
        async with connect(self.library) as client:
            await client.call_tool("search", {"query": [CANARY]})

    async def cancel(self):
        started = asyncio.Event()

        @self.library.tool()
        async def wait() -> str:
            started.set()
            await asyncio.Event().wait()

        async with connect(self.library) as client:
            task = asyncio.create_task(client.call_tool("wait"))
            await started.wait()
            task.cancel()
            await asyncio.wait([task])
