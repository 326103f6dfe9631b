"""Reads what a provider sent to LiteLLM. Its own results will not do: it fills gaps in usage with guesses."""

import base64
import json
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.anthropic.messages import MessagesReader
from opentelemetry_prism.instrumentation.bedrock import billing
from opentelemetry_prism.instrumentation.bedrock.invoke import InvokeReader
from opentelemetry_prism.instrumentation.clients.reader import Json, Reader, Usage, entries, fields
from opentelemetry_prism.instrumentation.google_genai import readers as gemini
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.openai.embeddings import EmbeddingsReader
from opentelemetry_prism.instrumentation.openai.responses import ResponsesReader
from opentelemetry_prism.tracing.values import count, identifier


class _InvokeReader(InvokeReader):
    """Takes events as they are on the wire, where botocore would have decoded them."""

    def read_event(self, event: Json) -> bool:
        return super().read_event({"chunk": {"bytes": base64.b64decode(event.get("bytes") or "")}})


_APIS: dict[str, type[Reader]] = {
    r"/chat/completions$": ChatReader,
    r"/responses$": ResponsesReader,
    r"/v1/embeddings$": EmbeddingsReader,
    r"/v1/messages$|/anthropic/models/[^/]+:(streamR|r)awPredict$": MessagesReader,
    r":(streamG|g)enerateContent$": gemini.GenerationReader,
    r":(embedContent|batchEmbedContents)$": gemini.EmbeddingsReader,
    r"/model/.+/invoke(-with-response-stream)?$": _InvokeReader,
}
# An AWS event: its whole length, its headers' length and a checksum, then headers, payload and a checksum.
_PRELUDE = struct.Struct(">II4x")
_CHECKSUM_BYTES = 4


def reader_for(path: str, model: str) -> type[Reader] | None:
    # Behind a gateway, the path of a call to Vertex AI need not name the model's maker.
    if model.startswith("claude") and path.endswith((":rawPredict", ":streamRawPredict")):
        return MessagesReader
    return next((api for pattern, api in _APIS.items() if re.search(pattern, path)), None)


def usage_in_headers(headers: Json) -> Usage | None:
    """Bedrock sends these with every model's body."""
    counts = billing.in_headers(headers)
    return billing.totals(counts) if counts else None


def usage_in(body: Json, details: dict[str, object]) -> Usage | None:
    """The counts in a body or event of an API with no reader. What else sets the price goes to `details`."""
    # Cohere ends a stream with a `delta`, or in its first API with the whole `response`.
    inner = fields(body.get("delta") or body.get("response"))
    usage = fields(body.get("usage") or body.get("meta") or inner.get("usage") or inner.get("meta"))
    if count(usage.get("inputTokens")) is not None:  # Bedrock Converse
        details.update(_converse_details(body, usage))
        return billing.totals(usage)
    if "prompt_tokens" in usage or "completion_tokens" in usage:
        reader = ChatReader(keeps_content=False)
        reader.read_body({**body, "usage": usage})
        totals = reader.usage()
        details.update(reader.attributes)
        return totals
    cohere = fields(usage.get("tokens") or usage.get("billed_units"))
    pairs = (
        (cohere.get("input_tokens"), cohere.get("output_tokens")),
        (body.get("prompt_eval_count"), body.get("eval_count")),  # Ollama
        (body.get("inputTextTokenCount"), None),  # Amazon Titan
        (_embedded_on_vertex(body), None),
    )
    found = (Usage(count(inputs), count(outputs)) for inputs, outputs in pairs)
    return next((each for each in found if each != Usage()), None)


def _embedded_on_vertex(body: Json) -> int | None:
    """Each text has its own count."""
    vectors = (fields(fields(each).get("embeddings")) for each in entries(body.get("predictions")))
    counts = [count(fields(vector.get("statistics")).get("token_count")) for vector in vectors]
    return sum(filter(None, counts)) if counts and None not in counts else None


def _converse_details(body: Json, usage: Json) -> dict[str, object]:
    writes = map(fields, entries(usage.get("cacheDetails")))
    lasting = sum(count(each.get("inputTokens")) or 0 for each in writes if each.get("ttl") == "1h")
    return {
        c.CACHE_WRITE_1H_TOKENS: lasting or None,
        c.SERVICE_TIER: identifier(fields(body.get("serviceTier")).get("type")),
        c.SPEED: identifier(fields(body.get("performanceConfig")).get("latency")),
    }


class Tap:
    """Takes the place of an httpx response's decoder, and shows a listener each JSON event that passes."""

    def __init__(self, response: Any, listener: Callable[[Json], object]) -> None:
        self._decoder, self._listener, self._rest = response._get_content_decoder(), listener, bytearray()
        self._is_framed = "vnd.amazon.eventstream" in response.headers.get("content-type", "")

    def decode(self, data: bytes) -> bytes:
        decoded: bytes = self._decoder.decode(data)
        self._read(decoded)
        return decoded

    def flush(self) -> bytes:
        decoded: bytes = self._decoder.flush()
        self._read(decoded + b"\n")
        return decoded

    @guarded("Reading a model's stream")
    def _read(self, data: bytes) -> None:
        self._rest += data
        for payload in self._frames() if self._is_framed else self._lines():
            if event := parse(payload):
                self._listener(event)

    def _lines(self) -> Iterator[bytearray]:
        """Server-sent events, or one JSON object a line."""
        while (end := self._rest.find(b"\n")) >= 0:
            line = self._rest[:end]
            del self._rest[: end + 1]
            yield line.removeprefix(b"data:")

    def _frames(self) -> Iterator[bytearray]:
        while len(self._rest) >= _PRELUDE.size:
            length, headers = _PRELUDE.unpack_from(self._rest)
            if not _PRELUDE.size < length <= len(self._rest):
                return
            payload = self._rest[_PRELUDE.size + headers : length - _CHECKSUM_BYTES]
            del self._rest[:length]
            yield payload


def parse(payload: str | bytes | bytearray) -> Json:
    try:
        return fields(json.loads(payload))
    except ValueError:
        return {}
