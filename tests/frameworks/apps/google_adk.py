from google.adk.agents import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.runners import InMemoryRunner
from google.genai import types

from tests.frameworks.driver import look_up


async def run(mode=StreamingMode.NONE):
    texts = {"instruction": "CANARY_SYSTEM", "description": "CANARY_AGENT"}
    agent = Agent(name="guide", model="gemini-2.5-flash", tools=[look_up], **texts)
    runner = InMemoryRunner(agent=agent, app_name="trips")
    session = await runner.session_service.create_session(app_name="trips", user_id="u")
    message = types.Content(role="user", parts=[types.Part(text="CANARY_PROMPT")])
    config = RunConfig(streaming_mode=mode)
    events = runner.run_async(user_id="u", session_id=session.id, new_message=message, run_config=config)
    return [event.content async for event in events]


def stream():
    return run(StreamingMode.SSE)
