"""A transport for the real claude-agent-sdk that plays frames in place of the CLI."""

import asyncio
import inspect
import json
from contextvars import ContextVar

from claude_agent_sdk import ClaudeSDKClient, Transport, query
from claude_agent_sdk._errors import MessageParseError
from claude_agent_sdk._internal.message_parser import parse_message
from claude_agent_sdk._internal.query import Query
from claude_agent_sdk._internal.transport import subprocess_cli

from opentelemetry_prism.instrumentation.features import exists

# What differs between releases.
_CLIENT_TAKES_A_TRANSPORT = "transport" in inspect.signature(ClaudeSDKClient).parameters
_PROMPT_IS_AN_ARGUMENT = "agents" not in inspect.signature(Query).parameters
TOOLS_GO_THROUGH_MCP = exists("claude_agent_sdk._internal.sdk_mcp_bridge:SdkMcpBridge")

_next_cli = ContextVar("next_cli")
if not _CLIENT_TAKES_A_TRANSPORT:
    subprocess_cli.SubprocessCLITransport = lambda **_: _next_cli.get()


class ScriptedCli(Transport):
    """Answers each prompt, and each reply to its own requests, with the next list of frames.

    An exception among them is raised.
    """

    def __init__(self, *answers):
        self._answers, self._frames = iter(answers), asyncio.Queue()

    async def connect(self):
        pass

    async def write(self, data):
        sent = json.loads(data)
        if sent["type"] == "control_request":
            response = {"subtype": "success", "request_id": sent["request_id"], "response": {}}
            self._frames.put_nowait({"type": "control_response", "response": response})
        elif sent["type"] in ("user", "control_response"):
            self.answer()

    def answer(self):
        for frame in next(self._answers):
            self._frames.put_nowait(frame)

    async def read_messages(self):
        while (frame := await self._frames.get()) is not None:
            if isinstance(frame, Exception):
                raise frame
            yield frame

    async def end_input(self):
        self._frames.put_nowait(None)

    close = end_input

    def is_ready(self):
        return True


def client_of(cli, options=None):
    if _CLIENT_TAKES_A_TRANSPORT:
        return ClaudeSDKClient(options, transport=cli)
    _next_cli.set(cli)
    return ClaudeSDKClient(options)


def ask(prompt, frames):
    """`query()`, answered with these frames."""
    cli = ScriptedCli(frames)
    if _PROMPT_IS_AN_ARGUMENT:
        cli.answer()
        cli._frames.put_nowait(None)
    return query(prompt=prompt, transport=cli)


def is_known(frame):
    """Older releases raise at a kind of frame that their own CLI never printed."""
    try:
        parse_message(frame)
    except MessageParseError as error:
        return "Unknown message type" not in str(error)
    return True


def message(number, block, parent=None):
    """The frames of one streamed message of 30 tokens in and 12 out."""
    usage = {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}
    body = {"id": f"msg_{number}", "model": "claude-test", "content": [block], "usage": usage}
    delta = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 12}}
    shared = {"parent_tool_use_id": parent, "session_id": "s1", "uuid": "u"}
    return [
        {"type": "assistant", "message": body, **shared},
        {"type": "stream_event", "event": delta, **shared},
    ]


def tool_result(call_id, content, parent=None, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}
    return {"type": "user", "message": {"role": "user", "content": [block]}, "parent_tool_use_id": parent}


def mcp_request(number, server, method, **params):
    body = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    request = {"subtype": "mcp_message", "server_name": server, "message": body}
    return {"type": "control_request", "request_id": f"mcp_{number}", "request": request}


def result(messages, **fields):
    """The closing frame, with running totals for this many messages."""
    usage = {
        "inputTokens": 10 * messages,
        "cacheReadInputTokens": 20 * messages,
        "outputTokens": 12 * messages,
    }
    timing = {"duration_ms": 1, "duration_api_ms": 1, "num_turns": messages, "session_id": "s1"}
    totals = {"modelUsage": {"claude-test": usage}, "total_cost_usd": messages / 4}
    return {"type": "result", "subtype": "success", "is_error": False, **timing, **totals, **fields}
