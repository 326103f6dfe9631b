"""What a span stands for, read out of any instrumentation's attributes."""

import functools
import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from opentelemetry_prism import conventions as names
from opentelemetry_prism.backports import StrEnum
from opentelemetry_prism.model.usage import NO_USAGE, Usage
from opentelemetry_prism.pricing.charges import DETAIL_KEYS


class Kind(StrEnum):
    AGENT = "agent"
    WORKFLOW = "workflow"
    MODEL = "model"
    TOOL = "tool"
    GUARDRAIL = "guardrail"
    DELEGATION = "delegation"
    NODE = "node"
    RETRIEVAL = "retrieval"
    OTHER = "other"


class Operation(NamedTuple):
    """`name` is the agent's, workflow's, tool's or model's.

    A `postscript` is no call of its own: logfire reports a stream's usage in a second span.
    Nor is a `wrapper`, whose attempts lie beneath it. An exclusive total is known to leave out sub-agents.
    A `nested` span has the tokens of a second model that was billed in its sibling's reply.
    """

    kind: Kind
    verb: str | None
    name: str | None
    model: str | None
    provider: str | None
    attempt: int | None
    usage: Usage
    postscript: bool
    wrapper: bool
    own_total_is_exclusive: bool
    nested: bool = False


# In each list of keys, the first that a span has wins.
_KIND_KEYS = (
    names.OPERATION,
    "openinference.span.kind",
    "traceloop.span.kind",
    "llm.request.type",
    "langsmith.span.kind",
    "langfuse.observation.type",
)
_KIND_WORDS = {
    Kind.AGENT: (names.INVOKE_AGENT, "invoke_runner", "agent"),
    Kind.WORKFLOW: (names.INVOKE_WORKFLOW, "workflow", "chain"),
    Kind.TOOL: (names.EXECUTE_TOOL, "tool"),
    Kind.GUARDRAIL: ("guardrail",),
    Kind.RETRIEVAL: (names.RETRIEVAL, "retriever"),
    Kind.MODEL: (
        *(names.CHAT, names.EMBEDDINGS, names.GENERATE_CONTENT, "text_completion"),
        *("llm", "completion", "generation", "embedding"),
        *("chat.completions", "chat.streaming_completions", "text.completions", "text.streaming_completions"),
    ),
}
_KINDS = {word: kind for kind, words in _KIND_WORDS.items() for word in words}
_KINDS_BY_SPAN_NAME = {
    names.GUARDRAIL_SPAN: Kind.GUARDRAIL,
    names.DELEGATE_SPAN: Kind.DELEGATION,
    names.NODE_SPAN: Kind.NODE,
}
_RUN_USAGE_FIELDS = {
    names.RUN_INPUT_TOKENS: "input_tokens",
    names.RUN_OUTPUT_TOKENS: "output_tokens",
    names.RUN_CACHE_READ_TOKENS: "cache_read_tokens",
    names.RUN_CACHE_WRITE_TOKENS: "cache_write_tokens",
}
_MODEL_KEYS = (
    names.REQUEST_MODEL,
    "llm.request.model_name",
    names.RESPONSE_MODEL,
    "llm.model_name",
    "embedding.model_name",
    "langfuse.observation.model.name",
    "model_name",
)
_NAME_KEYS = {
    Kind.AGENT: (names.AGENT_NAME, "agent.name", "agent_name", "traceloop.entity.name"),
    Kind.WORKFLOW: ("gen_ai.workflow.name", names.WORKFLOW_ID, "traceloop.entity.name"),
    Kind.TOOL: (names.TOOL_NAME, "tool.name", "traceloop.entity.name"),
    Kind.MODEL: _MODEL_KEYS,
    Kind.GUARDRAIL: (names.GUARDRAIL_NAME,),
    Kind.DELEGATION: (names.DELEGATE_TARGET,),
    Kind.NODE: (names.NODE_ID,),
    Kind.RETRIEVAL: (),
    Kind.OTHER: (),
}
_PROVIDER_KEYS = (names.PROVIDER, "gen_ai.system", "llm.provider", "llm.system")
_USAGE_KEYS = {
    "input_tokens": (
        names.INPUT_TOKENS,
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
        "gen_ai.aggregated_usage.input_tokens",
    ),
    "output_tokens": (
        names.OUTPUT_TOKENS,
        "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
        "gen_ai.aggregated_usage.output_tokens",
    ),
    "cache_read_tokens": (
        names.CACHE_READ_TOKENS,
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
        "gen_ai.aggregated_usage.cache_read.input_tokens",
        "gen_ai.usage.details.cache_read_tokens",
    ),
    "cache_write_tokens": (
        names.CACHE_WRITE_TOKENS,
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "gen_ai.usage.details.cache_write_tokens",
    ),
    "reasoning_tokens": (
        names.REASONING_TOKENS,
        "gen_ai.usage.reasoning_tokens",
        "llm.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
        "gen_ai.usage.details.reasoning_tokens",
        "ai.usage.outputTokenDetails.reasoningTokens",
    ),
}
_USAGE_FIELDS = {key: field for field, keys in _USAGE_KEYS.items() for key in keys}
# Other libraries' spellings of what else changes a price: OpenInference's, pydantic-ai's and older ones.
_DETAIL_SPELLINGS = {
    "llm.token_count.prompt_details.audio": names.AUDIO_INPUT_TOKENS,
    "llm.token_count.prompt_details.image": names.IMAGE_INPUT_TOKENS,
    "llm.token_count.completion_details.audio": names.AUDIO_OUTPUT_TOKENS,
    "llm.token_count.completion_details.image": names.IMAGE_OUTPUT_TOKENS,
    "gen_ai.usage.details.input_audio_tokens": names.AUDIO_INPUT_TOKENS,
    "gen_ai.usage.details.output_audio_tokens": names.AUDIO_OUTPUT_TOKENS,
    "gen_ai.usage.details.cache_audio_read_tokens": names.AUDIO_CACHE_READ_TOKENS,
    **{
        f"gen_ai.usage.details.{medium}_{theirs}_tokens": f"gen_ai.usage.{medium}.{ours}_tokens"
        for medium in ("text", "image", "audio", "video")
        for theirs, ours in (("prompt", "input"), ("candidates", "output"), ("cache", "cache_read.input"))
    },
    "gen_ai.usage.details.web_search_requests": names.WEB_SEARCHES,
    "gen_ai.openai.response.service_tier": names.OPENAI_RESPONSE_SERVICE_TIER,
}
_DETAIL_KEYS = DETAIL_KEYS.union(_DETAIL_SPELLINGS)
_DETAIL_COUNTS = frozenset(names.USAGE_DETAILS)

