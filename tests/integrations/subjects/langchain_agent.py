import asyncio

import openai
from langchain import agents
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import create_react_agent
from langgraph.types import interrupt

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.langchain import LangChainInstrumentor
from opentelemetry_prism.instrumentation.langgraph import LangGraphInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.model_server import Reply, ToolCall

INPUT = {"messages": [("user", f"{CANARY} prompt")]}
# `create_agent` and its middleware came with LangChain 1.0.
HAS_CREATE_AGENT = hasattr(agents, "create_agent")


def react_agent(tools, **options):
    return create_react_agent(chat_openai(), tools, prompt=f"{CANARY} system", **options)


def agent(tools, **options):
    """The agent that this release recommends."""
    if not HAS_CREATE_AGENT:
        return react_agent(tools, **options)
    return agents.create_agent(chat_openai(), tools, system_prompt=f"{CANARY} system", **options)


def chat_openai(model="gpt-test", **options):
    # Each run has an event loop of its own, so no connection may be kept for the next.
    client = openai.DefaultAsyncHttpxClient()
    headers = {"Connection": "close"}
    return ChatOpenAI(
        model=model, stream_usage=True, http_async_client=client, default_headers=headers, **options
    )


@tool
def search(query: str) -> str:
    """Searches."""
    return f"{CANARY} result"


@prism.tool
def ask(query: str):
    return interrupt(query)


def pausing(query: str):
    """Asks a person."""
    with prism.agent("inner"):
        return ask(query)


def impatient_agent():
    """A middleware limits a tool's time. Before there was middleware, the tool had to."""

    @tool
    async def slow(query: str):
        """Never answers."""
        try:
            await asyncio.wait_for(asyncio.Event().wait(), None if HAS_CREATE_AGENT else 0.01)
        except asyncio.TimeoutError:
            raise ToolException(query) from None

    if not HAS_CREATE_AGENT:
        return agent([slow])
    from langchain.agents.middleware import wrap_tool_call

    @wrap_tool_call
    async def limit(request, handler):
        try:
            return await asyncio.wait_for(handler(request), 0.05)
        except asyncio.TimeoutError:
            return ToolMessage(f"{CANARY} too slow", tool_call_id=request.tool_call["id"], status="error")

    return agent([slow], middleware=[limit])


class SUBJECT(Subject):
    instrumentors = (OpenAIInstrumentor, LangChainInstrumentor, LangGraphInstrumentor)
    tree = """
        invoke_agent helper
          chat gpt-test
          execute_tool search
          chat gpt-test
    """

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.agent = agent([search], name="helper")

    def run_sync(self):
        return [message.content for message in self.agent.invoke(INPUT)["messages"]]

    async def run_async(self):
        return [message.content for message in (await self.agent.ainvoke(INPUT))["messages"]]

    async def run_stream(self):
        return [chunk.content async for chunk, _ in self.agent.astream(INPUT, stream_mode="messages")]

    async def time_out(self):
        await impatient_agent().ainvoke(INPUT)

    def reject(self):
        self.server.script(Reply("", [ToolCall(f"{CANARY} tool", {"query": CANARY})]))
        self.run_sync()

    def pause(self):
        agent([tool(pausing)], checkpointer=InMemorySaver()).invoke(
            INPUT, {"configurable": {"thread_id": "t"}}
        )

    def fall_back(self):
        self.server.script(Reply(status=400, error=f"{CANARY} error"))
        if not HAS_CREATE_AGENT:
            chat_openai().with_fallbacks([chat_openai("gpt-spare")]).invoke(INPUT["messages"])
            return
        from langchain.agents.middleware import ModelFallbackMiddleware

        agent([], middleware=[ModelFallbackMiddleware(chat_openai("gpt-spare"))]).invoke(INPUT)

    def leave(self):
        for _ in self.agent.stream(INPUT, stream_mode="messages"):
            break
