from agno.agent import Agent
from agno.models.openai import OpenAIChat

from tests.frameworks.driver import look_up


def agent():
    texts = {"instructions": "CANARY_SYSTEM", "description": "CANARY_AGENT"}
    return Agent(name="guide", model=OpenAIChat(id="gpt-4o"), tools=[look_up], telemetry=False, **texts)


def run():
    return agent().run("CANARY_PROMPT").content


async def stream():
    return [event.content async for event in agent().arun("CANARY_PROMPT", stream=True)]
