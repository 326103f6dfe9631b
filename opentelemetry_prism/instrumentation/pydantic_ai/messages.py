"""A model request and its response as content."""

from typing import Any

from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import Json, Prompt, stop_sequences


def prompt(model: Any, history: Any, settings: Any, parameters: Any) -> Prompt:
    tools = (*getattr(parameters, "function_tools", ()), *getattr(parameters, "output_tools", ()))
    return Prompt(
        [parts.message(role, found) for sent in history for role, found in _entries(sent)],
        parts.of(getattr(history[-1], "instructions", None) if history else None) or None,
        [parts.tool("function", vars(tool), "parameters_json_schema") for tool in tools] or None,
        stop_sequences({**(model.settings or {}), **(settings or {})}.get("stop_sequences")),
    )


def reply(response: Any) -> list[Json]:
    return [parts.answer([part for _, found in _entries(response) for part in found], response.finish_reason)]


def _entries(message: Any) -> list[tuple[str, list[Json]]]:
    found = []
    for part in message.parts:
        match part.part_kind:
            case "system-prompt":
                found.append(("system", [parts.text(part.content)]))
            case "user-prompt":
                items = [part.content] if isinstance(part.content, str) else part.content
                found.append(("user", [known for item in items if (known := _item(item))]))
            case "text":
                found.append(("assistant", [parts.text(part.content)]))
            case "file" if media := _item(part.content):
                found.append(("assistant", [media]))
            case "tool-call":
                found.append(("assistant", [parts.tool_call(part.tool_call_id, part.tool_name, part.args)]))
            case "tool-return":
                found.append(("tool", [parts.tool_result(part.tool_call_id, part.content)]))
    return found


def _item(item: Any) -> Json | None:
    if isinstance(item, str):
        return parts.text(item)
    match kind := getattr(item, "kind", None):
        case "text-content":
            return parts.text(item.content)
        case "binary":
            return parts.blob(None, item.media_type, item.data)
        case "image-url" | "audio-url" | "video-url" | "document-url":
            # Its `media_type` raises for an address whose ending it does not know.
            return parts.uri(kind.removesuffix("-url"), getattr(item, "_media_type", None), item.url)
        case "uploaded-file":
            return parts.file(None, getattr(item, "_media_type", None), item.file_id)
    return None
