import asyncio
from types import SimpleNamespace

from agents import (
    Agent,
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrail,
    OpenAIResponsesModel,
    Runner,
    function_tool,
    input_guardrail,
)
from openai import AsyncOpenAI

from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.model_server import Reply, ToolCall

PROMPT = f"{CANARY} prompt"
# What not every release has.
HAS = SimpleNamespace(
    approvals="needs_approval" in FunctionTool.__dataclass_fields__,
    time_outs="timeout_seconds" in FunctionTool.__dataclass_fields__,
    checks_first="run_in_parallel" in InputGuardrail.__dataclass_fields__,
)


@function_tool(description_override=f"{CANARY} description")
def search(query: str) -> str:
    return f"{CANARY} result for {query}"


@input_guardrail(**{"run_in_parallel": False} if HAS.checks_first else {})
def on_topic(context, agent, text):
    return GuardrailFunctionOutput(f"{CANARY} reason", tripwire_triggered="off topic" in str(text))


def team(client, tools=(search,)):
    model = OpenAIResponsesModel("gpt-test", client)
    researcher = Agent("researcher", instructions=f"{CANARY} system", tools=list(tools), model=model)
    return Agent("triage", handoffs=[researcher], input_guardrails=[on_topic], model=model)


class SUBJECT(Subject):
    instrumentors = (OpenAIInstrumentor, OpenAIAgentsInstrumentor)
    tree = """
        invoke_agent triage
          prism.guardrail.evaluate
          chat gpt-test
          prism.agent.delegate
            invoke_agent researcher
              chat gpt-test
              execute_tool search
              chat gpt-test
    """

    def reply(self, request):
        """Each agent calls its one tool or hand-off once."""
        name = request.json["tools"][0]["name"]
        if any(item.get("name") == name for item in request.json["input"]):
            return Reply(f"{CANARY} completion from the model")
        return Reply("", [ToolCall(name, {} if "transfer" in name else {"query": f"{CANARY} argument"})])

    def run_sync(self):
        client, loop = AsyncOpenAI(), asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        try:
            return Runner.run_sync(team(client), PROMPT).final_output
        finally:
            loop.run_until_complete(client.close())
            loop.close()
            asyncio.set_event_loop(None)

    async def run_async(self):
        async with AsyncOpenAI() as client:
            return (await Runner.run(team(client), PROMPT)).final_output

    async def run_stream(self):
        async with AsyncOpenAI() as client:
            result = Runner.run_streamed(team(client), PROMPT)
            return [event.type async for event in result.stream_events()], result.final_output

    async def time_out(self):
        @function_tool(**{"timeout": 0.05} if HAS.time_outs else {})
        async def slow(query: str) -> str:
            # Without the library's limit, a tool sets its own.
            await asyncio.wait_for(asyncio.Event().wait(), None if HAS.time_outs else 0.05)

        async with AsyncOpenAI() as client:
            await Runner.run(team(client, [slow]), PROMPT)

    async def reject(self):
        @function_tool
        def count(query: int) -> int:
            return query

        async with AsyncOpenAI() as client:
            await Runner.run(team(client, [count]), PROMPT)

    async def leave(self):
        self.server.script(Reply(fault="stall"))
        async with AsyncOpenAI() as client:
            result = Runner.run_streamed(team(client), PROMPT)
            async for event in result.stream_events():
                if event.type == "raw_response_event":
                    result.cancel()
                    break
            await asyncio.wait([getattr(result, "run_loop_task", None) or result._run_impl_task])
