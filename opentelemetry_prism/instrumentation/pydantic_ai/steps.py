"""What a run, a model request and a tool call of pydantic-ai tell their scopes."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.arguments import is_a
from opentelemetry_prism.instrumentation.pydantic_ai import messages
from opentelemetry_prism.instrumentation.pydantic_ai.usage import read_usage
from opentelemetry_prism.tracing import content
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.fallback import FallbackCall
from opentelemetry_prism.tracing.scopes import Scope
from opentelemetry_prism.tracing.tools import ToolCall

READING = Guard("Tracing pydantic-ai")

_GOOGLE = ("google", "google-cloud", "google-gla", "google-vertex")
# The exception names its limit only in its text.
_LIMIT = re.compile(
    r"\b((?:request|tool_calls|cost|(?:per_request_input|input|output|total)_tokens)_limit)\b"
    r"(?:`? of (\d+(?:\.\d+)?)(?!\w|\.\d))?"
)


class Step(Protocol):
    @property
    def scope(self) -> Scope: ...
    def began(self) -> None: ...
    def returned(self, result: Any) -> None: ...
    def raised(self, error: BaseException) -> None: ...


async def traced(step: Step, proceed: Callable[[], Awaitable[Any]]) -> Any:
    with step.scope:
        with READING:
            step.began()
        try:
            result = await proceed()
        except BaseException as error:
            with READING:
                step.raised(error)
            raise
        with READING:
            step.returned(result)
        return result


class RunStep:
    def __init__(self, name: str | None, prompt: object) -> None:
        self._prompt = prompt
        self.scope = Run(name)

    def began(self) -> None:
        if content.enabled():
            self.scope.set_input(self._prompt)

    def returned(self, result: Any) -> None:
        read_result(self.scope, result)

    def raised(self, error: BaseException) -> None:
        if is_a(error, "UsageLimitExceeded"):
            if found := _LIMIT.search(str(error)):
                self.scope.exhaust(found[1], limit=json.loads(found[2]) if found[2] else None)
            else:
                self.scope.exhaust()
        elif is_a(error, "RunCancelled") and not isinstance(error, TimeoutError):
            self.scope.cancel()


class ModelStep:
    """`request` holds the messages, the settings and the parameters."""

    def __init__(self, model: Any, *request: Any) -> None:
        self._request = (model, *request)
        operation = c.GENERATE_CONTENT if model.system in _GOOGLE else c.CHAT
        self.scope = FallbackCall(model.model_name, provider=model.system, operation=operation)

    def began(self) -> None:
        if content.enabled():
            self.scope.set_request(*messages.prompt(*self._request))

    def returned(self, result: Any) -> None:
        read_response(self.scope, result, streamed=False)

    def raised(self, error: BaseException) -> None:
        pass


class EmbeddingStep:
    def __init__(self, model: Any) -> None:
        self.scope = FallbackCall(model.model_name, provider=model.system, operation=c.EMBEDDINGS)

    def began(self) -> None:
        pass

    def returned(self, result: Any) -> None:
        if not self.scope.covered:
            self.scope.set_response(result.model_name, result.provider_response_id)
            self.scope.set_usage(result.usage.input_tokens or None)

    def raised(self, error: BaseException) -> None:
        pass


class ToolStep:
    def __init__(self, call: Any, arguments: object, definition: object) -> None:
        self._arguments, self._definition = arguments, definition
        # An unknown tool's name is only the model's text.
        self.scope = ToolCall(None if definition is None else call.tool_name, call.tool_call_id)

    def began(self) -> None:
        if content.enabled():
            self.scope.set_arguments(self._arguments)
            self.scope.set_description(getattr(self._definition, "description", None))

    def returned(self, result: Any) -> None:
        if content.enabled():
            self.scope.set_result(result)

    def raised(self, error: BaseException) -> None:
        pass


def read_result(run: Run, result: Any) -> None:
    if is_a(result.output, "DeferredToolRequests"):
        run.suspend()
    elif content.enabled():
        run.set_output(result.output)


def read_streamed_end(run: Run, response: Any, definition_of: Callable[[str], Any]) -> None:
    """For a run that has no result, and ended on this streamed response."""
    calls = [
        (part, definition_of(part.tool_name)) for part in response.parts if part.part_kind == "tool-call"
    ]
    outputs = [part.args for part, tool in calls if tool and tool.kind == "output"]
    text = "".join(part.content for part in response.parts if part.part_kind == "text")
    if not outputs and any(tool and tool.defer for _, tool in calls):
        run.suspend()
    elif not outputs and calls and not text:
        run.cancel()
    elif content.enabled():
        run.set_output(outputs[0] if outputs else text)


def read_response(call: FallbackCall, result: Any, *, streamed: bool) -> None:
    if call.covered:
        return
    call.set_response(result.model_name, result.provider_response_id, result.finish_reason)
    read_usage(call, result, streamed=streamed)
    if content.enabled():
        call.set_reply(messages.reply(result))
