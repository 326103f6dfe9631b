import asyncio

from opentelemetry_prism.instrumentation.claude_agent_sdk import ClaudeAgentSDKInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.claude_cli import ScriptedCli, ask, client_of, message, result, tool_result

PROMPT = f"{CANARY} prompt"
LAUNCH = {
    "type": "tool_use",
    "id": "t1",
    "name": "Agent",
    "input": {"subagent_type": "scout", "prompt": PROMPT},
}
FRAMES = [
    *message(1, LAUNCH),
    *message(2, {"type": "tool_use", "id": "t2", "name": "Bash", "input": {"command": CANARY}}, "t1"),
    tool_result("t2", CANARY, "t1"),
    tool_result("t1", CANARY),
    *message(3, {"type": "text", "text": CANARY}),
    result(3, result=CANARY),
]


class SUBJECT(Subject):
    instrumentors = (ClaudeAgentSDKInstrumentor,)
    tree = """
        invoke_agent claude
          chat claude-test
          execute_tool Agent
            invoke_agent scout
              chat claude-test
              execute_tool Bash
          chat claude-test
    """

    async def run_async(self):
        self.report(90, 36)
        async with client_of(ScriptedCli(FRAMES)) as client:
            await client.query(PROMPT)
            return [repr(item) async for item in client.receive_response()]

    async def run_stream(self, frames=FRAMES):
        self.report(90, 36)
        return [repr(item) async for item in ask(PROMPT, frames)]

    async def time_out(self, error="Command timed out after 2m 0s"):
        call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": CANARY}}
        answer = tool_result("t1", f"{error} {CANARY}", is_error=True)
        await self.run_stream([*message(1, call), answer, *FRAMES[-3:]])

    async def reject(self):
        await self.time_out("<tool_use_error>InputValidationError</tool_use_error>")

    async def fall_back(self):
        refused = message(0, {"type": "text", "text": f"API Error: 400 {CANARY}"})[0]
        refused["message"] |= {"model": "claude-first", "usage": {"input_tokens": 0, "output_tokens": 0}}
        await self.run_stream([refused | {"error": "invalid_request"}, *FRAMES])

    async def fail(self):
        await self.run_stream([*FRAMES[:2], OSError(f"{CANARY} error")])

    async def cancel(self):
        async def wait_for_ever():
            async with client_of(ScriptedCli(FRAMES[:4])) as client:
                await client.query(PROMPT)
                async for _ in client.receive_response():
                    task.cancel()

        await asyncio.wait([task := asyncio.create_task(wait_for_ever())])

    async def leave(self):
        async for _ in ask(PROMPT, FRAMES[:4]):
            break
