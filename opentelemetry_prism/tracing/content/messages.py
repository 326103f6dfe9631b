"""Messages in the conventions' form. Integrations give that form, and an app may give a plainer one."""

from typing import Any

Part = dict[str, Any]
Message = dict[str, Any]


def normalised(value: object, role: str) -> list[Message]:
    """Each has a `role` and `parts`. The parts are still the app's own objects."""
    return [_message(item, role) for item in _items(value)]


def parts(value: object) -> list[Part]:
    return [item if _is_part(item) else {"type": "text", "content": item} for item in _items(value)]


def said(found: list[Part]) -> object:
    """The text among these parts, or None. Hidden reasoning is no text."""
    texts: list[Any] = [
        part.get("content", part.get("text")) for part in found if part["type"] in ("text", "refusal")
    ]
    if all(isinstance(text, str) for text in texts):
        return "\n".join(texts) or None
    return texts[0] if len(texts) == 1 else texts


def tool_names(tools: object) -> list[object]:
    found = (tool.get("function", tool) if isinstance(tool, dict) else tool for tool in _items(tools))
    return [tool.get("name") or tool.get("type") if isinstance(tool, dict) else tool for tool in found]


def _message(item: object, role: str) -> Message:
    if not isinstance(item, dict) or "role" not in item:
        return {"role": role, "parts": parts(item)}
    reason = {"finish_reason": item["finish_reason"]} if "finish_reason" in item else {}
    return {"role": item["role"], "parts": parts(item.get("parts", item.get("content"))), **reason}


def _items(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _is_part(item: object) -> bool:
    return isinstance(item, dict) and "type" in item
