from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import kernel_function

from tests.frameworks.driver import look_up


class Maps:
    @kernel_function(name="look_up", description="CANARY_DESCRIPTION")
    def look_up(self, city: str) -> str:
        return look_up(city)


def agent():
    texts = {"instructions": "CANARY_SYSTEM", "description": "CANARY_AGENT"}
    service = OpenAIChatCompletion(ai_model_id="gpt-4o")
    return ChatCompletionAgent(name="guide", service=service, plugins=[Maps()], **texts)


async def run():
    return await agent().get_response("CANARY_PROMPT")


async def stream():
    return [str(item) async for item in agent().invoke_stream("CANARY_PROMPT")]
