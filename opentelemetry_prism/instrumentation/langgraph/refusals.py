"""Tool calls that an agent answers with an error outside its tool node: over a limit, rejected, malformed."""

from contextlib import nullcontext
from functools import partial
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.langchain.messages import tool_messages
from opentelemetry_prism.instrumentation.langgraph.tool_nodes import traces_tools
from opentelemetry_prism.instrumentation.patches import Step
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.tracing.values import identifier


def watch(task: Any) -> Step | None:
    return None if task.name == "tools" else nullcontext(partial(_record, task))


@guarded("Reading an agent's step")
def _record(task: Any, _result: object) -> None:
    errors = {}
    for channel, value in task.writes:
        for message in tool_messages(value) if channel == "messages" else ():
            if message.status == "error":
                errors[message.tool_call_id] = message
    if not errors or not isinstance(task.input, dict) or not traces_tools():
        return
    # A step may write the whole history again.
    history = task.input.get("messages", ())
    for message in tool_messages(history):
        errors.pop(message.tool_call_id, None)
    for message in reversed(history):
        for call in (*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())):
            if (answer := errors.pop(call["id"], None)) is not None:
                tool = ToolCall(identifier(call["name"]), call["id"]).start()
                tool.set_arguments(call["args"])
                tool.set_result(answer.content)
                tool.end(c.TOOL_ERROR)
