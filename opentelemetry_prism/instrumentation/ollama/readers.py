"""Reads Ollama's own API."""

from typing import ClassVar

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
    stop_sequences,
)
from opentelemetry_prism.instrumentation.openai import embeddings, failures, messages
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.tracing.values import count, text

_OUTPUTS = ("content", "thinking", "tool_calls")


class GenerationReader(Reader):
    """For `chat` and `generate`. A whole reply has the form of a stream's last event."""

    parameters: ClassVar[Parameters] = {
        **SAMPLING,
        **{name: ChatReader.parameters[name] for name in ("seed", "frequency_penalty", "presence_penalty")},
        # A negative number stands for no limit.
        "num_predict": (c.REQUEST_MAX_TOKENS, count),
        "format": (c.OUTPUT_TYPE, lambda given: "json" if given else None),
        "think": (c.REQUEST_REASONING_LEVEL, lambda level: text(level) if isinstance(level, str) else None),
    }

    def __init__(self, keeps_content: bool) -> None:
        super().__init__(keeps_content)
        self._last: Json = {}
        self._draft = messages.Draft()

    def request_attributes(self, request: Json) -> dict[str, object]:
        return super().request_attributes({**fields(request.get("options")), **request})

    def read_body(self, body: Json) -> None:
        self.read_event(body)

    def read_event(self, event: Json) -> bool:
        self.model = event.get("model") or self.model
        self.error_type = self.error_type or failures.in_body(event)
        if event.get("done"):
            self._last = event
        delta = fields(event.get("message")) or {**event, "content": event.get("response")}
        if self.keeps_content:
            self._draft.add(delta)
        return any(map(delta.get, _OUTPUTS))

    def usage(self) -> Usage:
        names = ("prompt_eval_count", "eval_count", "prompt_eval_cached_count")
        return Usage(*(count(self._last.get(name)) for name in names))

    def finish_reasons(self) -> list[str]:
        return [reason] if (reason := text(self._last.get("done_reason"))) else []

    def prompt(self, request: Json) -> Prompt:
        sent = [_message(fields(message)) for message in entries(request.get("messages"))]
        if given := parts.of(request.get("prompt")) + parts.of(request.get("suffix")) + _images(request):
            sent.append(parts.message("user", given))
        stop = stop_sequences(fields(request.get("options")).get("stop"))
        return Prompt(sent, parts.of(request.get("system")) or None, messages.tools(request), stop)

    def reply(self) -> list[Json]:
        said = self._draft.parts()
        return [parts.answer(said, text(self._last.get("done_reason")))] if said else []


class EmbeddingsReader(embeddings.EmbeddingsReader):
    """The older `embeddings` has one `prompt` and one `embedding`, and reports no tokens."""

    def read_body(self, body: Json) -> None:
        vectors = entries(body.get("embeddings"))[:1] or [body.get("embedding")]
        usage = {"prompt_tokens": body.get("prompt_eval_count")}
        super().read_body({**body, "usage": usage, "data": [{"embedding": vectors[0]}]})

    def prompt(self, request: Json) -> Prompt:
        return super().prompt({"input": request.get("input", request.get("prompt"))})


def _message(message: Json) -> Json:
    read = messages.read(message)
    return parts.message(read["role"], read["parts"] + _images(message))


def _images(holder: Json) -> list[Json]:
    return [parts.blob("image", None, image) for image in entries(holder.get("images"))]
