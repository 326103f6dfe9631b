"""Compares a run's cost with what genai-prices makes of the raw reply."""

import pytest
from genai_prices import extract_usage
from genai_prices.types import ModelPrice

from opentelemetry_prism.timeline import summarize_run
from tests.support.model_server import Reply, encode_event

# Older tables have no rates for media, searches, hour-long cache writes or speeds.
HAS_EVERY_RATE = hasattr(ModelPrice(), "output_image_mtok")


def event_stream(events):
    return Reply(body=b"".join(map(encode_event, events)), headers={"Content-Type": "text/event-stream"})


def list_price(reply, provider, flavor="default", searches=0, **context):
    """`searches` are those that the library's extractor does not find."""
    found = extract_usage(reply, provider_id=provider, api_flavor=flavor)
    if searches:
        found.usage += type(found.usage)(web_searches=searches)
    return float(found.calc_price(**({"price_context": context} if context else {})).total_price)


def assert_cost(spans, expected, *, partial=False, is_plain=False):
    """`expected` gives the amount. `is_plain` says that the oldest table has every rate that it needs."""
    cost = summarize_run(spans).cost
    if HAS_EVERY_RATE or is_plain:
        assert (cost.amount, cost.partial) == (pytest.approx(expected(), abs=1e-6), partial)
    else:
        assert cost is None or cost.partial
