from decimal import Decimal

import pytest
from genai_prices.data import providers

from opentelemetry_prism.pricing import estimate


def price(provider, model, **counts):
    return estimate(provider, model, input_tokens=1000, output_tokens=100, **counts)


def test_cached_input_is_priced_at_its_own_rate():
    assert price("openai", "gpt-4.1") == Decimal("0.0028")
    assert price("openai", "gpt-4.1-2025-04-14", cache_read_tokens=1000) == Decimal("0.0013")


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("x_ai", "grok-3"),
        ("azure.ai.openai", "gpt-4.1"),
        ("gcp.gemini", "gemini-2.5-flash"),
        ("anthropic", "claude-sonnet-4-5-20250929"),
    ],
)
def test_the_conventions_provider_names_are_known(provider, model):
    assert price(provider, model) > 0


def test_a_bedrock_model_is_priced_if_the_table_has_its_name():
    names = {model.id for provider in providers if provider.id == "aws" for model in provider.models}
    expected = Decimal("0.00112") if "amazon.nova-pro-v1:0" in names else None
    assert price("aws.bedrock", "us.amazon.nova-pro-v1:0") == expected


def test_a_price_is_never_guessed():
    assert price("anthropic", "claude-3-opus-turbo") is None
    assert price("my-openai-proxy", "gpt-4.1") is None
    assert price("openai", "gpt-4.1", cache_read_tokens=5000) is None


def test_tokens_that_have_no_rate_of_their_own_are_never_free():
    assert price("openai", "gpt-4.1", cache_write_tokens=800) in (None, price("openai", "gpt-4.1"))
    assert price("openai", "gpt-4", cache_read_tokens=800) in (None, price("openai", "gpt-4"))


def test_a_long_prompt_raises_the_rate_of_the_whole_call():
    def cost(prompt):
        return estimate("google", "gemini-1.5-pro", input_tokens=prompt, output_tokens=1000)

    assert (cost(128_000), cost(200_000)) == (Decimal("0.165"), Decimal("0.51"))
