"""A `usage` object in OpenAI's form, with what each compatible provider has added or moved.

The shape decides, and the provider's name only where the shape cannot: a gateway hides who answered.
"""

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients.reader import Json, Usage, fields
from opentelemetry_prism.tracing import spending
from opentelemetry_prism.tracing.values import count, signed

# xAI's unit.
_TICKS_IN_A_DOLLAR = 10**10
_PERPLEXITY_FIELDS = frozenset(("citation_tokens", "num_search_queries", "search_context_size"))
_INPUT_PARTS = {
    "text_tokens": c.TEXT_INPUT_TOKENS,
    "image_tokens": c.IMAGE_INPUT_TOKENS,
    "audio_tokens": c.AUDIO_INPUT_TOKENS,
    "video_tokens": c.VIDEO_INPUT_TOKENS,
}
_OUTPUT_PARTS = {
    "text_tokens": c.TEXT_OUTPUT_TOKENS,
    "image_tokens": c.IMAGE_OUTPUT_TOKENS,
    "audio_tokens": c.AUDIO_OUTPUT_TOKENS,
    "video_tokens": c.VIDEO_OUTPUT_TOKENS,
}
_CACHED_PARTS = {
    "text_tokens": c.TEXT_CACHE_READ_TOKENS,
    "image_tokens": c.IMAGE_CACHE_READ_TOKENS,
    "audio_tokens": c.AUDIO_CACHE_READ_TOKENS,
    "video_tokens": c.VIDEO_CACHE_READ_TOKENS,
}
# Fields of the input's details, and then of the usage itself.
_CACHE_READS = (
    ("cached_tokens", "cache_read_input_tokens"),
    ("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens", "cache_read_input_tokens"),
)
_CACHE_WRITES = (
    ("cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens"),
    ("cache_creation_input_tokens",),
)
_OTHER_CACHE_FIELDS = frozenset(_CACHE_READS[0][1:] + _CACHE_WRITES[0][1:])
COST_FIELDS = frozenset(("cost", "cost_in_usd_ticks"))
_OPENAI_FIELDS = frozenset(
    f"{side}_tokens{suffix}"
    for side in ("prompt", "completion", "input", "output", "total")
    for suffix in ("", "_details")
)
_SEARCHES = {"web_search": c.WEB_SEARCHES, "search_web": c.WEB_SEARCHES, "file_search": c.FILE_SEARCHES}
# Of these tools, only the tokens are billed.
_FREE_TOOLS = ("mcp", "view_image", "view_x_video")
# Each count that is billed and is not of tokens, with its word.
_OTHER_COUNTS = {"num_sources_used": "search_sources", "prompt_audio_seconds": "audio_seconds"}


def read(
    usage: Json, attributes: dict[str, object], charges: set[str], *, is_xai_chat: bool, is_gemini: bool
) -> Usage:
    """Gives the totals. Their parts go to `attributes`, and what else is billed to `charges`."""
    given = count(usage.get("prompt_tokens", usage.get("input_tokens")))
    made = count(usage.get("completion_tokens", usage.get("output_tokens")))
    inputs = fields(
        usage.get("prompt_tokens_details")
        or usage.get("input_tokens_details")
        or usage.get("prompt_token_details")  # Mistral
    )
    outputs = fields(usage.get("completion_tokens_details") or usage.get("output_tokens_details"))
    is_extended = not _OPENAI_FIELDS.issuperset(usage)
    if is_extended or not _OTHER_CACHE_FIELDS.isdisjoint(inputs):
        cached, written = _first(_CACHE_READS, inputs, usage), _first(_CACHE_WRITES, inputs, usage)
    else:
        cached, written = count(inputs.get("cached_tokens")), count(inputs.get("cache_write_tokens"))
    reasoning = count(outputs.get("reasoning_tokens")) or count(usage.get("reasoning_tokens"))

    if given is not None and made is not None:
        total = count(usage.get("total_tokens"))
        rest = max(total - given - made, 0) if total else 0
        cache = (cached or 0) + (written or 0)
        if is_extended and not _PERPLEXITY_FIELDS.isdisjoint(usage):
            # Perplexity bills both beside the completion, and its total has neither.
            citations = count(usage.get("citation_tokens")) or 0
            attributes[c.CITATION_TOKENS] = citations or None
            apart = citations + (count(usage.get("reasoning_tokens")) or 0)
            made, rest = made + apart, rest - apart
        elif reasoning and (rest >= reasoning or reasoning > made or (is_xai_chat and not total)):
            made, rest = made + reasoning, rest - reasoning
        # A gateway may leave the cache out of the input, as Anthropic does.
        if cache > given or (cache and rest == cache and not is_gemini):
            given, rest = given + cache, rest - cache
        if rest > 0 and is_gemini and not reasoning:  # Its thoughts show only in the total.
            made, reasoning = made + rest, rest
        elif rest > 0:
            charges.add("other_tokens")

    if any(map(inputs.get, _INPUT_PARTS)):
        _add_parts(attributes, _INPUT_PARTS, inputs, given)
    if any(map(outputs.get, _OUTPUT_PARTS)):
        _add_parts(attributes, _OUTPUT_PARTS, outputs, made)
    if cached and "cached_tokens_details" in inputs:
        _add_parts(attributes, _CACHED_PARTS, fields(inputs["cached_tokens_details"]), cached)
    if written:
        lifetimes = (
            inputs.get("cache_creation_token_details")
            or inputs.get("cache_creation")
            or usage.get("cache_creation")
        )
        _add_parts(
            attributes, {"ephemeral_1h_input_tokens": c.CACHE_WRITE_1H_TOKENS}, fields(lifetimes), written
        )
    if is_extended:
        _add_tools(usage, attributes, charges)
    return Usage(given, made, cached, written, reasoning)


