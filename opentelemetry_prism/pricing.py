"""List prices in US dollars, from the table that genai-prices ships. Nothing here uses the network."""

import copy
import functools
import re
from datetime import datetime
from decimal import Decimal
from importlib.util import find_spec
from typing import TYPE_CHECKING

from opentelemetry_prism.backports import UTC

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

CURRENCY = "USD"
INSTALL_HINT = "pip install 'opentelemetry-prism[cost]'"

# The conventions' provider names, where genai-prices spells them otherwise.
_PROVIDERS = {
    "aws.bedrock": "aws",
    "mistral_ai": "mistral",
    "mistralai": "mistral",
    "moonshot_ai": "moonshotai",
    "x_ai": "x-ai",
    "xai": "x-ai",
    **dict.fromkeys(("azure.ai.openai", "azure.ai.inference", "az.ai.openai", "az.ai.inference"), "azure"),
    **dict.fromkeys(("gcp.gemini", "gcp.gen_ai", "gcp.vertex_ai", "gemini", "vertex_ai"), "google"),
}
_RELEASE = re.compile(r"([-@](\d{8}|\d{4}-\d\d-\d\d|latest|00\d))?(-v\d+:\d+)?$")
_REGION = re.compile(r"^(us|eu|apac|au|jp)\.")


@functools.cache
def available() -> bool:
    return find_spec("genai_prices") is not None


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
    """The price of one call, or None if unknown. Input includes the cache counts.

    Some rates depend on a call's size, so a sum of calls must not be priced as one.
    """
    if not available() or (listed := _find(provider, model)) is None:
        return None
    from genai_prices import Usage

    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read_tokens,
        cache_write_tokens=cache_write_tokens,
    )
    when = datetime.now(UTC) if at_ns is None else datetime.fromtimestamp(at_ns // 10**9, UTC)
    rates = listed.get_prices(when)
    needed = {
        "input_mtok": input_tokens,
        "output_mtok": output_tokens,
        "cache_read_mtok": cache_read_tokens,
        "cache_write_mtok": cache_write_tokens,
    }
    if _skips_unlisted_rates() and any(needed[name] and getattr(rates, name) is None for name in needed):
        return None
    try:
        price = _at_one_tier(rates, input_tokens).calc_price(usage)["total_price"]
    except ValueError:  # The counts contradict each other.
        return None
    # A model that is billed by something other than tokens comes out as free.
    return price if price or not input_tokens + output_tokens else None


@functools.cache
def _skips_unlisted_rates() -> bool:
    """Old releases price tokens with no rate as free. Later ones omit a rate only where none applies."""
    from genai_prices.types import ModelPrice, Usage

    cached = Usage(input_tokens=1, cache_read_tokens=1)
    return not ModelPrice(input_mtok=Decimal(1)).calc_price(cached)["total_price"]


def _at_one_tier(rates: "ModelPrice", input_tokens: int) -> "ModelPrice":
    """A long prompt raises the rate of all a call's tokens. Old releases raise only those past the limit."""
    from genai_prices.types import TieredPrices

    tiered = {name: rate for name, rate in vars(rates).items() if isinstance(rate, TieredPrices)}
    if not tiered:
        return rates
    flat = copy.copy(rates)
    for name, rate in tiered.items():
        passed = [tier for tier in rate.tiers if input_tokens > tier.start]
        vars(flat)[name] = max(passed, key=lambda tier: tier.start).price if passed else rate.base
    return flat


@functools.lru_cache(maxsize=1024)
def _find(provider: str | None, model: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    model = model.lower()
    provider = provider and _PROVIDERS.get(provider.lower(), provider.lower())
    try:
        seller, listed = get_snapshot().find_provider_model(model, None, provider, None)
    except LookupError:
        return None
    spellings = {model, _REGION.sub("", model)}
    spellings |= {_RELEASE.sub("", spelling, count=1) for spelling in spellings}
    named = listed.id.lower() in spellings or _names(listed.match, spellings)
    return listed if named and provider in (None, seller.id) else None


def _names(clause: object, spellings: set[str]) -> bool:
    """The table also matches parts of names, which would give a new model an older one's price."""
    from genai_prices import types

    match clause:
        case types.ClauseOr(or_=clauses):
            return any(_names(inner, spellings) for inner in clauses)
        case types.ClauseRegex(regex=pattern):
            return any(re.fullmatch(pattern, spelling) for spelling in spellings)
        case (
            types.ClauseEquals(equals=name)
            | types.ClauseStartsWith(starts_with=name)
            | types.ClauseContains(contains=name)
        ):
            return name.lower() in spellings
    return False
