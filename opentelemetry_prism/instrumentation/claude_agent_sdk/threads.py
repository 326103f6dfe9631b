"""One agent's frames, the lead's or a subagent's, as its model calls and tools."""

import time
from collections import Counter

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.anthropic.messages import error_type
from opentelemetry_prism.instrumentation.anthropic.usage import MessageUsage
from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import Json, entries
from opentelemetry_prism.tracing import content
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.model_calls import ModelCall
from opentelemetry_prism.tracing.nested_calls import BILLED
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.tracing.values import text
from opentelemetry_prism.trajectories.format import known
from opentelemetry_prism.trajectories.usage import Tokens

# Tokens by model and by the name of ModelCall.set_usage's argument.
Spent = Counter[tuple[str | None, str]]

PROVIDER = "anthropic"
_MAX_OPEN_TOOLS = 1024
_ARGUMENTS = dict(
    zip(c.USAGE, ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"), strict=False)
)


class Thread:
    """The CLI does not say when it sent a request, so a call is dated from the thread's frame before it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.tokens: Spent = Counter()
        self.tools: dict[str, ToolCall] = {}
        self._call: ModelCall | None = None
        self._message_id: object = None
        self._usage = MessageUsage()
        self._reply: list[Json] = []
        self._last_frame = self._last_result = time.time_ns()

    def read_message(self, message: Json, error: object = None) -> None:
        """Each block is a frame of its own, which repeats the usage from the start of the message."""
        call = self._call
        if call is None or message.get("id") != self._message_id:
            call = self._begin_call(message)
        self._last_frame = time.time_ns()
        for block in message.get("content") or ():
            if block.get("type") == "tool_use":
                self._begin_tool(block)
            elif block.get("type") == "text" and content.enabled():
                self._reply.append(parts.text(block.get("text")))
        if error:
            call.end(text(error))

    def read_event(self, event: Json) -> None:
        if event.get("type") == "message_start":
            self.read_message(event["message"])
        elif self._call is not None and event.get("type") == "content_block_delta":
            self._call.first_chunk()
        elif self._call is not None and event.get("type") == "message_delta":
            # The only place where a message's final output count appears.
            self._usage.read(event)
            self._call.set_response(finish_reasons=[(event.get("delta") or {}).get("stop_reason") or ""])
            self._last_frame = time.time_ns()
            self.end_call()
        elif event.get("type") == "error":
            self._last_frame = time.time_ns()
            self.end_call(error_type(event))

    def read_result(self, block: Json, *, refused: bool) -> None:
        if (tool := self.tools.pop(block["tool_use_id"], None)) is not None:
            tool.set_result(block.get("content"))
            if refused:
                tool.block()
            tool.end(c.TOOL_ERROR if block.get("is_error") and not refused else None)
        # A quick tool can finish while its message is still arriving, so the call is not ended here.
        self._last_result = time.time_ns()

    def end_call(self, error: str | None = None) -> None:
        call, self._call = self._call, None
        if call is not None and call.is_open:
            self._record_usage(call)
            if self._reply:
                call.set_reply([parts.answer(self._reply, None)])
            call.end(error, self._last_frame)

    def end(self, error: BaseException | str | None = None) -> None:
        self.end_call()
        while self.tools:
            self.tools.popitem()[1].cancel()
        self.run.end(error)

    def _begin_call(self, message: Json) -> ModelCall:
        self.end_call()
        call = self._call = ModelCall(message.get("model"), provider=PROVIDER)
        call.start(self.run, max(self._last_frame, self._last_result))
        call.set_response(id=message.get("id"))
        self._message_id, self._reply = message.get("id"), []
        self._usage = MessageUsage()
        self._usage.read(message, is_final=False)
        return call

    def _record_usage(self, call: ModelCall) -> None:
        (total, output, read, written, thinking), details = self._usage.bill()
        call.set_usage(total, output, read or None, written or None, thinking or None)
        call.set_attributes(details)
        call.set_response(model=(fallback := self._usage.fallback_model()))
        for model, counts in [(fallback or call.model, call.recorded), *entries(details.get(BILLED))]:
            self.tokens.update({(model, name): counts.get(key) or 0 for key, name in _ARGUMENTS.items()})

    def _begin_tool(self, block: Json) -> None:
        if block["id"] in self.tools or len(self.tools) >= _MAX_OPEN_TOOLS:
            return
        tool = self.tools[block["id"]] = ToolCall(block.get("name"), block["id"]).start(self.run)
        tool.set_arguments(block.get("input"))
        if content.enabled():
            self._reply.append(parts.tool_call(block["id"], block.get("name"), block.get("input")))


def usage_of(tokens: Tokens) -> dict[str, int]:
    """As the arguments of `set_usage`."""
    counts = {
        "input_tokens": tokens.whole_input,
        "output_tokens": tokens.output,
        "cache_read_tokens": tokens.cache_read or None,
        "cache_write_tokens": tokens.cache_write or None,
    }
    return known(counts)
