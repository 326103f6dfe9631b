"""Money: what spans reported, and estimates for the calls that reported none."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from opentelemetry_prism import conventions as names
from opentelemetry_prism.model.dialects import finite, text
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.model.usage import Usage
from opentelemetry_prism.pricing import Prices
from opentelemetry_prism.pricing.charges import read_charges
from opentelemetry_prism.pricing.model_names import billed_model

# OpenInference's costs are in dollars.
_DOLLARS_KEY = "llm.cost.total"
# Where an amount must be a whole number, it is of this many to the dollar.
UNITS = 10**12


@dataclass(frozen=True, slots=True)
class Cost:
    """`source` is "estimated" if any part is, else "reported". A `partial` amount is too low."""

    amount: float
    currency: str | None
    source: str
    partial: bool

    def __str__(self) -> str:
        return f"{self.amount:,.6f} {self.currency or ''}".rstrip()


@dataclass(slots=True)
class Bill:
    """Unrounded sums by currency, so that many cheap calls do not each round to nothing."""

    amounts: Mapping[str | None, Decimal] = field(default_factory=dict)
    estimated: bool = False
    gaps: int = 0
    # Some call that has an amount shows a charge with no known price.
    lacks_charges: bool = False

    def __add__(self, other: "Bill") -> "Bill":
        return Bill.total((self, other))

    @staticmethod
    def total(bills: "Iterable[Bill]") -> "Bill":
        amounts: dict[str | None, Decimal] = {}
        estimated, gaps, lacks_charges = False, 0, False
        for bill in bills:
            for currency, amount in bill.amounts.items():
                amounts[currency] = amounts[currency] + amount if currency in amounts else amount
            estimated |= bill.estimated
            gaps += bill.gaps
            lacks_charges |= bill.lacks_charges
        return Bill(amounts, estimated, gaps, lacks_charges)

    def costs(self) -> tuple[Cost, ...]:
        source = "estimated" if self.estimated else "reported"
        return tuple(
            Cost(round(float(amount), 6), currency, source, self.gaps > 0 or self.lacks_charges)
            for currency, amount in sorted(self.amounts.items(), key=lambda pair: pair[0] or "")
        )


def reported_bill(span: Span) -> Bill | None:
    for key in (names.COST_AMOUNT, _DOLLARS_KEY):
        if (amount := finite(span.attributes.get(key))) is not None and amount >= 0:
            currency = "USD" if key == _DOLLARS_KEY else text(span.attributes, names.COST_CURRENCY)
            return Bill({currency and currency.upper(): Decimal(str(amount))})
    return None


def estimated_bill(span: Span, usage: Usage, details: Mapping[str, object], prices: Prices) -> Bill | None:
    """`details` are the attributes that change the price, under our own names."""
    operation = span.operation
    model = billed_model(operation.model, text(span.attributes, names.RESPONSE_MODEL))
    given = usage.input_tokens
    made = usage.output_tokens or 0 if operation.verb == names.EMBEDDINGS else usage.output_tokens
    if model is None or given is None or made is None:
        return None
    charges = read_charges(
        details, given, made, usage.cache_read_tokens, usage.cache_write_tokens, usage.reasoning_tokens
    )
    quote = prices.quote(operation.provider, model, charges, span.start_ns)
    return quote and Bill({quote.currency: quote.amount}, True, 0, quote.partial)
