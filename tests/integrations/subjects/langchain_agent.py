import openai
from langchain import agents
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.prebuilt import create_react_agent

from opentelemetry_prism.instrumentation.langchain import LangChainInstrumentor
from opentelemetry_prism.instrumentation.langgraph import LangGraphInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.subject import CANARY, Subject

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


def chat_openai():
    # Each run has an event loop of its own, so no connection may be kept for the next.
    client = openai.DefaultAsyncHttpxClient()
    headers = {"Connection": "close"}
    return ChatOpenAI(model="gpt-test", stream_usage=True, http_async_client=client, default_headers=headers)


@tool
def search(query: str) -> str:
    """Searches."""
    return f"{CANARY} result"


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

    def leave(self):
        for _ in self.agent.stream(INPUT, stream_mode="messages"):
            break
