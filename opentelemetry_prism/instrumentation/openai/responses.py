"""Reads the Responses API."""

from typing import ClassVar

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import (
    Json,
    Parameters,
    Prompt,
    Usage,
    entries,
    fields,
    integer,
    output_type,
)
from opentelemetry_prism.instrumentation.openai import failures, media
from opentelemetry_prism.instrumentation.openai.generation import PARAMETERS, GenerationReader
from opentelemetry_prism.tracing.values import text

_TOOL_CALLS = ("function_call", "custom_tool_call")
_TOOL_RESULTS = ("function_call_output", "custom_tool_call_output")
# The provider's own tools that have a price and no count of ours.
_CHARGES = {
    "code_interpreter_call": "code_interpreter",
    "image_generation_call": "image_generation",
    "x_search_call": "x_search",
}


class ResponsesReader(GenerationReader):
    constants: ClassVar[Json] = {c.OPENAI_API_TYPE: "responses"}
    parameters: ClassVar[Parameters] = {
        **PARAMETERS,
        "max_output_tokens": (c.REQUEST_MAX_TOKENS, integer),
        "conversation": (c.CONVERSATION_ID, lambda given: text(fields(given).get("id", given))),
        "previous_response_id": (c.REQUEST_PREVIOUS_RESPONSE_ID, text),
        "reasoning": (c.REQUEST_REASONING_LEVEL, lambda reasoning: text(fields(reasoning).get("effort"))),
        "text": (c.OUTPUT_TYPE, lambda options: output_type(fields(options).get("format"))),
    }

    _reason: str | None = None

    def __init__(self, keeps_content: bool) -> None:
        super().__init__(keeps_content)
        self._finished_parts: list[Json] = []
        self._unfinished_text: list[str] = []
        self._searches: dict[str, int] = {}

    def request_attributes(self, request: Json) -> dict[str, object]:
        attributes = super().request_attributes(request)
        if "prompt" in request and (stored := fields(request["prompt"])):
            attributes[c.PROMPT_NAME] = text(stored.get("id"))
            attributes[c.PROMPT_VERSION] = text(stored.get("version"))
        return attributes

    def read_body(self, body: Json) -> None:
        self._read_envelope(body)
        status, output = body.get("status"), list(map(fields, entries(body.get("output"))))
        if status == "completed":
            self._reason = "stop"
        elif status == "incomplete":
            reason = text(fields(body.get("incomplete_details")).get("reason"))
            self._reason = "length" if reason == "max_output_tokens" else reason
        elif status == "failed":
            self._reason = "error"
            self.error_type = self.error_type or c.UNKNOWN_ERROR
        if output:
            self._searches.clear()  # A stream has shown these items already.
            for item in output:
                if (kind := item.get("type")) in _TOOL_CALLS:
                    self._reason = "tool_calls" if status == "completed" else self._reason
                elif kind != "message":
                    self._read_item(item)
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
            response = fields(event["response"])
            self.read_body({**response, "status": "failed"} if kind == "response.failed" else response)
        elif kind == "error":
            self.error_type = failures.error_type(event.get("error") or event)
        elif event.get("event") == "error":  # As the first releases with this API hand it over.
            self.error_type = failures.error_type(event.get("data"))
        elif kind == "response.output_item.done":
            self._read_item(fields(event.get("item")))
            if self.keeps_content:
                self._finished_parts += _parts(fields(event.get("item")))
                self._unfinished_text.clear()
            return True
        elif "error" in event:
            self.error_type = self.error_type or failures.in_body(event)
        return False

    def usage(self) -> Usage:
        self.attributes.update(self._searches)
        if self.provider == "azure.ai.openai":  # Its body names the deployment.
            self.model = self.headers.get("x-ms-served-model") or self.model
        return super().usage()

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

    def _read_item(self, item: Json) -> None:
        kind = text(item.get("type"))
        if kind in ("web_search_call", "file_search_call"):
            # Opening a page, or looking in one, is free.
            is_search = fields(item.get("action")).get("type", "search") == "search"
            if is_search and item.get("status") != "failed":
                key = c.WEB_SEARCHES if kind == "web_search_call" else c.FILE_SEARCHES
                self._searches[key] = self._searches.get(key, 0) + 1
        elif kind in _CHARGES:
            self._charges.add(_CHARGES[kind])
        elif kind == "shell_call" and fields(item.get("environment")).get("container_id"):
            self._charges.add("container")
        elif kind == "compaction":
            self.attributes[c.CONVERSATION_COMPACTED] = True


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
    if kind == "image_generation_call" and item.get("result"):
        return [parts.blob("image", None, item["result"])]
    return parts.of(item["content"], media.part) if "content" in item else [{"type": kind}]
