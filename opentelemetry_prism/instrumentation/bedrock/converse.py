"""Reads the Converse API. Nova's own body has the same form."""

from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.bedrock import billing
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
from opentelemetry_prism.tracing.values import count, text

# The settings, as Converse and the models' own bodies spell them.
PARAMETERS: Parameters = {
    **SAMPLING,
    **dict.fromkeys(("maxTokens", "max_new_tokens", "max_gen_len"), SAMPLING["max_tokens"]),
    **dict.fromkeys(("maxTokenCount", "max_tokens_to_sample"), SAMPLING["max_tokens"]),
    **dict.fromkeys(("topP", "p"), SAMPLING["top_p"]),
    **dict.fromkeys(("topK", "k"), SAMPLING["top_k"]),
}
_BROKEN_OFF = ("malformed_model_output", "malformed_tool_use")
_MEDIA = ("image", "video", "audio", "document")


class ConverseReader(Reader):
    parameters = PARAMETERS

    _reason: str | None = None

    def __init__(self, keeps_content: bool) -> None:
        super().__init__(keeps_content)
        self._usage: Json = {}
        self._content: list[Json] = []
        # A stream's blocks by index: what kind each is, the tool that it calls, and its pieces of text.
        self._drafts: dict[tuple[int | None, str], tuple[Json, list[str]]] = {}

    def request_attributes(self, request: Json) -> dict[str, object]:
        if request.get("guardrailConfig"):
            self._charges.add("guardrail")
        attributes = super().request_attributes(
            {
                **fields(request.get("additionalModelRequestFields")),
                **fields(request.get("inferenceConfig")),
                "stream": request["stream"],
            }
        )
        if output := fields(request.get("outputConfig")):
            attributes[c.OUTPUT_TYPE] = output_type(output.get("textFormat"))
            attributes[c.REQUEST_REASONING_LEVEL] = text(output.get("effort"))
        return attributes

    def read_body(self, body: Json) -> None:
        self._read_stop(body)
        self._read_metadata(body)
        blocks = entries(fields(fields(body.get("output")).get("message")).get("content"))
        for block in blocks:
            self._note_tool(fields(block))
        if self.keeps_content:
            self._content = _parts(blocks)

    def read_event(self, event: Json) -> bool:
        if "contentBlockDelta" in event:
            if self.keeps_content:
                self._add_delta(fields(event["contentBlockDelta"]))
            return True
        if "contentBlockStart" in event:
            opening = fields(event["contentBlockStart"])
            self._note_tool(start := fields(opening.get("start")))
            if self.keeps_content and (use := fields(start.get("toolUse"))):
                self._drafts[integer(opening.get("contentBlockIndex")), "tool_call"] = (dict(use), [])
        elif "messageStop" in event:
            self._read_stop(fields(event["messageStop"]))
        elif "metadata" in event:
            self._read_metadata(fields(event["metadata"]))
        return "contentBlockStop" in event

    def usage(self) -> Usage:
        if self._charges:
            self.attributes[c.OTHER_CHARGES] = tuple(sorted(self._charges))
        for written in map(fields, entries(self._usage.get("cacheDetails"))):
            if written.get("ttl") == "1h":
                self.attributes[c.CACHE_WRITE_1H_TOKENS] = count(written.get("inputTokens")) or None
        return billing.totals(self._usage)

    def finish_reasons(self) -> list[str]:
        return [self._reason] if self._reason else []

    def prompt(self, request: Json) -> Prompt:
        messages = [
            parts.message(message.get("role"), _parts(message.get("content")))
            for message in map(fields, entries(request.get("messages")))
        ]
        offered = map(fields, entries(fields(request.get("toolConfig")).get("tools")))
        tools = [_tool(tool) for tool in offered if "cachePoint" not in tool]
        stop = stop_sequences(fields(request.get("inferenceConfig")).get("stopSequences"))
        return Prompt(messages, _parts(request.get("system")) or None, tools or None, stop)

    def reply(self) -> list[Json]:
        found = self._content or [
            parts.tool_call(use.get("toolUseId"), use.get("name"), "".join(pieces) or {})
            if kind == "tool_call"
            else parts.text("".join(pieces), kind)
            for (_, kind), (use, pieces) in self._drafts.items()
        ]
        return [parts.answer(found, self._reason)] if found else []

    def _read_stop(self, stop: Json) -> None:
        self._reason = text(stop.get("stopReason"))
        if self._reason in _BROKEN_OFF:
            self.error_type = self._reason

    def _read_metadata(self, facts: Json) -> None:
        # A copy, since the app gets this object before a stream's span ends.
        self._usage = dict(fields(facts.get("usage"))) or self._usage
        if router := fields(fields(facts.get("trace")).get("promptRouter")):
            self.model = billing.without_account(router.get("invokedModelId"))
        tier, latency = fields(facts.get("serviceTier")), fields(facts.get("performanceConfig"))
        if tier or latency:
            self.attributes.update(billing.serving(tier.get("type"), latency.get("latency")))

    def _note_tool(self, block: Json) -> None:
        if fields(block.get("toolUse")).get("type") == "server_tool_use":
            self._charges.add("tools")

    def _add_delta(self, event: Json) -> None:
        delta, index = fields(event.get("delta")), integer(event.get("contentBlockIndex"))
        pieces = {
            "text": delta.get("text"),
            "reasoning": fields(delta.get("reasoningContent")).get("text"),
            "tool_call": fields(delta.get("toolUse")).get("input"),
        }
        for kind, piece in pieces.items():
            if piece and isinstance(piece, str):
                # Nova's own stream gives each piece of text an index of its own.
                key = (index if kind == "tool_call" else None, kind)
                self._drafts.setdefault(key, ({}, []))[1].append(piece)


