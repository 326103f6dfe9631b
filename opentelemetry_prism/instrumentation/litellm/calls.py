"""One call of LiteLLM's, with its retries.

A request in a format that we have a reader for is an attempt with its own span, as is one that `openai`
sends. The call itself has a span only if there was no such attempt.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import httpx

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.clients import attempts
from opentelemetry_prism.instrumentation.clients.attempts import Attempt
from opentelemetry_prism.instrumentation.clients.reader import Json, Reader, Usage, fields
from opentelemetry_prism.instrumentation.litellm import wire
from opentelemetry_prism.instrumentation.patches import Step
from opentelemetry_prism.tracing import content
from opentelemetry_prism.tracing.fallback import FallbackCall

# LiteLLM's names for providers, where the conventions have another.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "azure_text": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "bedrock_mantle": "aws.bedrock",
    "cohere_chat": "cohere",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "ollama_chat": "ollama",
    "text-completion-openai": "openai",
    "vertex_ai": "gcp.vertex_ai",
    "vertex_ai_beta": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "watsonx_text": "ibm.watsonx.ai",
    "xai": "x_ai",
}
_READING = Guard("Reading a LiteLLM response")


class Call(FallbackCall):
    # False for a mock response, a cache hit, and a call that fails before it has a request.
    is_sent = False
    # The provider, for an `openai` client whose host does not tell it.
    routed_to: str | None = None
    is_reading = False
    has_chunks = False
    _attempt: Attempt | None = None
    _address: str | None = None
    _last_seen: int | None = None

    def __init__(self, api: type[Reader], request: Json, failures: int = 0) -> None:
        """`failures` counts the earlier tries that were calls of their own."""
        self._reader, self._request, self._attempts = api(content.enabled()), request, failures
        attributes = self._reader.request_attributes(request)
        attributes.pop(c.OPENAI_API_TYPE, None)
        super().__init__(
            operation=api.operation, attempt=failures + 1 if failures else None, attributes=attributes
        )
        # The latest counts in each response. Some providers take a request for each text to embed.
        self._usage: dict[int, Usage] = {}
        self._details: dict[str, object] = {}

    def sending(self, details: Json, address: object = None) -> None:
        """LiteLLM has chosen the model and the provider, and is about to call it."""
        provider: Any = details.get("custom_llm_provider")
        self.routed_to = _PROVIDERS.get(provider, provider)
        self._arguments = (details["model"], self.routed_to, *self._arguments[2:])
        self._address = str(address).partition("?")[0]
        was_sent, self.is_sent = self.is_sent, True
        if self._reader.keeps_content and not was_sent:
            self.set_request(*self._reader.prompt(self._request))

    def post(self, address: str, body: object, streams: bool) -> Step | None:
        url, (model, provider, *_) = httpx.URL(address), self._arguments
        api = wire.reader_for(url.path, str(model))
        if api is None or api.operation != self._reader.operation:
            # LiteLLM also posts for access tokens and for facts about a model.
            is_ours = api is not None or address.partition("?")[0] == self._address
            return contextlib.nullcontext(partial(self._receive, streams)) if is_ours else None
        self._end_attempt(None, None)
        self._attempts += 1
        request = wire.parse(body) if isinstance(body, str | bytes) else fields(body)
        sending = attempts.begin(
            api,
            {"model": model, **request, **fields(request.get("generationConfig")), "stream": streams},
            provider=provider or "",
            url=url,
            number=self._attempts,
            known_peers={},
        )
        return sending and self._attempting(sending)

    @guarded("Reading a LiteLLM response")
    def read_result(self, result: Any) -> None:
        if self.is_sent and not self.covered and hasattr(result, "model_dump"):
            self._reader.read_body(result.model_dump(warnings=False))

    @guarded("Reading a LiteLLM stream")
    def read_chunk(self, chunk: Any) -> None:
        self.heard()
        self.has_chunks = True
        if not self.covered and self._reader.read_event(chunk.model_dump(warnings=False)):
            self.first_chunk()

    def heard(self) -> None:
        self._last_seen = time.time_ns()

    def set_reading(self, is_reading: bool) -> None:
        self.is_reading = is_reading
        if self._attempt is not None:
            self._attempt.is_reading = is_reading

    def cancel(self, end_time: int | None = None) -> None:
        """Without a time, the stream was left behind, and the call ends when it was last heard of."""
        if self._attempt is not None:
            self._attempt.cancel(end_time)
        if not self._reader.finish_reasons():
            self._decide(c.CANCELLED)
        self.end(None, end_time or self._last_seen)

    def end(self, error: BaseException | str | None = None, end_time: int | None = None) -> None:
        self._end_attempt(error, end_time)
        self.covered = self.covered or not self.is_sent
        if self.is_open and not self.covered:
            self._record()
        # LiteLLM's background tasks keep the context, and so this call.
        self._request = {}
        super().end(error, end_time)

    def _end_attempt(self, error: BaseException | str | None, end_time: int | None) -> None:
        attempt, self._attempt = self._attempt, None
        if attempt is not None:
            attempt.end(error, end_time)

    @contextlib.contextmanager
    def _attempting(self, sending: attempts.Sending) -> Iterator[Callable[[Any], object]]:
        attempt = sending.attempt

        def receive(response: Any) -> None:
            attempt.receive(response)
            if attempt.is_awaited:
                self._attempt, attempt.is_reading = attempt, self.is_reading
                with _READING:
                    response._decoder = wire.Tap(response, attempt.read_event)

        with sending:
            try:
                yield receive
            except httpx.HTTPStatusError as error:
                attempt.receive(error.response)
                raise

    @guarded("Reading a LiteLLM response")
    def _receive(self, streams: bool, response: Any) -> None:
        url = response.request.url
        port = url.port or attempts.DEFAULT_PORTS.get(url.scheme)
        self.set_attributes({c.SERVER_ADDRESS: url.host, c.SERVER_PORT: port})
        self._attempts += 1
        note = partial(self._note_usage, self._attempts)
        if streams:
            response._decoder = wire.Tap(response, note)
        else:
            if (usage := wire.usage_in_headers(response.headers)) is not None:
                self._usage[self._attempts] = usage
            note(wire.parse(response.content))

    def _note_usage(self, number: int, body: Json) -> None:
        if (usage := wire.usage_in(body, self._details)) is not None:
            self._usage[number] = usage

    @guarded("Recording a LiteLLM response")
    def _record(self) -> None:
        total, output, cached, written, reasoning = map(
            _sum, zip(Usage(), *self._usage.values(), strict=True)
        )
        self.set_usage(total, output, cached or None, written or None, reasoning or None)
        if len(self._usage) == 1:
            self.set_attributes(self._details)
        # LiteLLM makes up a response's id, and gives the request's model as its model.
        self.set_response(finish_reasons=self._reader.finish_reasons())
        self.set_attributes({c.EMBEDDINGS_DIMENSIONS: self._reader.attributes.get(c.EMBEDDINGS_DIMENSIONS)})
        if self._reader.keeps_content:
            self.set_reply(self._reader.reply() or None)


def _sum(counts: tuple[int | None, ...]) -> int | None:
    known = [tokens for tokens in counts if tokens is not None]
    return sum(known) if known else None
