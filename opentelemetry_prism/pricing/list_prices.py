"""Rates in US dollars from the table that genai-prices ships, resolved once for a model and a day."""

import functools
from datetime import datetime
from decimal import Decimal
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.backports import UTC
from opentelemetry_prism.pricing.charges import Charges
from opentelemetry_prism.pricing.model_names import find_model
from opentelemetry_prism.pricing.rates import Rates

_SECOND_NS, _MINUTE, _DAY = 10**9, 60, 86_400
# Tiers and speeds that never cost less than the ordinary one, whose price is then a part of theirs.
_DEARER = frozenset(("priority", "fast", "ultrafast"))
# Vertex AI's words for the tiers.
_TIERS = {"on_demand_priority": "priority", "on_demand_flex": "flex"}


def rates(provider: str | None, model: str, call: Charges, at_ns: int) -> Rates | None:
    """None if the table lacks the model, or if its rates could be too high for this call."""
    second = at_ns // _SECOND_NS
    since = second - second % _steady_seconds(provider, model)
    for longer_than, found in _by_prompt_size(provider, model, call.tier, call.speed, since):
        if call.input > longer_than:
            return None if c.CITATION_TOKENS in call.parts and not found.knows_media else found
    return None


@functools.lru_cache(maxsize=1024)
def _steady_seconds(provider: str | None, model: str) -> int:
    """Prices change at midnight in UTC, and a few also at a time of day."""
    if (found := find_model(provider, model)) is None:
        return _DAY
    dated = found[0].prices if isinstance(found[0].prices, list) else []
    rules = [*dated, *(getattr(found[0], "price_variants", None) or ())]
    return _MINUTE if any(hasattr(rule.constraint, "start_time") for rule in rules) else _DAY


@functools.lru_cache(maxsize=4096)
def _by_prompt_size(
    provider: str | None, model: str, tier: str | None, speed: str | None, second: int
) -> tuple[tuple[int, Rates], ...]:
    """A long prompt raises the rate of all a call's tokens. The longest comes first."""
    if (found := find_model(provider, model)) is None:
        return ()
    listed, is_sellers_own = found
    when = datetime.fromtimestamp(second, UTC)
    asked = {
        "processing" if tier == "batch" else "service_tier": tier and _TIERS.get(tier, tier),
        "speed": speed,
    }
    # Old releases have no variants, and a reseller's are not the maker's.
    variants = getattr(listed, "price_variants", None) if is_sellers_own else None
    context = {
        key: word
        for variant in variants or ()
        if variant.when.items() <= asked.items()
        and (not variant.constraint or variant.constraint.active(when))
        for key, word in variant.when.items()
    }
    if any(word and key not in context and word not in _DEARER for key, word in asked.items()):
        return ()
    stated = vars(listed.get_prices(when, context) if context else listed.get_prices(when))
    prices = {name: price for name, price in stated.items() if price is not None and not name.startswith("_")}
    if not any(name.endswith("_mtok") for name in prices):  # It is billed by something other than tokens.
        return ()
    if "input_mtok" in prices and _lists_every_cache_rate():
        prices = dict.fromkeys(("cache_read_mtok", "cache_write_mtok"), prices["input_mtok"]) | prices
    starts = {-1, *(step.start for price in prices.values() for step in getattr(price, "tiers", ()))}
    return tuple(
        (
            start,
            Rates(
                {name: _past(price, start) for name, price in prices.items()},
                tier=tier if context.keys() - {"speed"} else None,
                speed=context.get("speed"),
                knows_media=_knows_media(),
            ),
        )
        for start in sorted(starts, reverse=True)
    )


def _past(price: Any, start: int) -> Decimal:
    """The rate for a prompt of more than `start` tokens."""
    if not hasattr(price, "tiers"):
        return Decimal(price)
    passed = [step for step in price.tiers if step.start <= start]
    return Decimal(max(passed, key=lambda step: step.start).price if passed else price.base)


@functools.cache
def _lists_every_cache_rate() -> bool:
    """Old releases lack some cache rates. Later ones omit one only where the input rate applies."""
    from genai_prices.types import ModelPrice, Usage

    cached = Usage(input_tokens=1, cache_read_tokens=1)
    return bool(ModelPrice(input_mtok=Decimal(1)).calc_price(cached)["total_price"])


@functools.cache
def _knows_media() -> bool:
    from genai_prices.types import ModelPrice

    return hasattr(ModelPrice(), "output_image_mtok")
