from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient

from tests.frameworks.driver import look_up


async def run(stream=False):
    texts = {"system_message": "CANARY_SYSTEM", "description": "CANARY_AGENT"}
    usage = {"stream_options": {"include_usage": True}} if stream else {}
    model = OpenAIChatCompletionClient(model="gpt-4o", **usage)
    options = {"reflect_on_tool_use": True, "model_client_stream": stream}
    agent = AssistantAgent("guide", model, tools=[look_up], **options, **texts)
    return (await agent.run(task="CANARY_PROMPT")).messages[-1].content


def stream():
    return run(stream=True)
