from haystack import Pipeline
from haystack.components.agents import Agent
from haystack.components.builders import ChatPromptBuilder, PromptBuilder
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import create_tool_from_function

from tests.frameworks.driver import look_up


def agent():
    model, tools = OpenAIChatGenerator(model="gpt-4o"), [create_tool_from_function(look_up)]
    made = Agent(chat_generator=model, tools=tools, system_prompt="CANARY_SYSTEM")
    made.warm_up()
    return made


def run():
    return agent().run(messages=[ChatMessage.from_user("CANARY_PROMPT")])["messages"][-1].text


async def run_async():
    return (await agent().run_async(messages=[ChatMessage.from_user("CANARY_PROMPT")]))["messages"][-1].text


def pipeline():
    made = Pipeline()
    made.add_component("text", PromptBuilder("CANARY_TEMPLATE {{ city }}"))
    made.add_component("prompt", ChatPromptBuilder([ChatMessage.from_user("{{ text }}")]))
    made.add_component("guide", agent())
    made.connect("text.prompt", "prompt.text")
    made.connect("prompt.prompt", "guide.messages")
    return made.run({"text": {"city": "CANARY_PROMPT"}})["guide"]["messages"][-1].text
