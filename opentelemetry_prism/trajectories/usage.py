"""A run's tokens and cost, summed as its calls end."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from opentelemetry_prism import conventions as c
from opentelemetry_prism import pricing
from opentelemetry_prism.backports import Self
from opentelemetry_prism.trajectories.format import Record, known

# The attributes of a model call's span and of a run's, in the order of `Tokens.counts`.
CALL_KEYS = (c.INPUT_TOKENS, c.OUTPUT_TOKENS, c.CACHE_READ_TOKENS, c.CACHE_WRITE_TOKENS)
RUN_KEYS = (c.RUN_INPUT_TOKENS, c.RUN_OUTPUT_TOKENS, c.RUN_CACHE_READ_TOKENS, c.RUN_CACHE_WRITE_TOKENS)

_MAX_MODELS = 32


@dataclass(frozen=True, slots=True)
class Tokens:
    """Counts as their source gives them. None is unknown."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    input_includes_cache: bool = True

    def __bool__(self) -> bool:
        return bool(self.fields())

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        """For counts from one source. A count that no part has stays unknown."""
        sums: Counter[str] = Counter()
        includes = True
        for part in filter(None, parts):
            includes = part.input_includes_cache
            for name in ("input", "output", "cache_read", "cache_write"):
                if (count := getattr(part, name)) is not None:
                    sums[name] += count
        return cls(**sums, input_includes_cache=includes)

    @property
    def counts(self) -> tuple[int | None, ...]:
        return self.input, self.output, self.cache_read, self.cache_write

    @property
    def whole_input(self) -> int | None:
        """With the cache, as the conventions count it."""
        if self.input is None or self.input_includes_cache:
            return self.input
        return self.input + (self.cache_read or 0) + (self.cache_write or 0)

    def fields(self) -> Record:
        """`cached_tokens` is the part of `input_tokens` that was read from the cache."""
        fields = {
            "input_tokens": self.input,
            "output_tokens": self.output,
            "cached_tokens": self.cache_read if self.input_includes_cache else None,
            "cache_read_tokens": self.cache_read,
            "cache_write_tokens": self.cache_write,
        }
        return known(fields)

    def price(self, provider: str | None, model: str | None, at_ns: int | None = None) -> Decimal | None:
        if model is None or (whole := self.whole_input) is None or self.output is None:
            return None
        return pricing.estimate(
            provider,
            model,
            input_tokens=whole,
            output_tokens=self.output,
            cache_read_tokens=self.cache_read,
            cache_write_tokens=self.cache_write,
            at_ns=at_ns,
        )


class RunUsage:
    """What the runtime says of the whole run, once set here, replaces the sum of its calls."""

    def __init__(self) -> None:
        self.reported_tokens = Tokens()
        self.reported_cost: float | None = None
        self.turns: int | None = None
        self._models: dict[str, None] = {}
        self._tokens = self._of_subagents = Tokens()
        self._cost = Decimal()
        self._sources: set[str] = set()
        self._cost_of_subagents = Decimal()
        self._sources_of_subagents: set[str] = set()

    def add_model(self, model: str | None) -> None:
        """For a name that is already masked and cut."""
        if model and len(self._models) < _MAX_MODELS:
            self._models[model] = None

    def add_call(self, tokens: Tokens, estimate: Decimal | None, reported: float | None = None) -> None:
        self._tokens = Tokens.total((self._tokens, tokens))
        if reported is not None:
            self._cost += Decimal(str(reported))
            self._sources.add("reported")
        elif tokens:
            self._cost += estimate or 0
            self._sources.add("unknown-price" if estimate is None else "estimated")

    def add_subagent(self, other: "RunUsage") -> None:
        tokens = other.reported_tokens or other._tokens
        self._tokens, self._of_subagents = (
            Tokens.total((x, tokens)) for x in (self._tokens, self._of_subagents)
        )
        cost, source = other._cost_and_source(tokens)
        amount, sources = Decimal(str(cost or 0)), {source} - {"no-usage"}
        self._cost, self._cost_of_subagents = self._cost + amount, self._cost_of_subagents + amount
        self._sources |= sources
        self._sources_of_subagents |= sources

    def report_own(self, own: Tokens, *, covers_subagents: bool) -> None:
        """A runtime's total, which adds what the calls lack."""
        if own:
            whole = own if covers_subagents else Tokens.total((own, self._of_subagents))
            reports = (
                [each for each in pair if each is not None]
                for pair in zip(whole.counts, self._tokens.counts, strict=True)
            )
            given, made, read, written = (max(counts, default=None) for counts in reports)
            self.reported_tokens = Tokens(given, made, read, written)

    def report_cost(self, cost: float, *, covers_subagents: bool) -> None:
        """A runtime's figure, which replaces that of the calls."""
        self._tokens = self.reported_tokens or self._tokens
        self._cost = Decimal(str(cost)) + (0 if covers_subagents else self._cost_of_subagents)
        self._sources = {"reported", *(() if covers_subagents else self._sources_of_subagents)}

    def fields(self) -> Record:
        tokens = self.reported_tokens or self._tokens
        cost, source = self._cost_and_source(tokens)
        fields = {
            "models": list(self._models) or None,
            **tokens.fields(),
            "input_includes_cache": None if tokens.input is None else tokens.input_includes_cache,
            "turns": self.turns,
            "cost_usd": cost,
            "cost_source": source,
        }
        return known(fields)

    def _cost_and_source(self, tokens: Tokens) -> tuple[float | None, str]:
        if self.reported_cost is not None:
            return self.reported_cost, "reported"
        if not tokens and not self._sources:
            return None, "no-usage"
        # The price of some of the calls would pass for the price of all.
        partial = (tokens.whole_input, tokens.output) != (self._tokens.whole_input, self._tokens.output)
        if partial or "unknown-price" in self._sources:
            return None, "unknown-price"
        return float(self._cost), "estimated" if "estimated" in self._sources else "reported"
