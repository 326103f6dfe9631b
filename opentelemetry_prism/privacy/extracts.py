"""Counts and statuses that a sender states only inside content, taken out before the content is dropped."""

import json
import re
from collections.abc import Mapping
from typing import Any

from opentelemetry_prism import conventions as c

_PROVIDER_METADATA = "ai.response.providerMetadata"
# The text may be cut short, so it is not parsed.
_GEMINI_STATUS = re.compile(r'\{"status":"(error|cancelled)"')
_GEMINI_STATUSES = {"error": c.FAILED, "cancelled": c.CANCELLED}


def extracts(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Attributes to set on the span. They hold only whole numbers and words of ours."""
    if _PROVIDER_METADATA in attributes:
        return _vercel_usage(attributes)
    if attributes.get(c.OPERATION) == "tool_call":
        found = _GEMINI_STATUS.match(str(attributes.get("gen_ai.output.messages")))
        return {c.TOOL_STATUS: _GEMINI_STATUSES[found[1]]} if found else {}
    return {}


def _vercel_usage(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Release 5 leaves Anthropic's cache out of the input, and Google's thinking out of the output."""
    if not str(attributes.get("ai.operationId")).endswith((".doGenerate", ".doStream")):
        return {}
    try:
        metadata = json.loads(attributes[_PROVIDER_METADATA])
    except (TypeError, ValueError, RecursionError):
        return {}
    found = {}
    anthropic = _counts(metadata, "anthropic", "usage")
    google = _counts(metadata, "google", "usageMetadata")
    if "input_tokens" in anthropic:
        read, written = (anthropic.get(f"cache_{x}_input_tokens") for x in ("read", "creation"))
        total = anthropic["input_tokens"] + (read or 0) + (written or 0)
        found = {c.INPUT_TOKENS: total, c.CACHE_READ_TOKENS: read, c.CACHE_WRITE_TOKENS: written}
    elif "candidatesTokenCount" in google:
        thoughts = google.get("thoughtsTokenCount")
        found = {
            c.OUTPUT_TOKENS: google["candidatesTokenCount"] + (thoughts or 0),
            c.REASONING_TOKENS: thoughts,
            c.CACHE_READ_TOKENS: google.get("cachedContentTokenCount"),
        }
    if "ai.usage.inputTokenDetails.noCacheTokens" in attributes:  # A later release, whose totals are whole.
        found = {}
    lifetimes = _counts(metadata, "anthropic", "usage", "cache_creation")
    found[c.CACHE_WRITE_1H_TOKENS] = lifetimes.get("ephemeral_1h_input_tokens") or None
    return {key: count for key, count in found.items() if count is not None}


def _counts(document: object, *path: str) -> dict[str, int]:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    pairs = document.items() if isinstance(document, dict) else ()
    return {key: count for key, count in pairs if type(count) is int and 0 <= count < 2**53}
