"""Reads the `invoke_model` bodies that no other API has: prompts with their completions, and embeddings."""

from collections import defaultdict
from typing import ClassVar

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.bedrock.converse import PARAMETERS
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
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.tracing.values import count, text


def _first(source: Json, *names: str) -> object:
    return next(filter(None, map(source.get, names)), None)


def _asked(*texts: object) -> list[Json]:
    found = [parts.text(each) for each in texts if isinstance(each, str)]
    return [parts.message("user", found)] if found else []


class CompletionReader(Reader):
    """Llama, Mistral, Titan, Command, DeepSeek and the oldest Claude differ only in the names of fields."""

    parameters = PARAMETERS

    _input: int | None = None
    _output: int | None = None

    def __init__(self, keeps_content: bool) -> None:
        super().__init__(keeps_content)
        self._reasons: dict[int, str] = {}
        self._texts: defaultdict[int, list[str]] = defaultdict(list)

    def request_attributes(self, request: Json) -> dict[str, object]:
        return super().request_attributes({**request, **fields(request.get("textGenerationConfig"))})

    def read_body(self, body: Json) -> None:
        self.read_event(body)

    def read_event(self, event: Json) -> bool:
        has_output = False
        choices = entries(_first(event, "outputs", "results", "generations", "choices")) or (event,)
        for index, choice in enumerate(map(fields, choices)):
            if reason := text(_first(choice, "stop_reason", "completionReason", "finish_reason")):
                self._reasons[index] = reason
                # Until then, Llama's stream counts only what it has sent so far.
                self._output = count(choice.get("generation_token_count"))
            if isinstance(piece := _first(choice, "generation", "text", "outputText", "completion"), str):
                has_output = True
                if self.keeps_content:
                    self._texts[index].append(piece)
        self._input = count(_first(event, "prompt_token_count", "inputTextTokenCount")) or self._input
        return has_output

    def usage(self) -> Usage:
        return Usage(self._input, self._output)

    def finish_reasons(self) -> list[str]:
        return list(self._reasons.values())

    def prompt(self, request: Json) -> Prompt:
        settings = {**request, **fields(request.get("textGenerationConfig"))}
        stop = stop_sequences(_first(settings, "stop", "stop_sequences", "stopSequences"))
        return Prompt(_asked(_first(request, "prompt", "inputText", "message")), stop=stop)

    def reply(self) -> list[Json]:
        return [
            parts.answer([parts.text("".join(pieces))], self._reasons.get(index))
            for index, pieces in self._texts.items()
        ]


class ChoicesReader(ChatReader):
    """Chat completions. Mistral's say `stop_reason`, and `message` in a stream too."""

    def read_body(self, body: Json) -> None:
        super().read_body(_as_openai(body))

    def read_event(self, event: Json) -> bool:
        return super().read_event(_as_openai(event))


def _as_openai(body: Json) -> Json:
    choices = [
        {"delta": each.get("message"), **each, "finish_reason": _first(each, "finish_reason", "stop_reason")}
        for each in map(fields, entries(body.get("choices")))
    ]
    return {**body, "choices": choices}


class VectorsReader(Reader):
    """Titan's, Nova's and Cohere's embeddings."""

    parameters: ClassVar[Parameters] = dict.fromkeys(
        ("dimensions", "output_dimension"), (c.EMBEDDINGS_DIMENSIONS, integer)
    )

    _tokens: int | None = None

    def read_body(self, body: Json) -> None:
        self._tokens = count(body.get("inputTextTokenCount"))
        several = body.get("embeddings")
        # Packed kinds have fewer numbers than dimensions, so only floats are counted.
        first = next(iter(entries(fields(several).get("float", several))), None)
        vector = body.get("embedding") or fields(first).get("embedding", first)
        if dimensions := len(entries(vector)):
            self.attributes[c.EMBEDDINGS_DIMENSIONS] = dimensions

    def usage(self) -> Usage:
        return Usage(self._tokens)

    def prompt(self, request: Json) -> Prompt:
        novas = fields(fields(request.get("singleEmbeddingParams")).get("text")).get("value")
        return Prompt(_asked(request.get("inputText"), novas, *entries(request.get("texts"))))
