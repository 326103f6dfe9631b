"""Reads both versions of Cohere's API."""

from typing import ClassVar

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import (
    Json,
    Parameters,
    Prompt,
    Reader,
    Usage,
    entries,
    fields,
    integer,
    stop_sequences,
)
from opentelemetry_prism.instrumentation.openai import chat, embeddings, failures, messages
from opentelemetry_prism.tracing.values import count, text

_FAILURES = frozenset(("ERROR", "ERROR_TOXIC", "ERROR_LIMIT", "TIMEOUT"))
_OUTPUTS = ("content-delta", "tool-plan-delta", "tool-call-start")
_FIRST_OUTPUTS = ("text-generation", "tool-calls-chunk", "tool-calls-generation")
_FIRST_ROLES = {"CHATBOT": "assistant", "USER": "user", "SYSTEM": "system", "TOOL": "tool"}
# The types of embedding that have one number for each dimension.
_UNPACKED = ("float", "float_", "int8", "uint8", "base64")


class ChatReader(Reader):
    parameters: ClassVar[Parameters] = {
        **chat.ChatReader.parameters,
        "p": chat.ChatReader.parameters["top_p"],
        "k": chat.ChatReader.parameters["top_k"],
    }

    _reason: str | None = None

    def __init__(self, keeps_content: bool) -> None:
        super().__init__(keeps_content)
        self._usage: Json = {}
        self._draft = messages.Draft()

    def read_body(self, body: Json) -> None:
        self.id = body.get("id")
        self._read_ending(body, body.get("usage") or body.get("meta"))
        if self.keeps_content:
            self._draft.add(fields(body.get("message")))

    def read_event(self, event: Json) -> bool:
        kind, delta = event.get("type"), fields(event.get("delta"))
        if kind == "message-start":
            self.id = event.get("id")
        elif kind == "message-end":
            self._read_ending(delta, delta.get("usage"))
        elif "error" in event:
            self._read_ending(event, None)
        elif self.keeps_content:
            message = fields(delta.get("message"))
            calls = (
                [{**call, "index": event.get("index")}] if (call := fields(message.get("tool_calls"))) else []
            )
            self._draft.add(
                {**message, "content": [message.get("content")], "tool_calls": calls}, is_whole=False
            )
        return kind in _OUTPUTS

    def usage(self) -> Usage:
        """The conventions ask for the billed counts. These leave out the prompt that Cohere adds."""
        processed, billed = fields(self._usage.get("tokens")), fields(self._usage.get("billed_units"))
        counts = billed if count(billed.get("input_tokens")) is not None else processed
        given, whole = count(counts.get("input_tokens")), count(processed.get("input_tokens"))
        cached = count(self._usage.get("cached_tokens"))
        if whole and whole != given and cached is not None:
            # The cached tokens are a part of those processed. How many of them are billed is not told.
            self.attributes[c.CACHE_HIT_RATE] = cached / whole if cached <= whole else None
            cached = None
        if count(billed.get("search_units")):
            self.attributes[c.OTHER_CHARGES] = ("search_units",)
        return Usage(given, count(counts.get("output_tokens")), cached)

    def finish_reasons(self) -> list[str]:
        return [self._reason] if self._reason else []

    def prompt(self, request: Json) -> Prompt:
        sent = [messages.read(fields(message)) for message in entries(request.get("messages"))]
        return Prompt(sent, tools=messages.tools(request), stop=stop_sequences(request.get("stop_sequences")))

    def reply(self) -> list[Json]:
        return [parts.answer(said, self._reason)] if (said := self._draft.parts()) else []

    def _read_ending(self, ending: Json, usage: object) -> None:
        self._usage = fields(usage) or self._usage
        self._reason = text(ending.get("finish_reason")) or self._reason
        self.error_type = self._reason if self._reason in _FAILURES else failures.in_body(ending)


class FirstChatReader(ChatReader):
    """Version 1. A stream's last event repeats the whole reply."""

    def read_body(self, body: Json) -> None:
        self.id = body.get("generation_id") or self.id
        self._read_ending(body, body.get("meta"))
        if self.keeps_content and (body.get("text") or body.get("tool_calls")):
            self._draft = messages.Draft()
            self._draft.add({"content": body.get("text"), "tool_calls": _calls(body)})

    def read_event(self, event: Json) -> bool:
        kind = event.get("event_type")
        if kind in ("stream-start", "stream-end") or "error" in event:
            self.read_body({**fields(event.get("response")), **event})
        elif kind == "text-generation" and self.keeps_content:
            self._draft.add({"content": event.get("text")})
        return kind in _FIRST_OUTPUTS

    def prompt(self, request: Json) -> Prompt:
        turns = [*map(fields, entries(request.get("chat_history")))]
        turns += [{"role": "USER", "message": request.get("message")}]
        turns += [{"role": "TOOL", "tool_results": request.get("tool_results")}]
        sent = [message for message in map(_turn, turns) if message["parts"]]
        tools = [
            parts.tool("function", fields(tool), "parameter_definitions")
            for tool in entries(request.get("tools"))
        ]
        stop = stop_sequences(request.get("stop_sequences"))
        return Prompt(sent, parts.of(request.get("preamble")) or None, tools or None, stop)


class EmbeddingsReader(embeddings.EmbeddingsReader):
    parameters: ClassVar[Parameters] = {
        "output_dimension": (c.EMBEDDINGS_DIMENSIONS, integer),
        "embedding_types": (
            c.REQUEST_ENCODING_FORMATS,
            lambda names: tuple(filter(None, map(text, entries(names)))) or None,
        ),
    }

    def read_body(self, body: Json) -> None:
        given, billed = body.get("embeddings"), fields(fields(body.get("meta")).get("billed_units"))
        vectors = entries(given) or entries(next(filter(None, map(fields(given).get, _UNPACKED)), None))
        data = [{"embedding": first} for first in vectors[:1]]
        super().read_body({**body, "usage": {"prompt_tokens": billed.get("input_tokens")}, "data": data})
        self.id = body.get("id")
        if count(billed.get("images")) or count(billed.get("image_tokens")):
            self.attributes[c.OTHER_CHARGES] = ("images",)

    def prompt(self, request: Json) -> Prompt:
        blocks = [
            block for each in entries(request.get("inputs")) for block in entries(fields(each).get("content"))
        ]
        return super().prompt(
            {"input": [*entries(request.get("texts")), *(fields(b).get("text") for b in blocks)]}
        )


def _calls(holder: Json) -> list[Json]:
    calls = map(fields, entries(holder.get("tool_calls")))
    return [{"function": {"name": call.get("name"), "arguments": call.get("parameters")}} for call in calls]


def _turn(turn: Json) -> Json:
    said = messages.read({"content": turn.get("message"), "tool_calls": _calls(turn)})["parts"]
    results = [
        parts.tool_result(None, fields(each).get("outputs")) for each in entries(turn.get("tool_results"))
    ]
    return parts.message(_FIRST_ROLES.get(str(turn.get("role"))), said + results)
