"""Content in the form that the GenAI conventions give to messages, whatever API it came from."""

import base64
import json
from collections.abc import Callable

from opentelemetry_prism.instrumentation.clients.reader import Json, entries, fields

# In base64 characters. A prompt is recorded again at every turn, and so is each image in it.
MAX_BLOB_LENGTH = 16_384


def message(role: object, parts: list[Json]) -> Json:
    return {"role": role, "parts": parts}


def answer(parts: list[Json], finish_reason: str | None) -> Json:
    known = {"finish_reason": finish_reason} if finish_reason else {}
    return {**message("assistant", parts), **known}


def text(content: object, kind: str = "text") -> Json:
    return {"type": kind, "content": content}


def tool_call(call_id: object, name: object, arguments: object) -> Json:
    if isinstance(arguments, str):
        arguments = _parsed(arguments)
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def tool_result(call_id: object, response: object, *, failed: bool = False) -> Json:
    part = {"type": "tool_call_response", "id": call_id, "response": response}
    return part | {"is_error": True} if failed else part


def tool(kind: object, definition: Json, schema_field: str = "parameters") -> Json:
    described = {
        "name": definition.get("name"),
        "description": definition.get("description"),
        "parameters": definition.get(schema_field),
    }
    return {"type": kind, **{key: value for key, value in described.items() if value is not None}}


def blob(modality: str | None, mime_type: object, data: object) -> Json:
    """Inline media, as bytes or base64. A large one keeps its `size` in bytes in place of its content."""
    part = _media("blob", modality, mime_type)
    if isinstance(data, bytes | bytearray):
        if len(data) > MAX_BLOB_LENGTH * 3 // 4:
            return {**part, "content": "", "size": len(data)}
        return {**part, "content": base64.b64encode(data).decode()}
    if not isinstance(data, str):  # A path or an open file, which is the library's to read.
        return {**part, "content": ""}
    if len(data) > MAX_BLOB_LENGTH:
        return {**part, "content": "", "size": len(data) * 3 // 4 - data[-2:].count("=")}
    return {**part, "content": data}


def uri(modality: str | None, mime_type: object, address: object) -> Json:
    """Media at an address. A `data:` address holds the media itself, and gives a blob."""
    if isinstance(address, str) and address.startswith("data:"):
        header, _, data = address[len("data:") :].partition(",")
        encoded = data if header.endswith(";base64") else data.encode(errors="replace")
        return blob(modality, header.partition(";")[0] or mime_type, encoded)
    return {**_media("uri", modality, mime_type), "uri": address}


def file(modality: str | None, mime_type: object, file_id: object) -> Json:
    """Media that was uploaded to the provider beforehand."""
    return {**_media("file", modality, mime_type), "file_id": file_id}


def _media(kind: str, modality: str | None, mime_type: object) -> Json:
    """With no `modality`, the MIME type gives it."""
    if not (isinstance(mime_type, str) and mime_type):
        return {"type": kind, "modality": modality or "document"}
    family = mime_type.partition("/")[0]
    modality = modality or (family if family in ("image", "audio", "video") else "document")
    return {"type": kind, "modality": modality, "mime_type": mime_type}


def block(source: Json) -> Json:
    """Text, or only the type of anything else."""
    if "text" in source:
        return text(source["text"])
    if "refusal" in source:
        return text(source["refusal"], "refusal")
    return {"type": source.get("type")}


def of(content: object, convert: Callable[[Json], Json] = block) -> list[Json]:
    """The parts of a content field, which is a string or a list of blocks in every API."""
    if isinstance(content, str):
        return [text(content)] if content else []
    return [convert(fields(entry)) for entry in entries(content)]


def _parsed(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments  # A model may write broken JSON, and a stream may stop half way.
