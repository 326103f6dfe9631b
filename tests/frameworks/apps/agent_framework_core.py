import agent_framework
from agent_framework import openai

from tests.frameworks.driver import look_up

RENAMED = hasattr(agent_framework, "Agent")


def agent():
    options = {"name": "guide", "instructions": "CANARY_SYSTEM", "description": "CANARY_AGENT"}
    if RENAMED:
        return agent_framework.Agent(openai.OpenAIChatClient(model="gpt-4o"), tools=[look_up], **options)
    return agent_framework.ChatAgent(openai.OpenAIChatClient(model_id="gpt-4o"), tools=[look_up], **options)


async def run():
    return await agent().run("CANARY_PROMPT")


async def stream():
    updates = agent().run("CANARY_PROMPT", stream=True) if RENAMED else agent().run_stream("CANARY_PROMPT")
    return [update.text async for update in updates]
