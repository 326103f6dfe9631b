"""Messages and tools in the form of chat completions, which other APIs follow closely."""

from collections import defaultdict
from typing import Any, NamedTuple

from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import Json, entries, fields, integer
from opentelemetry_prism.instrumentation.openai import media

# Each field that holds text, with the type of its part. `thinking` is Ollama's, and `tool_plan` Cohere's.
TEXTS = {
    **dict.fromkeys(("reasoning_content", "reasoning", "thinking", "tool_plan"), "reasoning"),
    "content": "text",
    "refusal": "refusal",
}


class _Call(NamedTuple):
    id: Any
    name: Any
    # Pieces of JSON text, or the whole object.
    arguments: list[Any]

    def part(self) -> Json:
        whole = next((each for each in self.arguments if not isinstance(each, str)), None)
        return parts.tool_call(self.id, self.name, "".join(self.arguments) if whole is None else whole)


class Draft:
    """A message put together from its deltas. A whole message is one delta."""

    def __init__(self) -> None:
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._calls: list[_Call] = []
        self._open_calls: dict[int, _Call] = {}
        self._media: list[Json] = []

    def add(self, delta: Json, *, is_whole: bool = True) -> None:
        """With `is_whole`, no later delta goes on with this one's audio or tool calls."""
        for field in TEXTS:
            self._add_text(field, delta.get(field))
        for block in map(fields, entries(delta.get("content"))):
            self._add_text("thinking", media.thought(block))
            self._add_text("content", block.get("text"))
        if audio := fields(delta.get("audio")):
            self._add_text("content", audio.get("transcript"))
            if is_whole and "data" in audio:
                self._media.append(parts.blob("audio", None, audio["data"]))
        self._media += [media.part(fields(image)) for image in entries(delta.get("images"))]
        for position, call in enumerate(map(fields, entries(delta.get("tool_calls")))):
            index = integer(call.get("index"))
            self._add_call(call, position if index is None else index, is_whole)

    def parts(self) -> list[Json]:
        return [
            *(parts.text("".join(pieces), TEXTS[field]) for field, pieces in self._texts.items()),
            *self._media,
            *(call.part() for call in self._calls),
        ]

    def _add_text(self, field: str, piece: object) -> None:
        if piece and isinstance(piece, str):
            self._texts[field].append(piece)

    def _add_call(self, delta: Json, index: int, is_whole: bool) -> None:
        details, call = _details(delta), self._open_calls.get(index)
        # Mistral's client gives every call the index 0.
        if is_whole or call is None or (details.get("name") and delta.get("id") not in (None, "", call.id)):
            call = self._open_calls[index] = _Call(delta.get("id"), details.get("name"), [])
            self._calls.append(call)
        if isinstance(piece := details.get("arguments", details.get("input")), str | dict):
            call.arguments.append(piece)


def read(message: Json) -> Json:
    if message.get("role") == "tool":
        return parts.message("tool", [parts.tool_result(message.get("tool_call_id"), message.get("content"))])
    calls = Draft()
    calls.add({"tool_calls": message.get("tool_calls")})
    return parts.message(message.get("role"), parts.of(message.get("content"), media.part) + calls.parts())


def tools(request: Json) -> list[Json] | None:
    found = [
        parts.tool(tool.get("type"), _details(tool)) for tool in map(fields, entries(request.get("tools")))
    ]
    found += [parts.tool("function", fields(function)) for function in entries(request.get("functions"))]
    return found or None


def _details(tool: Json) -> Json:
    return fields(tool.get("function") or tool.get("custom"))
