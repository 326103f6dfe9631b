"""What a response says was billed.

A count is a field of its usage in newer releases, and one of its `details` in older ones.
"""

from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.tracing import values
from opentelemetry_prism.tracing.model_calls import ModelCall

_REASONING = ("output_reasoning_tokens", "reasoning_tokens", "thoughts_tokens", "thinking_tokens")
_MODALITIES = {
    "text": (c.TEXT_INPUT_TOKENS, c.TEXT_OUTPUT_TOKENS, c.TEXT_CACHE_READ_TOKENS),
    "image": (c.IMAGE_INPUT_TOKENS, c.IMAGE_OUTPUT_TOKENS, c.IMAGE_CACHE_READ_TOKENS),
    "audio": (c.AUDIO_INPUT_TOKENS, c.AUDIO_OUTPUT_TOKENS, c.AUDIO_CACHE_READ_TOKENS),
    "video": (c.VIDEO_INPUT_TOKENS, c.VIDEO_OUTPUT_TOKENS, c.VIDEO_CACHE_READ_TOKENS),
}
_PARTS = {
    **{
        name: attribute
        for kind, (sent, received, cached) in _MODALITIES.items()
        for name, attribute in (
            (f"input_{kind}_tokens", sent),
            (f"{kind}_prompt_tokens", sent),
            (f"output_{kind}_tokens", received),
            (f"{kind}_candidates_tokens", received),
            (f"cache_{kind}_read_tokens", cached),
            (f"{kind}_cache_tokens", cached),
        )
    },
    "cache_write_1h_tokens": c.CACHE_WRITE_1H_TOKENS,
    "ephemeral_1h_input_tokens": c.CACHE_WRITE_1H_TOKENS,
    "output_citation_tokens": c.CITATION_TOKENS,
    "web_searches": c.WEB_SEARCHES,
    "web_search_requests": c.WEB_SEARCHES,
    "storage_searches": c.FILE_SEARCHES,
}
_OTHER_CHARGES = {"code_executions": "code_execution", "social_searches": "social_search"}
_TERMS = {
    "traffic_type": c.SERVICE_TIER,
    "service_tier": c.SERVICE_TIER,
    "speed": c.SPEED,
    "inference_geo": c.INFERENCE_REGION,
}


def read_usage(call: ModelCall, response: Any, *, streamed: bool) -> None:
    usage, told = response.usage, response.provider_details or {}
    # pydantic-ai writes zero for a count that it was not given.
    counts = {
        name: count
        for source in (usage.details, vars(usage))
        for name, count in source.items()
        if count and type(count) is int
    }
    output = counts.get("output_tokens")
    reasoning = next((counts[name] for name in _REASONING if name in counts), None)
    if reasoning and reasoning > (output or 0):  # Then the provider counts it apart.
        output = (output or 0) + reasoning
    cached = (counts.get("cache_read_tokens"), counts.get("cache_write_tokens"))
    call.set_usage(counts.get("input_tokens"), output, *cached, reasoning)
    found: dict[str, object] = {_PARTS[name]: count for name, count in counts.items() if name in _PARTS}
    found[c.OTHER_CHARGES] = [word for name, word in _OTHER_CHARGES.items() if name in counts] or None
    for name, attribute in _TERMS.items():
        if name in told and (term := values.identifier(told[name])):
            found[attribute] = term.lower()
    call.set_attributes(found)
    if (cost := _reported_cost(usage, told, streamed)) is not None:
        call.set_cost(cost)


def _reported_cost(usage: Any, told: dict[str, Any], streamed: bool) -> float | None:
    """A run fills an empty `usage.cost` with its own estimate, which it may do before a stream closes."""
    if not streamed and (cost := getattr(usage, "cost", None)) is not None:
        return float(cost)
    if (charged := values.number(told.get("cost"))) is None:
        return None
    # With the user's own key, OpenRouter charges a fee and the provider bills the rest.
    upstream = values.number(told.get("upstream_inference_cost")) if told.get("is_byok") else None
    return charged + (upstream or 0)
