"""Usage in a provider's own form, which a framework has passed on from a client that is not traced."""

import re
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.anthropic.messages import MessagesReader
from opentelemetry_prism.instrumentation.clients.reader import Json, Reader, Usage, fields
from opentelemetry_prism.instrumentation.google_genai.readers import GenerationReader
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.openai.responses import ResponsesReader
from opentelemetry_prism.tracing.values import count

_WORD_START = re.compile("_([a-z])")


def attributes(reply: Json) -> dict[str, Any]:
    """The counts, tier and charge in a reply, read as the traced client of its API would read them."""
    usage = fields(reply.get("usage"))
    reader: Reader
    if "prompt_tokens" in usage or "completion_tokens" in usage:
        reader = ChatReader(False)
    elif "input_tokens_details" in usage:
        reader = ResponsesReader(False)
    elif "input_tokens" in usage or "output_tokens" in usage:
        reader = MessagesReader(False)
    elif "inputTokens" in usage:
        return _known(_converse(usage), {})
    elif counts := fields(reply.get("usage_metadata")):
        reader, reply = GenerationReader(False), {"usageMetadata": _camel_case(counts)}
    else:
        return {}
    reader.read_body(reply)
    return _known(reader.usage(), reader.attributes)


def _known(totals: Usage, details: Json) -> dict[str, Any]:
    found = {**details, **dict(zip(c.USAGE, totals, strict=True))}
    return {key: value for key, value in found.items() if value is not None}


def _converse(usage: Json) -> Usage:
    """Bedrock counts cached input apart."""
    kinds = ("input", "output", "cacheReadInput", "cacheWriteInput")
    uncached, output, read, written = (count(usage.get(f"{kind}Tokens")) for kind in kinds)
    return Usage(None if uncached is None else uncached + (read or 0) + (written or 0), output, read, written)


def _camel_case(value: Any) -> Any:
    """Google's objects as they were on the wire."""
    if isinstance(value, dict):
        return {
            _WORD_START.sub(lambda found: found[1].upper(), key): _camel_case(item)
            for key, item in value.items()
            if item is not None
        }
    return list(map(_camel_case, value)) if isinstance(value, list) else getattr(value, "value", value)
