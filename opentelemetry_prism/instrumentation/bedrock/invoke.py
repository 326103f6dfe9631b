"""Reads `invoke_model`: a body in the model's own form, and what Bedrock adds around it."""

import json
import re

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.anthropic.messages import MessagesReader
from opentelemetry_prism.instrumentation.bedrock import billing
from opentelemetry_prism.instrumentation.bedrock.bodies import ChoicesReader, CompletionReader, VectorsReader
from opentelemetry_prism.instrumentation.bedrock.converse import ConverseReader
from opentelemetry_prism.instrumentation.clients.reader import Json, Prompt, Reader, Usage, entries, fields

# An ARN may not name its model, so the request's fields tell too.
_EMBEDDING_FIELDS = ("input_type", "dimensions", "normalize", "embeddingTypes", "singleEmbeddingParams")
_IMAGE_MODELS = re.compile(r"stability\.|titan-image|nova-canvas")


class InvokeReader(Reader):
    _body: Reader
    _asked = ""
    _has_guardrail = False
    _was_stopped = False

    def request_attributes(self, request: Json) -> dict[str, object]:
        self._asked, self._has_guardrail = request["model"], bool(request.get("guardrailConfig"))
        self._metrics: Json = {}
        self._body = self._format(request)(self.keeps_content)
        self._body.provider = self.provider
        return self._body.request_attributes(request)

    def read_body(self, body: Json) -> None:
        self._body.read_body(body)
        self._read_additions(body)

    def read_event(self, event: Json) -> bool:
        try:
            chunk = fields(json.loads(event["chunk"]["bytes"]))
        except (KeyError, ValueError):
            return False
        has_output = self._body.read_event(chunk)
        self._read_additions(chunk)
        return has_output

    def usage(self) -> Usage:
        body, headers = self._body, self.headers
        own, bedrocks = body.usage(), billing.totals(self._metrics or billing.in_headers(headers))
        self.id, self.model = body.id, self._answered_by()
        self.attributes.update(body.attributes)
        tier, latency = "x-amzn-bedrock-service-tier", "x-amzn-bedrock-performanceconfig-latency"
        self.attributes.update(billing.serving(headers.get(tier), headers.get(latency)))
        if self._has_guardrail:
            charges = entries(self.attributes.get(c.OTHER_CHARGES))
            self.attributes[c.OTHER_CHARGES] = tuple(sorted({*charges, "guardrail"}))
        # The cache counts are parts of the input, so they come from the same source as it does.
        inputs = bedrocks if own.input_tokens is None else own
        output = bedrocks.output_tokens if own.output_tokens is None else own.output_tokens
        return inputs._replace(output_tokens=output, reasoning_tokens=own.reasoning_tokens)

    def finish_reasons(self) -> list[str]:
        return ["guardrail_intervened"] if self._was_stopped else self._body.finish_reasons()

    def prompt(self, request: Json) -> Prompt:
        return self._body.prompt(request)

    def reply(self) -> list[Json]:
        return self._body.reply()

    def _format(self, request: Json) -> type[Reader]:
        if "prompt" in request:
            return CompletionReader
        if "anthropic_version" in request or "anthropic." in self._asked:
            return MessagesReader
        if "amazon.nova" in self._asked:
            return ConverseReader
        for message in entries(request.get("messages"))[:1]:
            blocks = entries(fields(message).get("content"))
            return ConverseReader if blocks and "type" not in fields(blocks[0]) else ChoicesReader
        return CompletionReader

    def _answered_by(self) -> object:
        """Only Claude is priced under a name that lacks Bedrock's prefix."""
        named = self._body.model
        is_shortened = isinstance(named, str) and named != self._asked and named in self._asked
        return None if is_shortened and "anthropic." not in self._asked else named

    def _read_additions(self, body: Json) -> None:
        self.error_type = self._body.error_type
        if "amazon-bedrock-invocationMetrics" in body:
            self._metrics = fields(body["amazon-bedrock-invocationMetrics"])
        if "amazon-bedrock-guardrailAction" in body:
            self._has_guardrail = True
            self._was_stopped |= body["amazon-bedrock-guardrailAction"] == "INTERVENED"


class _EmbeddingsReader(InvokeReader):
    operation = c.EMBEDDINGS

    def usage(self) -> Usage:
        return Usage(super().usage().input_tokens)

    def _format(self, request: Json) -> type[Reader]:
        return VectorsReader


class _ImagesReader(InvokeReader):
    operation = c.GENERATE_CONTENT

    def _format(self, request: Json) -> type[Reader]:
        return CompletionReader


def reader_for(model: str, body: Json) -> type[Reader] | None:
    """None for a reranker, which is neither a turn of an agent nor billed in tokens."""
    if ".rerank" in model:
        return None
    if "embed" in model or any(map(body.__contains__, _EMBEDDING_FIELDS)):
        return _EmbeddingsReader
    return _ImagesReader if _IMAGE_MODELS.search(model) else InvokeReader
