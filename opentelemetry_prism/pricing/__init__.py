"""A model call's cost, at the user's own prices or else at list prices. Nothing here uses the network."""

import functools
import time
from dataclasses import dataclass
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path

from opentelemetry_prism import settings
from opentelemetry_prism.guard import notice
from opentelemetry_prism.pricing import list_prices, own_prices
from opentelemetry_prism.pricing.charges import Charges
from opentelemetry_prism.pricing.rates import CURRENCY, Quote

__all__ = ["CURRENCY", "INSTALL_HINT", "Prices", "available", "current", "estimate", "fingerprint", "load"]

INSTALL_HINT = "pip install 'opentelemetry-prism[cost]'"


@dataclass(frozen=True, slots=True)
class Prices:
    """`problem` is what is wrong with the user's file. While there is one, nothing has a price."""

    own: own_prices.OwnPrices | None = None
    problem: str | None = None

    def quote(self, provider: str | None, model: str, charges: Charges, at_ns: int | None) -> Quote | None:
        """Some rates depend on a call's size, so a sum of calls must not be priced as one."""
        rates = self.own.rates(model) if self.own else None
        if rates is None and not self.problem and available():
            at_ns = time.time_ns() if at_ns is None else at_ns
            rates = list_prices.rates(provider, model, charges, at_ns)
        return rates.quote(charges) if rates else None


@functools.cache
def available() -> bool:
    """Whether there are list prices."""
    return find_spec("genai_prices") is not None


def current() -> Prices:
    """The prices as the environment and the user's file have them now."""
    return load(settings.prices_path())


def fingerprint() -> str:
    """Changes when any price may have."""
    prices = current()
    return repr((prices.own and prices.own.entries, bool(prices.problem), available() and _table_version()))


@functools.cache
def _table_version() -> str:
    from importlib.metadata import version

    return version("genai-prices")


def load(path: Path | None) -> Prices:
    """List prices, behind those in this file. A bad file gets one warning."""
    if path is None:
        return Prices()
    try:
        return Prices(own_prices.read(path))
    except own_prices.BadPricesError as error:
        notice(own_prices.describe(path, error))
        return Prices(problem=str(error))


def estimate(
    provider: str | None,
    model: str,
    *,
    input_tokens: int,
    output_tokens: int,
    cache_read_tokens: int | None = None,
    cache_write_tokens: int | None = None,
    at_ns: int | None = None,
) -> Decimal | None:
    """The whole price of one call in US dollars, or None if unknown. Input includes the cache counts."""
    charges = Charges(input_tokens, output_tokens, cache_read_tokens or 0, cache_write_tokens or 0)
    quote = current().quote(provider, model, charges, at_ns)
    return quote.amount if quote and not quote.partial and quote.currency == CURRENCY else None