def charge(usage: Json, headers: Json) -> dict[str, object]:
    """What the provider says that the call cost, as attributes."""
    if "cost_in_usd_ticks" in usage and (ticks := count(usage["cost_in_usd_ticks"])) is not None:
        return spending.cost(ticks / _TICKS_IN_A_DOLLAR, "USD")
    if (cost := usage.get("cost")) is None:
        return {}
    if isinstance(cost, dict):  # Perplexity
        return spending.cost(cost.get("total_cost"), cost.get("currency") or "USD")
    if usage.get("is_byok") is True:  # With the user's own key, OpenRouter's `cost` is only its fee.
        fee, upstream = signed(cost), signed(fields(usage.get("cost_details")).get("upstream_inference_cost"))
        return {} if fee is None or upstream is None else spending.cost(fee + upstream, "USD")
    if "is_byok" not in usage and "x-litellm-call-id" in headers:  # LiteLLM's proxy adds its own estimate.
        return {}
    return spending.cost(cost, "USD")


def _first(names: tuple[tuple[str, ...], tuple[str, ...]], details: Json, usage: Json) -> int | None:
    """A gateway may fill OpenAI's field with zero, and pass the provider's own on beside it."""
    found = None
    for source, keys in ((details, names[0]), (usage, names[1])):
        for key in keys:
            if key in source and (tokens := count(source[key])) is not None:
                if tokens:
                    return tokens
                found = 0
    return found


def _add_parts(
    attributes: dict[str, object], names: dict[str, str], details: Json, total: int | None
) -> None:
    for field, value in details.items():
        if value and field in names and (tokens := count(value)) and tokens <= (total or 0):
            attributes[names[field]] = tokens


def _add_tools(usage: Json, attributes: dict[str, object], charges: set[str]) -> None:
    """The provider's own count of a tool's requests replaces ours from the output."""
    hosted = fields(usage.get("server_tool_use") or usage.get("server_tool_use_details"))  # OpenRouter
    requests = {
        "web_search": usage.get("num_search_queries", hosted.get("web_search_requests")),
        **{
            name.removesuffix("_calls"): calls
            for name, calls in fields(usage.get("server_side_tool_usage_details")).items()  # xAI
            if name.endswith("_calls")
        },
        **{
            name: fields(calls).get("invocation")
            for name, calls in fields(usage.get("tool_calls_details")).items()  # Perplexity
        },
    }
    for name, calls in requests.items():
        if not count(calls) or name in _FREE_TOOLS:
            continue
        if name in _SEARCHES:
            attributes[_SEARCHES[name]] = count(calls)
        else:
            charges.add(name if name.isidentifier() and len(name) <= 32 else "tools")
    charges.update(word for field, word in _OTHER_COUNTS.items() if signed(usage.get(field)))
