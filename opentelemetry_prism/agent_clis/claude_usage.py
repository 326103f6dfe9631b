"""Claude's token counts, and the figures of its closing frame."""

import re
from dataclasses import replace

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis.frames import Frame, count, duration, number, string, word
from opentelemetry_prism.agent_clis.work import Ending, Moment
from opentelemetry_prism.trajectories.usage import Tokens
from opentelemetry_prism.trajectories.values import table, tables

_MESSAGE_KEYS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_MODEL_KEYS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_LIMITS = {"error_max_turns": "maxTurns", "error_max_budget_usd": "maxCost"}
_SERVING = {"service_tier": c.SERVICE_TIER, "speed": c.SPEED, "inference_geo": c.INFERENCE_REGION}
_WORD = re.compile("[a-z][a-z0-9_-]{0,31}")
_UNKNOWN = Tokens()


def tokens(usage: object, before: Tokens = _UNKNOWN, keys: tuple[str, ...] = _MESSAGE_KEYS) -> Tokens:
    """A count that `usage` lacks stays as it was `before`."""
    new = (count(table(usage).get(key)) for key in keys)
    given, made, read, written = (
        kept if found is None else found for kept, found in zip(before.counts, new, strict=True)
    )
    return Tokens(given, made, read, written, input_includes_cache=False)


def details(usage: object) -> dict[str, object]:
    """The attributes for what else changes a message's price."""
    stated = table(usage)
    found: dict[str, object] = {
        c.CACHE_WRITE_1H_TOKENS: count(table(stated.get("cache_creation")).get("ephemeral_1h_input_tokens")),
        c.WEB_SEARCHES: count(table(stated.get("server_tool_use")).get("web_search_requests")),
    }
    for name, key in _SERVING.items():
        if _WORD.fullmatch(value := string(stated.get(name)).lower()) and value != "not_available":
            found[key] = value
    # The message's counts leave out such steps as compaction and advice.
    if any(step.get("type") != "message" for step in tables(stated.get("iterations"))):
        found[c.OTHER_CHARGES] = ("iterations",)
    return {key: value for key, value in found.items() if value}


def by_model(result: Frame) -> dict[str, Tokens]:
    return {
        model: tokens(usage, keys=_MODEL_KEYS) for model, usage in table(result.get("modelUsage")).items()
    }


def outcome(result: Frame) -> tuple[str, str | None, str | None]:
    """The run's status, its error's type and the limit that it reached."""
    subtype = word(result.get("subtype")) or ""
    if subtype in _LIMITS:
        return c.EXHAUSTED, subtype, _LIMITS[subtype]
    if subtype.startswith("error"):
        return c.FAILED, subtype, None
    if result.get("is_error"):  # An API failure has the subtype "success".
        return c.FAILED, c.UNKNOWN_ERROR, None
    return c.SUCCEEDED, None, None


class Results:
    """One process may answer several prompts. Its cost and `modelUsage` are then running totals."""

    def __init__(self) -> None:
        self._earlier = self._latest = Tokens()
        self._earlier_cost = self._latest_cost = 0.0
        self._duration: int | None = 0

    def ending(self, frame: Frame, at: Moment, *, made_calls: bool) -> Ending:
        length = duration(frame.get("duration_ms"), 10**6)
        self._duration = None if length is None or self._duration is None else self._duration + length
        status, error_type, limit = outcome(frame)
        ending = Ending(status=status, at=at, error_type=error_type, limit=limit, duration=self._duration)
        running = Tokens.total(by_model(frame).values())
        spent, cost = running or tokens(frame.get("usage")), number(frame.get("total_cost_usd"))
        if made_calls and not (spent.whole_input or spent.output or cost):  # A crash reports zeros.
            return ending
        if not running or (running.whole_input or 0) < (self._latest.whole_input or 0):
            self._earlier = Tokens.total((self._earlier, self._latest))
        if cost is not None:
            self._earlier_cost += self._latest_cost if cost < self._latest_cost else 0
            self._latest_cost, cost = cost, self._earlier_cost + cost
        self._latest = spent
        return replace(ending, tokens=Tokens.total((self._earlier, spent)), cost=cost)
