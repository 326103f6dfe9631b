"""What Bedrock says of a call's price, in the same words whichever API and model were used."""

import re

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients.reader import Json, Usage
from opentelemetry_prism.tracing.values import count, identifier

_ACCOUNT = re.compile(r"^(arn:[^:]*:[^:]*:[^:]*:)[^:]+")
_KINDS = ("input", "output", "cacheReadInput", "cacheWriteInput")
_FIELDS = [(f"{kind}Tokens", f"{kind}TokenCount") for kind in _KINDS]
_HEADERS = {
    "inputTokens": "x-amzn-bedrock-input-token-count",
    "outputTokens": "x-amzn-bedrock-output-token-count",
    "cacheReadInputTokens": "x-amzn-bedrock-cache-read-input-token-count",
    "cacheWriteInputTokens": "x-amzn-bedrock-cache-write-input-token-count",
}
_DIGITS = re.compile("[0-9]{1,18}")


def without_account(model: object) -> str | None:
    """A model's id becomes a span's name and a metric's label, so an ARN's account is left empty."""
    if not isinstance(model, str):
        return None
    return _ACCOUNT.sub(r"\1", model) if model.startswith("arn:") else model


def totals(usage: Json) -> Usage:
    """Bedrock counts cached input apart. Converse ends its names in `Tokens`, others in `TokenCount`."""
    uncached, output, read, written = [count(usage.get(one, usage.get(other))) for one, other in _FIELDS]
    return Usage(None if uncached is None else uncached + (read or 0) + (written or 0), output, read, written)


def in_headers(headers: Json) -> Json:
    """The counts, in the form that `totals` takes."""
    return {
        name: int(headers[key]) for name, key in _HEADERS.items() if _DIGITS.fullmatch(headers.get(key, ""))
    }


def serving(tier: object, latency: object) -> dict[str, object]:
    words = {c.SERVICE_TIER: identifier(tier), c.SPEED: identifier(latency)}
    return {key: word.lower() for key, word in words.items() if word}
