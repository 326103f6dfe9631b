import asyncio

from llama_index.core.agent.workflow import AgentStream, FunctionAgent
from llama_index.core.tools import ToolOutput
from llama_index.core.workflow import Context

from opentelemetry_prism.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.integrations.subjects.llama_rag import QUESTION, openai_llm
from tests.integrations.subjects.llama_workflow import PAUSED_STATUS, pausing, until_paused
from tests.support.model_server import Reply, ToolCall


def search(query: str) -> str:
    """Looks something up."""
    return f"{CANARY} result"


def researcher(tool=search, **options):
    return FunctionAgent(name="researcher", tools=[tool], llm=openai_llm(), system_prompt=CANARY, **options)


class Impatient(FunctionAgent):
    """The library has no time limit for a tool, so apps put one here."""

    async def _call_tool(self, ctx, tool, tool_input):
        try:
            return await asyncio.wait_for(super()._call_tool(ctx, tool, tool_input), 0.05)
        except asyncio.TimeoutError:
            return ToolOutput(
                "slow", f"{CANARY} too slow", raw_input=tool_input, raw_output="", is_error=True
            )


class SUBJECT(Subject):
    instrumentors = (OpenAIInstrumentor, LlamaIndexInstrumentor)
    paused_status = PAUSED_STATUS
    tree = """
        invoke_agent researcher
          chat gpt-4o-mini
          execute_tool search
          chat gpt-4o-mini
    """

    async def run_async(self):
        return str(await researcher(streaming=False).run(QUESTION))

    async def run_stream(self):
        handler = researcher().run(QUESTION)
        deltas = [event.delta async for event in handler.stream_events() if isinstance(event, AgentStream)]
        return deltas, str(await handler)

    async def time_out(self):
        async def slow(query: str):
            await asyncio.Event().wait()

        await Impatient(tools=[slow], llm=openai_llm()).run(QUESTION)

    async def reject(self):
        self.server.script(Reply("", [ToolCall(f"{CANARY} tool", {"query": CANARY})]))
        await self.run_async()

    async def pause(self):
        async def confirm(context: Context, query: str):
            await pausing(context)

        await until_paused(researcher(confirm).run(QUESTION))

    async def leave(self):
        async for event in researcher().run(QUESTION).stream_events():
            if isinstance(event, AgentStream):
                break
