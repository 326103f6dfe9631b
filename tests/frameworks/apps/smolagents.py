from smolagents import OpenAIServerModel, ToolCallingAgent, tool

from tests.frameworks.driver import look_up


def run(stream_outputs=False):
    texts = {"instructions": "CANARY_SYSTEM", "description": "CANARY_AGENT"}
    model = OpenAIServerModel("gpt-4o")
    agent = ToolCallingAgent([tool(look_up)], model, name="guide", stream_outputs=stream_outputs, **texts)
    return agent.run("CANARY_PROMPT")


def stream():
    return run(stream_outputs=True)
