from strands import Agent, tool
from strands.models.openai import OpenAIModel

from tests.frameworks.driver import look_up


def agent():
    model = OpenAIModel(model_id="gpt-4o")
    return Agent(name="guide", model=model, system_prompt="CANARY_SYSTEM", tools=[tool(look_up)])


def run():
    return agent()("CANARY_PROMPT")


async def stream():
    return [event async for event in agent().stream_async("CANARY_PROMPT")][-1]
