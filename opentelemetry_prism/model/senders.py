"""The spans of the Vercel AI SDK, Claude Code and Gemini CLI, restated in the GenAI conventions."""

import hashlib
from dataclasses import dataclass
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.model.dialects import count, finite, text
from opentelemetry_prism.model.records import known
from opentelemetry_prism.pricing import CURRENCY

CLAUDE_CODE, GEMINI_CLI = "claude-code", "gemini-cli"
CLAUDE_TOOL, GEMINI_CALL = "claude_code.tool", "llm_call"

Attributes = dict[str, Any]

# The last word of `ai.operationId`.
_VERCEL_OPERATIONS = {
    **dict.fromkeys(("generateText", "streamText", "generateObject", "streamObject"), c.INVOKE_AGENT),
    **dict.fromkeys(("doGenerate", "doStream"), c.CHAT),
    **dict.fromkeys(("embed", "embedMany", "doEmbed"), c.EMBEDDINGS),
    "toolCall": c.EXECUTE_TOOL,
}
# The first word of `ai.model.provider`, where the conventions have another.
_VERCEL_PROVIDERS = {"amazon-bedrock": "aws.bedrock", "google": "gcp.gen_ai", "vertex": "gcp.vertex_ai"}
_VERCEL_USAGE = {
    c.INPUT_TOKENS: ("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
    c.OUTPUT_TOKENS: ("ai.usage.outputTokens", "ai.usage.completionTokens"),
    c.CACHE_READ_TOKENS: ("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
    c.CACHE_WRITE_TOKENS: ("ai.usage.inputTokenDetails.cacheWriteTokens",),
    c.REASONING_TOKENS: ("ai.usage.reasoningTokens",),
}
_GEMINI_OPERATIONS = {GEMINI_CALL: c.CHAT, "tool_call": c.EXECUTE_TOOL, "agent_call": c.INVOKE_AGENT}
# Gemini CLI has no span for a run, and any of these may start a trace. A session's are joined into one run.
_GEMINI_PARTS = (GEMINI_CALL, "schedule_tool_calls", "user_prompt", "system_prompt")
_GEMINI_NAMES = frozenset((*_GEMINI_OPERATIONS, *_GEMINI_PARTS))


@dataclass(frozen=True, slots=True)
class Restated:
    """`attributes` go over the span's own. `part_of` is as in `Span`."""

    attributes: Attributes
    failed: bool = False
    part_of: str | None = None


def restate(name: str, attributes: Attributes) -> Restated | None:
    """None for a span of anyone else."""
    if "ai.operationId" in attributes:
        return Restated(_vercel(attributes) | attributes)
    if name.startswith("claude_code."):
        return _claude_code(name, attributes)
    if name in _GEMINI_NAMES and attributes.get(c.OPERATION) == name:
        return _gemini_cli(name, attributes)
    return None


def _vercel(attributes: Attributes) -> Attributes:
    """Only the innermost spans' tokens count: before release 6, an outer span's may be its last step's."""
    operation_id = text(attributes, "ai.operationId") or ""
    word = operation_id.rpartition(".")[2]
    operation = _VERCEL_OPERATIONS.get(word)
    provider = (text(attributes, "ai.model.provider") or "").partition(".")[0]
    found = {
        c.OPERATION: operation,
        c.PROVIDER: _VERCEL_PROVIDERS.get(provider, provider or None),
        c.REQUEST_MODEL: operation and text(attributes, "ai.model.id"),
    }
    if operation == c.INVOKE_AGENT:
        found[c.AGENT_NAME] = text(attributes, "ai.telemetry.functionId") or word
    elif operation == c.EXECUTE_TOOL:
        found[c.TOOL_NAME] = text(attributes, "ai.toolCall.name")
    elif operation and word.startswith("do"):
        return known(**found, **{ours: count(attributes, *keys) for ours, keys in _VERCEL_USAGE.items()})
    elif operation:
        return known(**found, **{c.CALL_WRAPPER: True})
    return known(**found)


def _claude_code(name: str, attributes: Attributes) -> Restated:
    failed = attributes.get("success") is False
    # A sub-agent's calls give its own id as their conversation.
    found: Attributes = {c.CONVERSATION_ID: text(attributes, "session.id")}
    if failed:
        found[c.ERROR_TYPE] = text(attributes, c.ERROR_TYPE, "error_class")
        found[c.HTTP_STATUS] = count(attributes, "status_code")
    if name == "claude_code.interaction":
        found |= {c.OPERATION: c.INVOKE_AGENT, c.AGENT_NAME: text(attributes, c.AGENT_NAME) or CLAUDE_CODE}
    elif name == CLAUDE_TOOL:
        found |= {c.OPERATION: c.EXECUTE_TOOL, c.TOOL_NAME: text(attributes, "tool_name", c.TOOL_NAME)}
    elif name == "claude_code.llm_request":
        found |= _claude_call(attributes)
    return Restated(known(**found), failed)


def _claude_call(attributes: Attributes) -> Attributes:
    """The bare `input_tokens` leaves out the cache."""
    fresh, read, written = (
        count(attributes, f"{part}_tokens") for part in ("input", "cache_read", "cache_creation")
    )
    cost = finite(attributes.get("cost_usd")) or None
    return {
        c.OPERATION: c.CHAT,
        c.PROVIDER: text(attributes, c.PROVIDER) or "anthropic",
        c.REQUEST_MODEL: text(attributes, c.REQUEST_MODEL, "model"),
        c.INPUT_TOKENS: None if fresh is None else fresh + (read or 0) + (written or 0),
        c.OUTPUT_TOKENS: count(attributes, "output_tokens"),
        c.CACHE_READ_TOKENS: read,
        c.CACHE_WRITE_TOKENS: written,
        c.SPEED: "fast" if attributes.get("speed") == "fast" else None,
        c.COST_AMOUNT: cost,
        c.COST_CURRENCY: cost and CURRENCY,
    }


def _gemini_cli(name: str, attributes: Attributes) -> Restated:
    found = {c.OPERATION: _GEMINI_OPERATIONS.get(name)}
    if attributes.get(c.AGENT_NAME) != GEMINI_CLI:
        return Restated(known(**found))
    if name == GEMINI_CALL:
        found[c.PROVIDER] = "gcp.gen_ai"
    elif name == "agent_call":  # The CLI writes its own name over the sub-agent's.
        found[c.AGENT_NAME] = f"{GEMINI_CLI} sub-agent"
    session = text(attributes, c.CONVERSATION_ID) if name in _GEMINI_PARTS else None
    run_id = hashlib.sha256(session.encode()).hexdigest()[:32] if session else None
    return Restated(known(**found), attributes.get(c.TOOL_STATUS) == c.FAILED, run_id)
