"""A model's rates, applied to one call. Each token is charged once, at the most specific rate that it has."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from opentelemetry_prism import conventions as c
from opentelemetry_prism.pricing.charges import Charges

CURRENCY = "USD"

_ZERO = Decimal()
_PER_TOKEN = Decimal("1e-6")
# Rates have genai-prices' names: `_mtok` is for a million tokens, and `_kcount` for a thousand requests.
_INPUT_MEDIA = (
    (c.TEXT_INPUT_TOKENS, "input_text_mtok", c.TEXT_CACHE_READ_TOKENS, "cache_text_read_mtok"),
    (c.AUDIO_INPUT_TOKENS, "input_audio_mtok", c.AUDIO_CACHE_READ_TOKENS, "cache_audio_read_mtok"),
    (c.IMAGE_INPUT_TOKENS, "input_image_mtok", c.IMAGE_CACHE_READ_TOKENS, "cache_image_read_mtok"),
    (c.VIDEO_INPUT_TOKENS, "input_video_mtok", c.VIDEO_CACHE_READ_TOKENS, "cache_video_read_mtok"),
)
_OUTPUT_PARTS = {
    c.TEXT_OUTPUT_TOKENS: "output_text_mtok",
    c.AUDIO_OUTPUT_TOKENS: "output_audio_mtok",
    c.IMAGE_OUTPUT_TOKENS: "output_image_mtok",
    c.VIDEO_OUTPUT_TOKENS: "output_video_mtok",
    c.CITATION_TOKENS: "output_citation_mtok",
}
_REQUESTS = {c.WEB_SEARCHES: "web_searches_kcount", c.FILE_SEARCHES: "storage_searches_kcount"}
# Parts that usually cost more than the rest of their total.
_DEARER_MEDIA = {
    c.AUDIO_INPUT_TOKENS: "input_audio_mtok",
    **{
        key: _OUTPUT_PARTS[key]
        for key in (c.AUDIO_OUTPUT_TOKENS, c.IMAGE_OUTPUT_TOKENS, c.VIDEO_OUTPUT_TOKENS)
    },
}

_Counts = list[tuple[int, Decimal | None]]


class Quote(NamedTuple):
    """A `partial` amount is too low: the call shows something more that is billed."""

    amount: Decimal
    currency: str
    partial: bool


@dataclass(frozen=True, slots=True)
class Rates:
    """`tier` and `speed` are those that the rates are for.

    With `knows_media`, a medium has no rate of its own only where it costs the same as text.
    """

    by_name: Mapping[str, Decimal]
    currency: str = CURRENCY
    tier: str | None = None
    speed: str | None = None
    knows_media: bool = False

    def quote(self, call: Charges) -> Quote | None:
        """None if the counts contradict each other, or if none of them has a rate."""
        rate = self.by_name.get
        partial = call.other or bool(call.region) or call.tier != self.tier or call.speed != self.speed
        counts: _Counts = []
        fresh = call.input - call.cache_read - call.cache_write
        read, written, output = call.cache_read, call.cache_write, call.output
        if parts := call.parts:
            fresh, read, unsplit = self._take_input_media(parts, fresh, read, counts)
            partial |= unsplit or self._lacks_rate_for(parts)
            if (hourly := rate("cache_write_1h_mtok")) is not None:
                counts.append((lasting := parts.get(c.CACHE_WRITE_1H_TOKENS, 0), hourly))
                written -= lasting
            for key, name in _OUTPUT_PARTS.items():
                if key in parts and name in self.by_name:
                    counts.append((parts[key], rate(name)))
                    output -= parts[key]
            counts += ((parts[key] * 1000, rate(name)) for key, name in _REQUESTS.items() if key in parts)
        if "output_reasoning_mtok" in self.by_name:
            counts.append((call.reasoning, rate("output_reasoning_mtok")))
            output -= call.reasoning
        if "requests_kcount" in self.by_name:
            counts.append((1000, rate("requests_kcount")))
        counts += (
            (fresh, rate("input_mtok")),
            (output, rate("output_mtok")),
            (read, rate("cache_read_mtok")),
            (written, rate("cache_write_5m_mtok", rate("cache_write_mtok"))),
        )
        amount = _ZERO
        for count, price in counts:
            if count < 0:
                return None
            if count and price is None:
                partial = True
            elif count and price:
                amount += price * count
        return None if partial and not amount else Quote(amount * _PER_TOKEN, self.currency, partial)

    def _take_input_media(
        self, parts: Mapping[str, int], fresh: int, read: int, counts: _Counts
    ) -> tuple[int, int, bool]:
        """Returns the fresh and cached input that is left, and whether the cache's media had to be known."""
        rate = self.by_name.get
        unsplit = max(read - sum(parts.get(medium[2], 0) for medium in _INPUT_MEDIA), 0)
        in_doubt = False
        for key, name, cached_key, cached_name in _INPUT_MEDIA:
            if key not in parts or (name not in self.by_name and cached_name not in self.by_name):
                continue
            cached = parts.get(cached_key, 0)
            fresh_rate = rate(name, rate("input_mtok"))
            cached_rate = rate(cached_name, rate("cache_read_mtok"))
            if cached_rate == rate("cache_read_mtok") == rate("input_mtok"):  # The cache gives no discount.
                cached_rate = fresh_rate
            if unsplit and not cached:
                # The reply does not say how much of this medium was cached. The most costs least.
                cached = min(unsplit, parts[key])
                unsplit -= cached
                in_doubt |= cached_rate != fresh_rate
            counts += ((parts[key] - cached, fresh_rate), (cached, cached_rate))
            fresh, read = fresh - parts[key] + cached, read - cached
        return fresh, read, in_doubt

    def _lacks_rate_for(self, parts: Mapping[str, int]) -> bool:
        """Such a part is charged at the rate of its total, which is the least that it costs."""
        if not any(self.by_name.values()):
            return False
        if c.CACHE_WRITE_1H_TOKENS in parts and "cache_write_1h_mtok" not in self.by_name:
            return True
        return not self.knows_media and any(
            key in parts and name not in self.by_name for key, name in _DEARER_MEDIA.items()
        )
