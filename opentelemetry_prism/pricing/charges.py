"""All that a model call's attributes show to be billed."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from opentelemetry_prism import conventions as c

_COUNTS = frozenset(c.USAGE_DETAILS)
# The attributes that change a price, beside the five totals.
DETAIL_KEYS = _COUNTS | {
    c.OTHER_CHARGES,
    c.SERVICE_TIER,
    c.OPENAI_RESPONSE_SERVICE_TIER,
    c.SPEED,
    c.INFERENCE_REGION,
}
# Providers' words for the tier, speed or region that the list price is for.
_ORDINARY = frozenset(
    ("", "default", "standard", "auto", "on_demand", "global", "not_available", "unspecified")
)


class Charges(NamedTuple):
    """`parts` are by attribute name. A tier, speed or region is None if it is the ordinary one."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    parts: Mapping[str, int] = MappingProxyType({})
    tier: str | None = None
    speed: str | None = None
    region: str | None = None
    other: bool = False


def read_charges(
    attributes: Mapping[str, object],
    input: int,
    output: int,
    cache_read: int | None,
    cache_write: int | None,
    reasoning: int | None,
) -> Charges:
    """The totals are given apart, since a reader may have joined several reports of them."""
    get = attributes.get
    return Charges(
        input,
        output,
        cache_read or 0,
        cache_write or 0,
        reasoning or 0,
        {
            key: count
            for key in _COUNTS.intersection(attributes)
            if type(count := get(key)) is int and count > 0
        },
        _unusual(get(c.SERVICE_TIER) or get(c.OPENAI_RESPONSE_SERVICE_TIER)),
        _unusual(get(c.SPEED)),
        _unusual(get(c.INFERENCE_REGION)),
        bool(get(c.OTHER_CHARGES)),
    )


def _unusual(word: object) -> str | None:
    return lower if isinstance(word, str) and (lower := word.lower()) not in _ORDINARY else None
