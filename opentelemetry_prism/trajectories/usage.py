"""A run's tokens and cost, summed as its calls end."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from opentelemetry_prism import conventions as c
from opentelemetry_prism.backports import Self
from opentelemetry_prism.pricing.charges import Charges, read_charges
from opentelemetry_prism.pricing.rates import CURRENCY, Quote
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

    def charges(self, details: Mapping[str, object]) -> Charges | None:
        """`details` are the attributes of the call's span."""
        if (whole := self.whole_input) is None or self.output is None:
            return None
        reasoning = details.get(c.REASONING_TOKENS)
        reasoning = reasoning if type(reasoning) is int else None
        return read_charges(details, whole, self.output, self.cache_read, self.cache_write, reasoning)


@dataclass(frozen=True, slots=True)
class Spent:
    """Amounts by currency, and the `cost_source` of each part."""

    amounts: Mapping[str, Decimal] = field(default_factory=dict)
    sources: frozenset[str] = frozenset()

    def __add__(self, other: "Spent") -> "Spent":
        sums = {code: amount + self.amounts.get(code, 0) for code, amount in other.amounts.items()}
        return Spent({**self.amounts, **sums}, self.sources | other.sources)

    @staticmethod
    def reported(dollars: float) -> "Spent":
        return Spent({CURRENCY: Decimal(str(dollars))}, frozenset({"reported"}))

    @staticmethod
    def estimated(quote: Quote | None) -> "Spent":
        """A record has no mark for a partial cost, and the price of a part would pass for that of all."""
        if quote is None or quote.partial:
            return _UNPRICED
        return Spent({quote.currency: quote.amount}, frozenset({"estimated"}))

    @property
    def source(self) -> str:
        return next((x for x in ("unknown-price", "estimated", "reported") if x in self.sources), "no-usage")

    def fields(self) -> Record:
        """Empty if the cost is unknown."""
        if self.source not in ("estimated", "reported"):
            return {}
        # `cost_usd` is a whole cost, so it has no place beside an amount in another currency.
        if self.amounts.keys() == {CURRENCY}:
            return {"cost_usd": float(self.amounts[CURRENCY]), "cost_source": self.source}
        costs = [{"amount": float(amount), "currency": code} for code, amount in self.amounts.items()]
        return {"costs": costs, "cost_source": self.source}


_UNPRICED = Spent(sources=frozenset({"unknown-price"}))


class RunUsage:
    """What the runtime says of the whole run, once set here, replaces the sum of its calls."""

    def __init__(self) -> None:
        self.reported_tokens = Tokens()
        self.reported_cost: float | None = None
        self.least_output: int | None = None
        self.turns: int | None = None
        self._models: dict[str, None] = {}
        self._tokens = self._of_subagents = Tokens()
        self._spent = self._spent_by_subagents = Spent()

    def add_model(self, model: str | None) -> None:
        """For a name that is already masked and cut."""
        if model and len(self._models) < _MAX_MODELS:
            self._models[model] = None

    def add_call(self, tokens: Tokens, spent: Spent) -> None:
        self._tokens = Tokens.total((self._tokens, tokens))
        self._spent += spent

    def add_subagent(self, other: "RunUsage") -> None:
        tokens = other.reported_tokens or other._tokens
        self._tokens, self._of_subagents = (
            Tokens.total((x, tokens)) for x in (self._tokens, self._of_subagents)
        )
        spent = other._whole_cost(tokens)
        self._spent, self._spent_by_subagents = self._spent + spent, self._spent_by_subagents + spent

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
        self._spent = Spent.reported(cost) + (Spent() if covers_subagents else self._spent_by_subagents)

    def fields(self) -> Record:
        tokens = self.reported_tokens or self._tokens
        spent = self._whole_cost(tokens)
        fields = {
            "models": list(self._models) or None,
            **tokens.fields(),
            "input_includes_cache": None if tokens.input is None else tokens.input_includes_cache,
            "min_output_tokens": self.least_output,
            "turns": self.turns,
            **spent.fields(),
            "cost_source": spent.source,
        }
        return known(fields)

    def _whole_cost(self, tokens: Tokens) -> Spent:
        if self.reported_cost is not None:
            return Spent.reported(self.reported_cost)
        lacks_calls = (tokens.whole_input, tokens.output) != (self._tokens.whole_input, self._tokens.output)
        return _UNPRICED if lacks_calls or (tokens and not self._spent.sources) else self._spent
