"""Frameworks that make spans of their own, with content in them by default."""

from importlib.metadata import distributions

import pytest

from tests.support.model_server import ModelServer, Reply, ToolCall
from tests.support.otlp import attributes
from tests.support.processes import run_app

SET_UP = '''
import asyncio, logging, os
from tests.support.logs import Handler
from tests.support.loopback import refuse_other_hosts
refuse_other_hosts()
URL = os.environ["ANTHROPIC_BASE_URL"]

def debug():
    logging.root.addHandler(Handler())
    logging.root.setLevel(logging.DEBUG)

def look_up(city: str) -> str:
    """Knows the CANARY_DESCRIPTION."""
    return "CANARY_RESULT"
'''
ADK = """
from google.adk.agents import Agent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types

async def main():
    model = Gemini(model="gemini-2.5-flash", base_url=URL)
    texts = {"instruction": "CANARY_SYSTEM", "description": "CANARY_AGENT"}
    agent = Agent(name="guide", model=model, tools=[look_up], **texts)
    runner = InMemoryRunner(agent=agent, app_name="trips")
    session = await runner.session_service.create_session(app_name="trips", user_id="u")
    message = types.Content(role="user", parts=[types.Part(text="CANARY_PROMPT")])
    for _ in range(2):
        try:
            async for event in runner.run_async(user_id="u", session_id=session.id, new_message=message):
                print(event.content)
        except Exception:
            logging.getLogger("shop").exception("failed")

debug()
asyncio.run(main())
"""
STRANDS = """
from strands import Agent, tool
from strands.models.openai import OpenAIModel

model = OpenAIModel(client_args={"base_url": URL + "/v1"}, model_id="gpt-4o")
agent = Agent(name="guide", model=model, system_prompt="CANARY_SYSTEM", tools=[tool(look_up)])
debug()
for _ in range(2):
    try:
        agent("CANARY_PROMPT")
    except Exception:
        logging.getLogger("shop").exception("failed")
"""
OFFLINE = {
    "GOOGLE_API_KEY": "test-key",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
}
NEWEST_CONVENTIONS = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental,gen_ai_tool_definitions"}


@pytest.mark.parametrize(
    ("package", "app", "variables"),
    [
        pytest.param("google-adk", ADK, {}, id="adk"),
        pytest.param("google-adk", ADK, {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"}, id="adk-schema-1"),
        pytest.param("strands-agents", STRANDS, {}, id="strands"),
        pytest.param("strands-agents", STRANDS, NEWEST_CONVENTIONS, id="strands-newest-conventions"),
    ],
)
def test_no_canary_reaches_the_backend_or_the_journal(package, app, variables, receiver, journal_dir):
    if not any(distributions(name=package)):
        pytest.skip(f"{package} is not installed")
    with ModelServer() as server:
        call = ToolCall("look_up", {"city": "CANARY_ARGUMENT"})
        server.script(Reply("", [call]), Reply("CANARY_REPLY"), Reply(status=400, error="Bad: CANARY_ERROR"))
        variables = variables | OFFLINE | server.environment()
        result = run_app(SET_UP + app, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, **variables)
    assert "CANARY_REPLY" in result.stdout
    assert len(server.requests) == 3
    assert b"CANARY_RESULT" in server.requests[1].body

    spans = [attributes(span) for span in receiver.spans]
    assert {"execute_tool look_up", "invoke_agent guide"} <= set(receiver.names)
    assert any(span.get("gen_ai.usage.input_tokens") == 30 for span in spans)
    assert any(request.path.endswith("logs") for request in receiver.requests)
    assert [key for span in spans for key, value in span.items() if "CANARY" in repr(value)] == []
    assert not any(b"CANARY" in request.body for request in receiver.requests)
    assert not any(b"CANARY" in file.read_bytes() for file in journal_dir.rglob("*") if file.is_file())
