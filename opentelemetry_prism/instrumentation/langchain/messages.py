"""LangChain's messages, in the form of the GenAI conventions."""

from collections.abc import Iterator
from typing import Any

from opentelemetry_prism.instrumentation.arguments import is_a
from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import Json, fields

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
# Providers also repeat their tool calls among the content blocks.
_TOOL_CALLS = ("tool_call", "tool_use", "function_call")
# The types of media blocks, LangChain's own and the providers', with the modality where the type gives it.
_MEDIA = {
    "image": "image",
    "image_url": "image",
    "input_image": "image",
    "audio": "audio",
    "input_audio": "audio",
    "video": "video",
    "document": "document",
    "file": None,
    "input_file": None,
    "media": None,
}


def request(message: Any) -> Json:
    role = getattr(message, "role", None) or _ROLES.get(message.type, message.type)
    if role == "tool":
        call_id, failed = getattr(message, "tool_call_id", None), getattr(message, "status", None) == "error"
        return parts.message(role, [parts.tool_result(call_id, message.content, failed=failed)])
    return parts.message(role, _parts(message))


def reply(message: Any, finish_reason: str | None) -> Json:
    return parts.answer(_parts(message), finish_reason)


def tool_messages(value: Any) -> Iterator[Any]:
    """Those in a message, a LangGraph `Command`, or a list of either."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from tool_messages(item)
    elif is_a(value, "ToolMessage"):
        yield value
    elif is_a(value, "Command"):
        update = value.update
        yield from tool_messages(update.get("messages") if isinstance(update, dict) else update)


def _parts(message: Any) -> list[Json]:
    blocks = message.content
    if isinstance(blocks, list):
        blocks = [{"text": block} if isinstance(block, str) else block for block in blocks]
    said = [part for part in parts.of(blocks, _part) if part["type"] not in _TOOL_CALLS]
    calls = getattr(message, "tool_calls", ())
    return said + [parts.tool_call(call.get("id"), call["name"], call["args"]) for call in calls]


def _part(block: Json) -> Json:
    kind = block.get("type")
    if kind in ("thinking", "reasoning") and isinstance(block.get(kind), str):
        return parts.text(block[kind], "reasoning")
    return (isinstance(kind, str) and kind in _MEDIA and _media(kind, block)) or parts.block(block)


def _media(kind: str, block: Json) -> Json | None:
    """OpenAI's blocks nest their fields under the type, and Anthropic's under `source`."""
    found = {**block, **fields(block.get(kind)), **fields(block.get("source"))}
    modality, mime_type = _MEDIA[kind], found.get("mime_type") or found.get("media_type")
    if modality and "format" in found:
        mime_type = f"{modality}/{found['format']}"
    for key in ("url", "file_uri", "file_url", "image_url"):
        if isinstance(found.get(key), str):
            return parts.uri(modality, mime_type, found[key])
    if data := found.get("base64") or found.get("data") or found.get("file_data"):
        if found.get("type") == "text":
            return parts.text(data)
        is_address = isinstance(data, str) and data.startswith("data:")
        return (parts.uri if is_address else parts.blob)(modality, mime_type, data)
    file_id = found.get("id") if found.get("source_type") == "id" else found.get("file_id")
    return parts.file(modality, mime_type, file_id) if file_id else None
