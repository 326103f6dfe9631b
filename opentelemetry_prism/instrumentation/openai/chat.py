"""Reads chat completions."""

from collections import defaultdict
from typing import ClassVar

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import (
    Json,
    Parameters,
    Prompt,
    Usage,
    entries,
    fields,
    integer,
    output_type,
    real,
    stop_sequences,
)
from opentelemetry_prism.instrumentation.openai import failures, messages
from opentelemetry_prism.instrumentation.openai.generation import PARAMETERS, GenerationReader
from opentelemetry_prism.tracing.values import text

_OUTPUTS = (*messages.TEXTS, "tool_calls", "function_call", "audio", "images")
# A chunk with one of these fields may report a failure, usage or a charge.
_NOTABLE = frozenset(("error", "base_resp", "x_groq", "web_search"))


class ChatReader(GenerationReader):
    constants: ClassVar[Json] = {c.OPENAI_API_TYPE: "chat_completions"}
    parameters: ClassVar[Parameters] = {
        **PARAMETERS,
        "max_completion_tokens": (c.REQUEST_MAX_TOKENS, integer),
        "frequency_penalty": (c.REQUEST_FREQUENCY_PENALTY, real),
        "presence_penalty": (c.REQUEST_PRESENCE_PENALTY, real),
        "seed": (c.REQUEST_SEED, integer),
        "n": (c.REQUEST_CHOICE_COUNT, lambda choices: None if choices == 1 else integer(choices)),
        "reasoning_effort": (c.REQUEST_REASONING_LEVEL, text),
        "response_format": (c.OUTPUT_TYPE, output_type),
    }

    _has_output = False
    _has_own_usage = False
    # True once output has begun, unless content is kept.
    _skips_output = False

    def __init__(self, keeps_content: bool) -> None:
        super().__init__(keeps_content)
        self._reasons: dict[int, str] = {}
        self._drafts: defaultdict[int, messages.Draft] = defaultdict(messages.Draft)

    def read_body(self, body: Json) -> None:
        self._read_envelope(body)
        for choice in entries(body.get("choices")):
            self._read_choice(fields(choice), "message")

    def read_event(self, event: Json) -> bool:
        choices = event.get("choices")
        if self._skips_output and type(choices) is list and len(choices) == 1:
            # Nearly every chunk: one choice, still going, with nothing in it for us.
            choice = choices[0]
            if (
                type(choice) is dict
                and not (choice.get("finish_reason") or event.get("usage"))
                and not ("error" in choice or "usage" in choice)
                and _NOTABLE.isdisjoint(event)
            ):
                return True
        self._read_envelope(event)
        for choice in map(fields, entries(choices)):
            self._read_choice(choice, "delta")
            self._has_output = self._has_output or any(map(fields(choice.get("delta")).get, _OUTPUTS))
        self._skips_output = self._has_output and not self.keeps_content
        return self._has_output

    def usage(self) -> Usage:
        model = text(self.model) or ""
        # These models bill searches or tools of their own, and their usage counts none.
        if model.startswith("gpt-") and "-search" in model:
            self._charges.add("web_search")
        elif model.startswith(("groq/compound", "compound-")):
            self._charges.add("tools")
        return super().usage()

    def finish_reasons(self) -> list[str]:
        return list(map(self._reasons.__getitem__, sorted(self._reasons)))

    def prompt(self, request: Json) -> Prompt:
        sent = [messages.read(fields(message)) for message in entries(request.get("messages"))]
        return Prompt(sent, tools=messages.tools(request), stop=stop_sequences(request.get("stop")))

    def reply(self) -> list[Json]:
        return [parts.answer(self._drafts[at].parts(), self._reasons.get(at)) for at in sorted(self._drafts)]

    def _read_envelope(self, body: Json) -> None:
        super()._read_envelope(body)
        if body.get("web_search"):  # Z.ai lists the results, but not how many searches it made.
            self._charges.add("web_search")
        if body.get("usage"):
            self._has_own_usage = True

    def _read_choice(self, choice: Json, field: str) -> None:
        index = (choice.get("index") and integer(choice["index"])) or 0
        if reason := text(choice.get("finish_reason")):
            self._reasons[index] = reason
        if "error" in choice:
            self.error_type = self.error_type or failures.in_body(choice)
        if reason in failures.FINISH_REASONS and not self.error_type:
            self.error_type = c.UNKNOWN_ERROR if reason == "error" else reason
        if choice.get("usage") and not self._has_own_usage:  # Moonshot's streams
            self._usage = choice["usage"]
        if self.keeps_content:
            self._drafts[index].add(fields(choice.get(field)), is_whole=field == "message")
