"""An openai-agents team with a guardrail, a hand-off and a tool on an MCP server.

    pip install openai-agents
    OPENAI_API_KEY=... opentelemetry-instrument python examples/agents_team.py
    otel-prism show

OPENAI_BASE_URL chooses another server, and OPENAI_MODEL the model.
"""

import asyncio
import os
import sys
from pathlib import Path

from agents import Agent, GuardrailFunctionOutput, Runner, input_guardrail, set_tracing_disabled
from agents.mcp import MCPServerStdio

MODEL = os.environ.get("OPENAI_MODEL", "gpt-4.1-mini")


@input_guardrail
def not_too_long(context, agent, question):
    return GuardrailFunctionOutput(None, tripwire_triggered=len(question) > 2000)


async def main(question):
    set_tracing_disabled(True)  # Stops the library's own upload to OpenAI.
    # The server is traced too. A stdio server inherits few variables, so ours are passed on.
    parameters = {
        "command": str(Path(sys.executable).with_name("opentelemetry-instrument")),
        "args": [sys.executable, str(Path(__file__).with_name("agents_team_server.py"))],
        "env": {name: value for name, value in os.environ.items() if name.startswith(("OTEL_", "XDG_"))},
    }
    async with MCPServerStdio(parameters, client_session_timeout_seconds=60) as orders:
        clerk = Agent(
            "clerk", instructions="Answer questions about orders.", mcp_servers=[orders], model=MODEL
        )
        triage = Agent(
            "triage",
            instructions="Hand questions about orders to the clerk.",
            handoffs=[clerk],
            input_guardrails=[not_too_long],
            model=MODEL,
        )
        print((await Runner.run(triage, question)).final_output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "Where is order 1042?"))
