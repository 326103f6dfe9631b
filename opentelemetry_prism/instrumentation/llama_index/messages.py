"""LlamaIndex's messages and prompts, in the form of the GenAI conventions."""

from typing import Any

from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import Json

# Each type of media block, and its field for inline data.
_MEDIA = {"image": "image", "audio": "audio", "video": "video", "document": "data"}


def request(sent: object) -> list[Json] | None:
    if isinstance(sent, str):
        return [parts.message("user", parts.of(sent))]
    if isinstance(sent, list | tuple):
        return [parts.message(message.role.value, _parts(message)) for message in sent]
    return None


def reply(response: Any) -> Json:
    return parts.answer(
        _parts(response.message) if hasattr(response, "message") else parts.of(response.text), None
    )


def _parts(message: Any) -> list[Json]:
    if message.role.value == "tool":
        return [parts.tool_result(message.additional_kwargs.get("tool_call_id"), message.content)]
    return list(map(_part, message.blocks))


def _part(block: Any) -> Json:
    if block.block_type == "tool_call":
        return parts.tool_call(block.tool_call_id, block.tool_name, block.tool_kwargs)
    if block.block_type == "thinking" and block.content:
        return parts.text(block.content, "reasoning")
    if block.block_type in _MEDIA:
        return _media(block.block_type, block)
    return parts.text(block.text) if block.block_type == "text" else {"type": block.block_type}


def _media(modality: str, block: Any) -> Json:
    mime_type = getattr(block, f"{modality}_mimetype", None)
    if audio_format := getattr(block, "format", None):
        mime_type = f"{modality}/{audio_format}"
    data = getattr(block, _MEDIA[modality])
    if data is None and (address := block.url or block.path):
        return parts.uri(modality, mime_type, str(address))
    # A block turns the bytes that it is given into base64.
    return parts.blob(modality, mime_type, data.decode("latin-1") if isinstance(data, bytes) else data)