def _tool(tool: Json) -> Json:
    if spec := fields(tool.get("toolSpec")):
        return parts.tool("function", {**spec, "parameters": fields(spec.get("inputSchema")).get("json")})
    hosted = fields(tool.get("systemTool"))
    return parts.tool(hosted.get("name"), hosted)


def _parts(content: object) -> list[Json]:
    """A block is an object whose one key names its kind."""
    if isinstance(content, str):
        return parts.of(content)
    blocks = (each for block in entries(content) for each in fields(block).items())
    return [_part(kind, value) for kind, value in blocks if kind != "cachePoint"]


def _part(kind: str, value: Any) -> Json:
    inner = fields(value)
    if kind == "text":
        return parts.text(value)
    if kind == "json":
        return {"type": "json", "content": value}
    if kind == "toolUse":
        return parts.tool_call(inner.get("toolUseId"), inner.get("name"), inner.get("input"))
    if kind == "toolResult":
        return parts.tool_result(
            inner.get("toolUseId"), _parts(inner.get("content")), failed=inner.get("status") == "error"
        )
    if kind == "reasoningContent" and "reasoningText" in inner:
        return parts.text(fields(inner["reasoningText"]).get("text"), "reasoning")
    if kind == "guardContent" and "text" in inner:
        return parts.text(fields(inner["text"]).get("text"))
    if kind == "citationsContent":
        pieces = (fields(piece).get("text") for piece in entries(inner.get("content")))
        return parts.text("".join(piece for piece in pieces if isinstance(piece, str)))
    return _media(kind, inner) if kind in _MEDIA else {"type": kind}


def _media(modality: str, media: Json) -> Json:
    source, form = fields(media.get("source")), text(media.get("format"))
    # An image's format is its MIME subtype. The others' are file extensions.
    mime_type = f"image/{form}" if modality == "image" and form else None
    if "s3Location" in source:
        return parts.uri(modality, mime_type, fields(source["s3Location"]).get("uri"))
    if isinstance(plain := source.get("text"), str):
        return parts.blob(modality, "text/plain", plain.encode(errors="replace"))
    return parts.blob(modality, mime_type, source.get("bytes"))
