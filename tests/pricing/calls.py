"""One model span's cost, as a summary gives it."""

from datetime import datetime

from genai_prices import types

from opentelemetry_prism import conventions as c
from opentelemetry_prism.backports import UTC
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.timeline import summarize_run

WHEN = datetime(2026, 11, 2, 12, tzinfo=UTC)
# Whether the installed table has tiers, searches, cache lifetimes and every medium.
HAS_VARIANTS = hasattr(types, "PriceVariant")


def call(provider, model, given=1000, made=100, more=(), when=WHEN):
    attributes = {c.OPERATION: c.CHAT, c.PROVIDER: provider, c.REQUEST_MODEL: model}
    attributes |= {c.INPUT_TOKENS: given, c.OUTPUT_TOKENS: made, **dict(more)}
    start = int(when.timestamp()) * 10**9
    return Span("ab" * 16, "1", None, "chat", start, start + 1, attributes)


def cost(*args, **kwargs):
    """The amount and whether it is partial, or None."""
    found = summarize_run([call(*args, **kwargs)]).cost
    return found and (found.amount, found.partial)
