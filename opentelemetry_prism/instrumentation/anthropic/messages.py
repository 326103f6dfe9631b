"""Reads the Messages API."""

from typing import ClassVar

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.anthropic.usage import MessageUsage
from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import (
    SAMPLING,
    Json,
    Parameters,
    Prompt,
    Reader,
    Usage,
    entries,
    fields,
    integer,
    output_type,
    stop_sequences,
)
from opentelemetry_prism.tracing.values import identifier, text

_BEDROCK_TIER = "x-amzn-bedrock-service-tier"
_DELTA_FIELDS = {"text": "text", "thinking": "thinking", "partial_json": "input"}


class MessagesReader(Reader):
    parameters: ClassVar[Parameters] = {
        **SAMPLING,
        "output_config": (c.OUTPUT_TYPE, lambda config: output_type(fields(config).get("format"))),
        "output_format": (c.OUTPUT_TYPE, output_type),
    }

    _reason: str | None = None

    def __init__(self, keeps_content: bool) -> None:
        super().__init__(keeps_content)
        self._usage = MessageUsage()
        # Each content block, with the pieces that a stream has added to its fields.
        self._blocks: dict[int | None, tuple[Json, dict[str, list[str]]]] = {}

    def request_attributes(self, request: Json) -> dict[str, object]:
        effort = text(fields(request.get("output_config")).get("effort"))
        return super().request_attributes(request) | {c.REQUEST_REASONING_LEVEL: effort}

    def read_body(self, body: Json) -> None:
        self._read_message(body, is_final=True)

    def read_event(self, event: Json) -> bool:
        kind = event.get("type")
        if kind == "content_block_delta":
            if self.keeps_content:
                self._add_delta(event)
            return True
        if kind == "message_start":
            self._read_message(fields(event.get("message")), is_final=False)
        elif kind == "message_delta":
            self._reason = text(fields(event.get("delta")).get("stop_reason")) or self._reason
            self._usage.read(event)
        elif kind == "message_stop":
            self._usage.read(event)
        elif kind == "error":
            self.error_type = error_type(event)
        elif kind == "content_block_start" and self.keeps_content:
            self._blocks[integer(event.get("index"))] = (fields(event.get("content_block")), {})
        return kind == "content_block_stop"

    def usage(self) -> Usage:
        totals, details = self._usage.bill()
        if self.provider == "aws.bedrock" and (tier := identifier(self.headers.get(_BEDROCK_TIER))):
            details[c.SERVICE_TIER] = tier.lower()
        self.attributes.update(details)
        self.model = self._usage.fallback_model() or self.model
        return totals

    def finish_reasons(self) -> list[str]:
        return [self._reason] if self._reason else []

    def prompt(self, request: Json) -> Prompt:
        messages = [
            parts.message(message.get("role"), parts.of(message.get("content"), _part))
            for message in map(fields, entries(request.get("messages")))
        ]
        tools = [_tool(fields(tool)) for tool in entries(request.get("tools"))]
        stop = stop_sequences(request.get("stop_sequences"))
        return Prompt(messages, parts.of(request.get("system")) or None, tools or None, stop)

    def reply(self) -> list[Json]:
        found = [
            _part({**block, **{field: "".join(pieces) for field, pieces in added.items()}})
            for block, added in self._blocks.values()
        ]
        return [parts.answer(found, self._reason)] if found else []

    def _read_message(self, message: Json, *, is_final: bool) -> None:
        self.id, self.model = message.get("id"), message.get("model")
        self._reason = text(message.get("stop_reason"))
        self._usage.read(message, is_final=is_final)
        if message.get("error"):
            self.error_type = error_type(message)
        if self.keeps_content:
            blocks = entries(message.get("content"))
            self._blocks = {at: (fields(block), {}) for at, block in enumerate(blocks)}

    def _add_delta(self, event: Json) -> None:
        delta, block = fields(event.get("delta")), self._blocks.get(integer(event.get("index")))
        for source, field in _DELTA_FIELDS.items():
            if block and (piece := delta.get(source)) and isinstance(piece, str):
                block[1].setdefault(field, []).append(piece)


def error_type(failure: Json) -> str:
    """Of an error that came with a status of 200, as a body or as an event."""
    return identifier(fields(failure.get("error")).get("type")) or c.UNKNOWN_ERROR


def _tool(tool: Json) -> Json:
    if "input_schema" in tool:
        return parts.tool("function", tool, "input_schema")
    return parts.tool(tool.get("type"), {"name": tool.get("type"), **tool})  # A toolset has no name.


def _media(modality: str, source: Json) -> Json:
    kind, mime_type, data = source.get("type"), source.get("media_type"), source.get("data")
    if kind == "base64":
        return parts.blob(modality, mime_type, data)
    if kind == "text" and isinstance(data, str):
        return parts.blob(modality, mime_type, data.encode(errors="replace"))
    if kind == "url":
        return parts.uri(modality, mime_type, source.get("url"))
    if kind == "file":
        return parts.file(modality, mime_type, source.get("file_id"))
    return {"type": modality}


def _part(block: Json) -> Json:
    kind = block.get("type")
    if kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
        return parts.tool_call(block.get("id"), block.get("name"), block.get("input"))
    if kind == "tool_result":
        return parts.tool_result(
            block.get("tool_use_id"), block.get("content"), failed=block.get("is_error") is True
        )
    if kind == "thinking":
        return parts.text(block.get("thinking"), "reasoning")
    if kind in ("image", "document"):
        return _media(kind, fields(block.get("source")))
    if kind == "container_upload":
        return parts.file(None, None, block.get("file_id"))
    return parts.block(block)
