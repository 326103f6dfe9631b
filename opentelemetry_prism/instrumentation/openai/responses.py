"""Reads the Responses API."""

from typing import ClassVar

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import (
    Json,
    Parameters,
    Prompt,
    entries,
    fields,
    integer,
    output_type,
)
from opentelemetry_prism.instrumentation.openai.generation import PARAMETERS, GenerationReader
from opentelemetry_prism.tracing.values import text

_TOOL_CALLS = ("function_call", "custom_tool_call")
_TOOL_RESULTS = ("function_call_output", "custom_tool_call_output")


class ResponsesReader(GenerationReader):
    api_type = "responses"
    usage_fields = ("input_tokens", "output_tokens")
    parameters: ClassVar[Parameters] = {
        **PARAMETERS,
        "max_output_tokens": (c.REQUEST_MAX_TOKENS, integer),
        "previous_response_id": (c.REQUEST_PREVIOUS_RESPONSE_ID, text),
        "reasoning": (c.REQUEST_REASONING_LEVEL, lambda reasoning: text(fields(reasoning).get("effort"))),
        "text": (c.OUTPUT_TYPE, lambda options: output_type(fields(options).get("format"))),
    }

    _reason: str | None = None

    def __init__(self, keeps_content: bool) -> None:
        super().__init__(keeps_content)
        self._finished_parts: list[Json] = []
        self._unfinished_text: list[str] = []

    def read_body(self, body: Json) -> None:
        self._read_envelope(body)
        status, output = body.get("status"), [fields(item) for item in entries(body.get("output"))]
        if status == "completed":
            self._reason = "tool_calls" if any(item.get("type") in _TOOL_CALLS for item in output) else "stop"
        elif status == "incomplete":
            reason = text(fields(body.get("incomplete_details")).get("reason"))
            self._reason = "length" if reason == "max_output_tokens" else reason
        elif status == "failed":
            self._reason = "error"
            self._read_error(fields(body.get("error")))
        if self.keeps_content and output:
            self._finished_parts = [part for item in output for part in _parts(item)]
            self._unfinished_text.clear()

    def read_event(self, event: Json) -> bool:
        kind = event.get("type")
        if "delta" in event:
            if self.keeps_content and kind == "response.output_text.delta":
                self._unfinished_text.append(str(event["delta"]))
            return True
        if "response" in event:
            self.read_body(fields(event["response"]))
        elif kind == "error":
            self._read_error(event)
        elif event.get("event") == "error":  # As the first releases with this API hand it over.
            self._read_error(fields(event.get("data")))
        elif kind == "response.output_item.done":
            if self.keeps_content:
                self._finished_parts += _parts(fields(event.get("item")))
                self._unfinished_text.clear()
            return True
        return False

    def finish_reasons(self) -> list[str]:
        return [self._reason] if self._reason else []

    def prompt(self, request: Json) -> Prompt:
        given = request.get("input")
        items = [{"content": given}] if isinstance(given, str) else map(fields, entries(given))
        tools = [parts.tool(tool.get("type"), tool) for tool in map(fields, entries(request.get("tools")))]
        messages = [parts.message(_role(item), _parts(item)) for item in items]
        return Prompt(messages, parts.of(request.get("instructions")) or None, tools or None)

    def reply(self) -> list[Json]:
        found = self._finished_parts + parts.of("".join(self._unfinished_text))
        return [parts.answer(found, self._reason)] if found else []


def _role(item: Json) -> object:
    kind = item.get("type")
    return item.get("role") or ("tool" if kind in _TOOL_RESULTS else "assistant" if kind else "user")


def _parts(item: Json) -> list[Json]:
    kind = item.get("type")
    if kind in _TOOL_CALLS:
        return [
            parts.tool_call(item.get("call_id"), item.get("name"), item.get("arguments", item.get("input")))
        ]
    if kind in _TOOL_RESULTS:
        return [parts.tool_result(item.get("call_id"), item.get("output"))]
    if kind == "reasoning":
        return parts.of(item.get("summary"), lambda summary: parts.text(summary.get("text"), "reasoning"))
    return parts.of(item["content"]) if "content" in item else [{"type": kind}]
