"""What a reply says was billed: LangChain's `usage_metadata`, and the provider's own usage if it is there."""

from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation import raw_usage
from opentelemetry_prism.instrumentation.clients.reader import Json, entries, fields
from opentelemetry_prism.tracing.values import count, identifier

# langchain-openai puts these tiers in front of the details' names.
_TIERS = ("priority", "flex")
_INPUT_PARTS = {
    "text": c.TEXT_INPUT_TOKENS,
    "image": c.IMAGE_INPUT_TOKENS,
    "audio": c.AUDIO_INPUT_TOKENS,
    "video": c.VIDEO_INPUT_TOKENS,
    "ephemeral_1h_input_tokens": c.CACHE_WRITE_1H_TOKENS,
}
_OUTPUT_PARTS = {
    "text": c.TEXT_OUTPUT_TOKENS,
    "image": c.IMAGE_OUTPUT_TOKENS,
    "audio": c.AUDIO_OUTPUT_TOKENS,
    "video": c.VIDEO_OUTPUT_TOKENS,
}


def attributes(message: Any, facts: Json) -> dict[str, Any]:
    """`facts` is the reply's metadata."""
    own = facts.get("token_usage") or facts.get("usage")
    found = raw_usage.attributes({"model": facts.get("model_name"), **facts, "usage": own})
    if facts.get("object") == "response":
        # The Responses API's own tools are billed by the call, and those stay among the content blocks.
        blocks = entries(message.content) or message.additional_kwargs.get("tool_outputs")
        found |= raw_usage.attributes({**facts, "usage": {"input_tokens_details": {}}, "output": blocks})
    usage = fields(getattr(message, "usage_metadata", None))
    inputs, outputs = fields(usage.get("input_token_details")), fields(usage.get("output_token_details"))
    tier = next((tier for tier in _TIERS if tier in inputs), None)
    if served := identifier(facts.get("service_tier")) or tier:
        found.setdefault(c.SERVICE_TIER, served.lower())
    for key, tokens in _totals(usage, inputs, outputs, f"{tier}_" if tier else "").items():
        if tokens is not None:
            # Where the two differ, the smaller has left a part out.
            found[key] = max(tokens, found.get(key, 0))
    for details, keys in ((inputs, _INPUT_PARTS), (outputs, _OUTPUT_PARTS)):
        found |= {key: tokens for name, key in keys.items() if (tokens := count(details.get(name)))}
    return found


def _totals(usage: Json, inputs: Json, outputs: Json, prefix: str) -> dict[str, int | None]:
    sent, output, total = (count(usage.get(f"{kind}_tokens")) for kind in ("input", "output", "total"))
    reasoning = count(outputs.get(f"{prefix}reasoning"))
    if reasoning and output is not None and (reasoning > output or total == (sent or 0) + output + reasoning):
        output += reasoning
    # langchain-anthropic gives zero for the sum when it has the parts.
    by_lifetime = sum(count(inputs.get(f"ephemeral_{time}_input_tokens")) or 0 for time in ("5m", "1h"))
    written = count(inputs.get(f"{prefix}cache_creation", inputs.get("cache_write")))
    if by_lifetime > (written or 0):
        written = by_lifetime
    counts = (sent, output, count(inputs.get(f"{prefix}cache_read")), written, reasoning)
    return dict(zip(c.USAGE, counts, strict=True))
