"""Reads the Gemini API's JSON."""

import re
from itertools import groupby
from typing import Any, ClassVar

from opentelemetry_prism import conventions as c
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
    real,
    stop_sequences,
)
from opentelemetry_prism.instrumentation.google_genai import usage
from opentelemetry_prism.tracing.values import count, identifier, text

# The finish reasons that say that generation broke down. A filtered or a cut answer is still an answer.
_FAILURES = (
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "MISSING_THOUGHT_SIGNATURE",
    "PUP_LIMITED_DISABLED",
    "TOO_MANY_TOOL_CALLS",
    "UNEXPECTED_TOOL_CALL",
)
_OUTPUT_TYPES = {"text/plain": "text", "application/json": "json"}
_CAPITAL = re.compile("[A-Z]")


def _snake_case(name: str) -> str:
    return _CAPITAL.sub(lambda capital: f"_{capital[0].lower()}", name)


def _field(source: Json, name: str) -> Any:
    """A request may spell a field either way, and clients do."""
    return source[name] if name in source else source.get(_snake_case(name))


def _output_type(mime_type: object) -> str | None:
    given = identifier(mime_type)
    return given and _OUTPUT_TYPES.get(given, given)


def _media_type(modalities: object) -> str | None:
    asked = [str(text(each)).upper() for each in entries(modalities)]
    return "image" if "IMAGE" in asked else "speech" if "AUDIO" in asked else None


def _thinking_level(config: object) -> str | None:
    level = identifier(_field(fields(config), "thinkingLevel"))
    return level and level.lower()


_PARAMETERS: Parameters = {
    "stream": SAMPLING["stream"],
    "temperature": SAMPLING["temperature"],
    "topP": SAMPLING["top_p"],
    "topK": (c.REQUEST_TOP_K, count),  # The library makes a float of it.
    "maxOutputTokens": SAMPLING["max_tokens"],
    "seed": (c.REQUEST_SEED, integer),
    "frequencyPenalty": (c.REQUEST_FREQUENCY_PENALTY, real),
    "presencePenalty": (c.REQUEST_PRESENCE_PENALTY, real),
    "candidateCount": (c.REQUEST_CHOICE_COUNT, lambda n: None if n == 1 else integer(n)),
    "responseMimeType": (c.OUTPUT_TYPE, _output_type),
    "responseModalities": (c.OUTPUT_TYPE, _media_type),
    "thinkingConfig": (c.REQUEST_REASONING_LEVEL, _thinking_level),
}


class GenerationReader(Reader):
    """As a `chat` call, which is what it is to a gateway such as LiteLLM."""

    parameters: ClassVar[Parameters] = {
        spelling: entry for name, entry in _PARAMETERS.items() for spelling in (name, _snake_case(name))
    }

    _requested: object = None
    _grounding: usage.Grounding | None = None

    def __init__(self, keeps_content: bool) -> None:
        super().__init__(keeps_content)
        self._usage: Json = {}
        self._reasons: dict[int, str] = {}
        self._parts: dict[int, list[Json]] = {}

    def request_attributes(self, request: Json) -> dict[str, object]:
        self._requested = request.get("model")
        return super().request_attributes(request)

    def read_body(self, body: Json) -> None:
        self.read_event(body)

    def read_event(self, event: Json) -> bool:
        self.model, self.id = event.get("modelVersion", self.model), event.get("responseId", self.id)
        if counts := fields(event.get("usageMetadata")):
            # Vertex AI also sends chunks whose usage is the traffic type alone.
            self._usage = counts if "promptTokenCount" in counts else {**self._usage, **counts}
        if event.get("error"):
            self.error_type = str(integer(fields(event["error"]).get("code")) or c.UNKNOWN_ERROR)
        elif "promptFeedback" in event and fields(event["promptFeedback"]).get("blockReason"):
            self.error_type = "prompt_blocked"
        for candidate in map(fields, entries(event.get("candidates"))):
            index = integer(candidate.get("index")) or 0
            if reason := text(candidate.get("finishReason")):
                self._reasons[index] = reason
                if reason in _FAILURES:
                    self.error_type = reason.lower()
            if "groundingMetadata" in candidate:
                self._grounding = self._grounding or usage.Grounding()
                self._grounding.read(fields(candidate["groundingMetadata"]))
            if self.keeps_content:
                self._parts.setdefault(index, []).extend(_parts(candidate.get("content")))
        return "candidates" in event

    def usage(self) -> Usage:
        self.attributes.update(usage.details(self._usage))
        if self._grounding is not None:
            self.attributes.update(self._grounding.attributes(text(self.model or self._requested)))
        return usage.totals(self._usage, is_final=bool(self._reasons or self.error_type))

    def finish_reasons(self) -> list[str]:
        return [reason for _, reason in sorted(self._reasons.items())]

    def prompt(self, request: Json) -> Prompt:
        messages = [
            parts.message("assistant" if fields(each).get("role") == "model" else "user", _parts(each))
            for each in entries(request.get("contents"))
        ]
        tools = [each for tool in entries(request.get("tools")) for each in _tools(fields(tool))]
        system, stop = _parts(_field(request, "systemInstruction")), _field(request, "stopSequences")
        return Prompt(messages, system or None, tools or None, stop_sequences(stop))

    def reply(self) -> list[Json]:
        return [parts.answer(_joined(self._parts[at]), self._reasons.get(at)) for at in sorted(self._parts)]


