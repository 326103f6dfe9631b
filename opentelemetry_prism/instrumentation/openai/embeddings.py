"""Reads embeddings."""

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
)
from opentelemetry_prism.instrumentation.openai import failures, usage
from opentelemetry_prism.tracing.values import count, text

_FLOAT_BYTES = 4


class EmbeddingsReader(Reader):
    operation = c.EMBEDDINGS
    parameters: ClassVar[Parameters] = {
        "dimensions": (c.EMBEDDINGS_DIMENSIONS, integer),
        "encoding_format": (c.REQUEST_ENCODING_FORMATS, lambda name: (name,) if text(name) else None),
    }

    _tokens: int | None = None

    def read_body(self, body: Json) -> None:
        self.model = body.get("model")
        self.error_type = failures.in_body(body)
        counts = fields(body.get("usage"))
        # All of the total is input, and Voyage and Jina give nothing else.
        self._tokens = count(counts.get("prompt_tokens", counts.get("total_tokens")))
        self.attributes.update(usage.charge(counts, self.headers))
        for first in entries(body.get("data"))[:1]:
            self.attributes[c.EMBEDDINGS_DIMENSIONS] = _dimensions(fields(first).get("embedding")) or None

    def usage(self) -> Usage:
        return Usage(self._tokens)

    def prompt(self, request: Json) -> Prompt:
        given = request.get("input")
        texts = [given] if isinstance(given, str) else entries(given)
        return Prompt([parts.message("user", [parts.text(each) for each in texts if isinstance(each, str)])])


def _dimensions(vector: object) -> int:
    if isinstance(vector, str):  # base64, which the client asks for by default
        return len(vector.rstrip("=")) * 3 // 4 // _FLOAT_BYTES
    return len(entries(vector))
