import asyncio

import openai
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, Tool
from pydantic_ai.exceptions import ApprovalRequired
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.usage import RequestUsage

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.instrumentation.pydantic_ai import PydanticAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.model_server import Reply

HAS_TIME_OUTS = "timeout" in Tool.__dataclass_fields__


def search(query: str) -> str:
    return f"{CANARY} result"


class SUBJECT(Subject):
    instrumentors = (OpenAIInstrumentor, PydanticAIInstrumentor)
    tree = """
        invoke_agent helper
          chat gpt-test
          execute_tool search
          chat gpt-test
    """

    def __init__(self, server, folder):
        super().__init__(server, folder)
        client = openai.AsyncOpenAI(default_headers={"Connection": "close"})
        model = OpenAIChatModel("gpt-test", provider=OpenAIProvider(openai_client=client))
        self.agent = Agent(model, name="helper", tools=[search], instructions=CANARY)

    def run_sync(self):
        return self.agent.run_sync(CANARY).output

    async def run_async(self):
        return (await self.agent.run(CANARY)).output

    async def run_stream(self):
        async with self.agent.run_stream(CANARY) as stream:
            return await stream.get_output()

    async def time_out(self):
        async def slow(query: str) -> str:
            try:  # Without the library's limit, a tool sets its own.
                await asyncio.wait_for(asyncio.Event().wait(), None if HAS_TIME_OUTS else 0.05)
            except asyncio.TimeoutError:
                raise ModelRetry(CANARY) from None

        tool = Tool(slow, **{"timeout": 0.05} if HAS_TIME_OUTS else {})
        await Agent(self.agent.model, tools=[tool]).run(CANARY)

    async def reject(self):
        def count(query: int) -> int:
            return query

        await Agent(self.agent.model, tools=[count]).run(CANARY)

    async def pause(self):
        @prism.tool
        def ask():
            raise ApprovalRequired

        def pay(query: str) -> str:
            with prism.agent("inner"):
                return ask()

        await Agent(self.agent.model, tools=[pay], output_type=[str, DeferredToolRequests]).run(CANARY)

    async def fall_back(self):
        def answer(messages, info):
            self.report(1000, 500)
            return ModelResponse([TextPart(CANARY)], usage=RequestUsage(input_tokens=1000, output_tokens=500))

        self.server.script(Reply(status=400, error=f"{CANARY} error"))
        await Agent(FallbackModel(self.agent.model, FunctionModel(answer, model_name="spare"))).run(CANARY)

    async def leave(self):
        async with self.agent.iter(CANARY) as run:
            async for node in run:
                if Agent.is_call_tools_node(node):
                    break
