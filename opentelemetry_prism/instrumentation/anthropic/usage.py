"""What a message's `usage` says was billed. The Claude CLI prints the same object."""

from collections.abc import Sequence
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients.reader import Json, Usage, entries, fields
from opentelemetry_prism.tracing.nested_calls import BILLED, Billed
from opentelemetry_prism.tracing.values import count, identifier, text

# These mean nothing until a stream's `message_delta` gives them.
_PROVISIONAL = ("output_tokens", "output_tokens_details", "iterations")
_OWN_STEPS = ("message", "fallback_message", "compaction")
_SERVING = {"service_tier": c.SERVICE_TIER, "speed": c.SPEED, "inference_geo": c.INFERENCE_REGION}
# Searches have a count of their own, and a fetch costs only its tokens.
_COVERED_REQUESTS = ("web_search_requests", "web_fetch_requests")


class MessageUsage:
    """One message's usage, as its events revise it."""

    def __init__(self) -> None:
        self._usage: dict[str, Any] = {}
        self._charges: set[str] = set()

    def read(self, message: Json, *, is_final: bool = True) -> None:
        """Takes a message or a stream's event. Counts are running totals, so a later one replaces."""
        for name, value in fields(message.get("usage")).items():
            if value is not None and (is_final or name not in _PROVISIONAL):
                self._usage[name] = value
        if message.get("container") or fields(message.get("delta")).get("container"):
            self._charges.add("code_execution")
        if "amazon-bedrock-guardrailAction" in message:
            self._charges.add("guardrail")

    def fallback_model(self) -> str | None:
        """The model that answered in place of the requested one. A stream opens with the latter's name."""
        for step in map(fields, entries(self._usage.get("iterations"))):
            if step.get("type") == "fallback_message":
                return text(step.get("model"))
        return None

    def bill(self) -> tuple[Usage, dict[str, object]]:
        """The answering model's totals, and the attributes for all else that changes the price."""
        usage = self._usage
        attributes: dict[str, object] = {}
        steps = self._sort_steps(attributes) if usage.get("iterations") else ()
        totals = _totals(steps or (usage,), fields(usage.get("output_tokens_details")).get("thinking_tokens"))
        if totals.cache_write_tokens:
            split = [step for step in steps if step.get("cache_creation")] or [usage]
            attributes[c.CACHE_WRITE_1H_TOKENS] = _hour_long(split, totals)
        for name, requests in fields(usage.get("server_tool_use")).items():
            if name == "web_search_requests":
                attributes[c.WEB_SEARCHES] = count(requests) or None
            elif name not in _COVERED_REQUESTS and count(requests):
                self._charges.add(identifier(name.removesuffix("_requests")) or c.OTHER)
        for name, attribute in _SERVING.items():
            if name in usage and (word := identifier(usage[name])) and word != "not_available":
                attributes[attribute] = word.lower()
        if self._charges:
            attributes[c.OTHER_CHARGES] = tuple(sorted(self._charges))
        return totals, attributes

    def _sort_steps(self, attributes: dict[str, object]) -> list[Json]:
        """Returns the answering model's steps. The top-level counts leave out compaction and other models."""
        own, others, fallback = [], [], self.fallback_model()
        for step in map(fields, entries(self._usage["iterations"])):
            model = text(step.get("model"))
            if step.get("type") in _OWN_STEPS and (fallback is None or model in (None, fallback)):
                own.append(step)
            elif model:
                others.append(_billed(model, step))
            else:
                self._charges.add(identifier(step.get("type")) or c.OTHER)
        if others:
            attributes[BILLED] = others
        if own and all(step["type"] == "compaction" for step in own):
            own.append(self._usage)
        return own


def _billed(model: str, step: Json) -> Billed:
    totals = _totals((step,))
    counts = (*totals[:2], *(part or None for part in totals[2:]))
    return Billed(
        model, dict(zip(c.USAGE, counts, strict=True)) | {c.CACHE_WRITE_1H_TOKENS: _hour_long([step], totals)}
    )


def _totals(steps: Sequence[Json], thinking: object = None) -> Usage:
    uncached, output = _sum(steps, "input_tokens"), _sum(steps, "output_tokens")
    read, written = _sum(steps, "cache_read_input_tokens"), _sum(steps, "cache_creation_input_tokens")
    whole_input = None if uncached is None else uncached + (read or 0) + (written or 0)
    return Usage(whole_input, output, read, written, count(thinking))


def _hour_long(steps: Sequence[Json], totals: Usage) -> int | None:
    """A stream revises the total of cache writes, but not its split by lifetime."""
    tokens = _sum([fields(step.get("cache_creation")) for step in steps], "ephemeral_1h_input_tokens")
    return min(tokens or 0, totals.cache_write_tokens or 0) or None


def _sum(steps: Sequence[Json], field: str) -> int | None:
    total = None
    for step in steps:
        if (tokens := count(step.get(field))) is not None:
            total = (total or 0) + tokens
    return total