class GenerateContentReader(GenerationReader):
    operation = c.GENERATE_CONTENT


class EmbeddingsReader(Reader):
    operation = c.EMBEDDINGS

    _tokens: int | None = None

    def read_body(self, body: Json) -> None:
        self._tokens = count(fields(body.get("usageMetadata")).get("promptTokenCount"))
        for first in entries(body.get("embeddings"))[:1] or [body.get("embedding")]:
            self.attributes[c.EMBEDDINGS_DIMENSIONS] = len(entries(fields(first).get("values"))) or None

    def usage(self) -> Usage:
        return Usage(self._tokens)

    def prompt(self, request: Json) -> Prompt:
        items = entries(request.get("requests")) or [request]
        return Prompt([parts.message("user", _parts(fields(item).get("content"))) for item in items])


def _tools(tool: Json) -> list[Json]:
    """Any field but the functions turns on one of Google's own tools."""
    functions = [
        parts.tool("function", {"parameters": _field(function, "parametersJsonSchema"), **function})
        for function in map(fields, entries(_field(tool, "functionDeclarations")))
    ]
    hosted = [name for name in map(_snake_case, tool) if name != "function_declarations"]
    return functions + [parts.tool(name, {"name": name}) for name in hosted]


def _parts(content: object) -> list[Json]:
    return [_part(fields(part)) for part in entries(fields(content).get("parts"))]


def _joined(pieces: list[Json]) -> list[Json]:
    """A stream sends one text as many parts."""
    whole: list[Json] = []
    for kind, run in groupby(pieces, lambda part: part["type"]):
        if kind in ("text", "reasoning"):
            whole.append(parts.text("".join(str(part["content"]) for part in run), kind))
        else:
            whole.extend(run)
    return whole


def _part(part: Json) -> Json:
    if "text" in part:
        return parts.text(part["text"], "reasoning" if part.get("thought") else "text")
    if call := fields(_field(part, "functionCall")):
        return parts.tool_call(call.get("id"), call.get("name"), call.get("args"))
    if result := fields(_field(part, "functionResponse")):
        return parts.tool_result(result.get("id"), result.get("response"))
    if media := fields(_field(part, "inlineData")):
        data = media.get("data")
        if isinstance(data, str):  # The library writes the URL-safe alphabet.
            data = data.replace("-", "+").replace("_", "/")
        return parts.blob(None, _field(media, "mimeType"), data)
    if media := fields(_field(part, "fileData")):
        return parts.uri(None, _field(media, "mimeType"), _field(media, "fileUri"))
    return {"type": next(iter(part), None)}
