"""A model's request and reply as content. Both are in the form of the Responses API."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import Json, Prompt, stop_sequences
from opentelemetry_prism.instrumentation.openai.responses import ResponsesReader
from opentelemetry_prism.instrumentation.openai_agents.teams import current_team
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step

# The first parameters of a model's two methods.
PARAMETERS = ("system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs")


def gather(parameter: str, _: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    """From 0.12 a request is hidden in a closure, so each part is noted where the loop prepares it."""
    return nullcontext(partial(_note, parameter))


def gather_settings(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    settings = wrapped(*args, **kwargs)
    _note("model_settings", settings)
    return settings


@guarded("Reading an openai-agents request")
def _note(parameter: str, value: Any) -> None:
    if team := current_team.get():
        if parameter == "input":
            team.request.update(input=value.input, system_instructions=value.instructions)
        else:
            team.request[parameter] = value


def prompt(request: Keywords) -> Prompt:
    body = {"input": request.get("input"), "instructions": request.get("system_instructions")}
    tools = [*map(_tool, request.get("tools") or ()), *map(_handoff, request.get("handoffs") or ())]
    extras = getattr(request.get("model_settings"), "extra_args", None) or {}
    said = ResponsesReader(True).prompt(body)
    return said._replace(tools=tools or None, stop=stop_sequences(extras.get("stop")))


def reply(response: Any) -> list[Json]:
    reader = ResponsesReader(True)
    output = [item if isinstance(item, dict) else item.model_dump(warnings=False) for item in response.output]
    reader.read_body({"output": output})
    return reader.reply()


def _tool(tool: Any) -> Json:
    if hasattr(tool, "params_json_schema"):
        return parts.tool("function", vars(tool), "params_json_schema")
    return parts.tool(tool.name, {"name": tool.name})


def _handoff(handoff: Any) -> Json:
    described = {"name": handoff.tool_name, "description": handoff.tool_description}
    return parts.tool("function", {**described, "parameters": handoff.input_json_schema})