_DIGITS = re.compile("[0-9]{1,18}")

NAMING_KEYS = (*_KIND_KEYS, *(key for keys in _NAME_KEYS.values() for key in keys), *_PROVIDER_KEYS)
# All that an operation is read from, but for its usage.
_SHAPE_KEYS = (
    *dict.fromkeys(NAMING_KEYS),
    *(names.TOOL_SERVED, names.ATTEMPT, names.CALL_WRAPPER, names.CALL_NESTED, "logfire.span_type"),
    names.NODE_KIND,
)
_ANY_USAGE_KEY = frozenset((*_RUN_USAGE_FIELDS, *_USAGE_FIELDS))


def read_operation(attributes: Mapping[str, object], span_name: str = "") -> Operation:
    first_word = span_name.partition(" ")[0]
    try:
        op = _known_shape(first_word, *map(attributes.get, _SHAPE_KEYS))
    except TypeError:  # A list is no key for the cache.
        op = _shape(first_word, *map(attributes.get, _SHAPE_KEYS))
    if _ANY_USAGE_KEY.isdisjoint(attributes):
        return op
    run_total = _usage(attributes, _RUN_USAGE_FIELDS)
    usage, exclusive = run_total or _usage(attributes, _USAGE_FIELDS), bool(run_total)
    return Operation(*op[:6], usage, op.postscript, op.wrapper, exclusive, op.nested)


def _shape(first_word: str, *values: object) -> Operation:
    attributes = {key: value for key, value in zip(_SHAPE_KEYS, values, strict=True) if value is not None}
    get = attributes.get
    words = [word.lower() for word in map(get, _KIND_KEYS) if word and isinstance(word, str)]
    # The conventions before they named operations had only the model.
    kind = Kind.MODEL if not words and names.REQUEST_MODEL in attributes else Kind.OTHER
    for word in reversed(words):
        kind = _KINDS.get(word, kind)
    kind = _KINDS_BY_SPAN_NAME.get(first_word, kind)
    if kind is Kind.WORKFLOW and names.NODE_KIND in attributes:  # A framework's chain inside a run.
        kind = Kind.NODE
    if get(names.TOOL_SERVED) is True:  # In a run, the caller's span above it is the call.
        kind = Kind.OTHER
    return Operation(
        kind=kind,
        verb=names.EMBEDDINGS if "embedding" in words else text(attributes, names.OPERATION),
        name=text(attributes, *_NAME_KEYS[kind]),
        model=text(attributes, *_MODEL_KEYS),
        provider=text(attributes, *_PROVIDER_KEYS),
        attempt=count(attributes, names.ATTEMPT),
        usage=NO_USAGE,
        postscript=kind is Kind.MODEL and get("logfire.span_type") == "log",
        wrapper=get(names.CALL_WRAPPER) is True,
        own_total_is_exclusive=False,
        nested=get(names.CALL_NESTED) is True,
    )


_known_shape = functools.lru_cache(maxsize=4096, typed=True)(_shape)


def _usage(attributes: Mapping[str, object], fields: Mapping[str, str]) -> Usage:
    counts: dict[str, int] = {}
    for key in filter(attributes.__contains__, fields):
        if (found := count(attributes, key)) is not None:
            counts.setdefault(fields[key], found)
    return Usage(**counts) if counts else NO_USAGE


def read_details(attributes: Mapping[str, object]) -> dict[str, object]:
    """The attributes that change a call's price, beside its totals, under our own names."""
    details: dict[str, object] = {}
    for key in sorted(_DETAIL_KEYS.intersection(attributes)):
        ours = _DETAIL_SPELLINGS.get(key, key)
        if ours == key or ours not in attributes:
            details[ours] = count(attributes, key) if ours in _DETAIL_COUNTS else attributes[key]
    return details


def text(attributes: Mapping[str, object], *keys: str) -> str | None:
    for key in keys:
        if (value := attributes.get(key)) and isinstance(value, str):
            return value
    return None


def finite(value: object) -> float | None:
    return value if (type(value) is int or type(value) is float) and math.isfinite(value) else None


def count(attributes: Mapping[str, object], *keys: str) -> int | None:
    for key in keys:
        if (value := attributes.get(key)) is None:
            continue
        if type(value) is str and _DIGITS.fullmatch(value):
            return int(value)
        if type(value) is float and value.is_integer():
            value = int(value)
        if type(value) is int and value >= 0:
            return value
    return None
