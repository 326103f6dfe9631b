import random
from dataclasses import replace
from datetime import timedelta

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

import opentelemetry_prism as prism
from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis import claude_usage
from opentelemetry_prism.pricing.model_names import find_model
from opentelemetry_prism.timeline import project_run, summarize_run
from tests.pricing.calls import HAS_VARIANTS, WHEN, call, cost

SONNET = "claude-sonnet-4-5-20250929"
UNITS = {
    c.CACHE_READ_TOKENS: "cache_read_tokens",
    c.CACHE_WRITE_TOKENS: "cache_write_tokens",
    c.CACHE_WRITE_1H_TOKENS: "cache_write_1h_tokens",
    c.AUDIO_INPUT_TOKENS: "input_audio_tokens",
    c.AUDIO_CACHE_READ_TOKENS: "cache_audio_read_tokens",
    c.AUDIO_OUTPUT_TOKENS: "output_audio_tokens",
    c.IMAGE_INPUT_TOKENS: "input_image_tokens",
    c.IMAGE_CACHE_READ_TOKENS: "cache_image_read_tokens",
    c.IMAGE_OUTPUT_TOKENS: "output_image_tokens",
    c.VIDEO_INPUT_TOKENS: "input_video_tokens",
    c.VIDEO_CACHE_READ_TOKENS: "cache_video_read_tokens",
    c.VIDEO_OUTPUT_TOKENS: "output_video_tokens",
    c.REASONING_TOKENS: "output_reasoning_tokens",
    c.CITATION_TOKENS: "output_citation_tokens",
    c.WEB_SEARCHES: "web_searches",
    c.FILE_SEARCHES: "storage_searches",
}


def test_an_estimate_is_what_genai_prices_gives():
    dice, compared = random.Random(1), 0
    sellers = ("anthropic", "aws", "azure", "deepseek", "google", "openai", "perplexity", "x-ai")
    for seller, model in ((p, m) for p in providers if p.id in sellers for m in p.models):
        more = {key: dice.randrange(1, 100) for key in UNITS} if HAS_VARIANTS else {}
        for key in more.keys() & {c.CACHE_WRITE_TOKENS, c.AUDIO_INPUT_TOKENS, c.IMAGE_INPUT_TOKENS}:
            more[key] += 100
        more |= {c.CACHE_READ_TOKENS: 400, c.VIDEO_INPUT_TOKENS: 200} if more else {}
        given = dice.choice((5000, 300_000) if HAS_VARIANTS else (5000,))
        when = WHEN + timedelta(minutes=dice.randrange(-300_000, 80_000))
        tier = dice.choice(("default", "priority", "flex")) if HAS_VARIANTS else "default"
        if ours := cost(seller.id, model.id, given, 2000, more | {c.SERVICE_TIER: tier}, when):
            usage = Usage(
                input_tokens=given, output_tokens=2000, **{UNITS[key]: n for key, n in more.items()}
            )
            context = {"price_context": {"service_tier": tier}} if HAS_VARIANTS else {}
            theirs = calc_price(
                usage, model.id, provider_id=seller.id, genai_request_timestamp=when, **context
            )
            if ours[1] and HAS_VARIANTS and "audio" in model.id + str(theirs.model_price):
                assert ours[0] <= float(theirs.total_price) + 1e-6, model.id
            else:
                assert ours[0] == pytest.approx(float(theirs.total_price), abs=1e-6), model.id
            compared += 1
    assert compared > 50


@pytest.mark.parametrize(
    ("seller", "model", "counts", "more", "whole", "with_an_old_table"),
    [
        (
            *("anthropic", SONNET, (100_000, 0)),
            {c.CACHE_WRITE_TOKENS: 100_000, c.CACHE_WRITE_1H_TOKENS: 100_000},
            *(0.6, (0.375, True)),
        ),
        ("anthropic", SONNET, (1000, 100), {c.WEB_SEARCHES: 2}, 0.0245, (0.0045, True)),
        ("openai", "gpt-5", (1000, 100), {c.SERVICE_TIER: "priority"}, 0.0045, (0.00225, True)),
        ("openai", "gpt-5", (1000, 100), {c.OPENAI_RESPONSE_SERVICE_TIER: "flex"}, 0.001125, None),
        ("openai", "gpt-5", (1000, 100), {"gen_ai.openai.response.service_tier": "flex"}, 0.001125, None),
        ("anthropic", SONNET, (1000, 100), {c.SERVICE_TIER: "batch"}, 0.00225, None),
    ],
)
def test_what_an_old_table_lacks_is_never_shown_as_whole(
    seller, model, counts, more, whole, with_an_old_table
):
    assert cost(seller, model, *counts, more) == ((whole, False) if HAS_VARIANTS else with_an_old_table)


@pytest.mark.parametrize(
    "key",
    [
        c.AUDIO_INPUT_TOKENS,
        "llm.token_count.prompt_details.audio",
        "gen_ai.usage.details.audio_prompt_tokens",
    ],
)
def test_audio_has_its_own_rate_in_any_spelling(key):
    assert cost("google", "gemini-2.5-flash", 1000, 0, {key: 900}) == (0.00093, False)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({c.SERVICE_TIER: "default", c.SPEED: "standard", c.INFERENCE_REGION: "global"}, (0.0045, False)),
        ({c.OTHER_CHARGES: ("code_execution",)}, (0.0045, True)),
        ({c.INFERENCE_REGION: "us"}, (0.0045, True)),
        ({c.SPEED: "fast"}, (0.0045, True)),
        ({c.FILE_SEARCHES: 1}, (0.0045, True)),
        ({c.SERVICE_TIER: "scale"}, None),
        ({c.CACHE_READ_TOKENS: 1001}, None),
        ({c.SERVICE_TIER: "scale", c.COST_AMOUNT: 0.5, c.OTHER_CHARGES: ("x",)}, (0.5, False)),
    ],
)
def test_a_partial_amount_is_never_too_high(more, expected):
    assert cost("anthropic", SONNET, more=more) == expected


def test_a_cache_of_unknown_media_is_partial():
    more = {c.AUDIO_INPUT_TOKENS: 500, c.CACHE_READ_TOKENS: 400}
    unsplit = cost("google", "gemini-2.5-flash", more=more)
    text = cost("google", "gemini-2.5-flash", more=more | {c.TEXT_CACHE_READ_TOKENS: 400})
    assert (unsplit[1], text[1]) == (True, False) and unsplit[0] < text[0]


@pytest.mark.parametrize(
    ("seller", "model"),
    [
        ("anthropic", "claude-sonnet-4-5[1m]"),
        ("anthropic", "claude-sonnet-4-5@20250929"),
        ("anthropic", f"anthropic/{SONNET}"),
        ("litellm", f"anthropic/{SONNET}"),
        (None, f"anthropic/{SONNET}[1m]"),
    ],
)
def test_prefixed_and_suffixed_ids_are_priced(seller, model):
    assert cost(seller, model) == (0.0045, False)


@pytest.mark.parametrize("prefix", ["models/", "gemini/", "projects/p/locations/l/publishers/google/models/"])
def test_googles_resource_names_are_priced(prefix):
    assert cost("gcp.gemini", f"{prefix}gemini-2.5-flash") == (0.00055, False)


@pytest.mark.parametrize(
    ("seller", "prefix", "amount"),
    [
        ("aws.bedrock", "us.", 0.00495),
        ("aws.bedrock", "us-gov.", 0.00495),
        ("aws.bedrock", "global.", 0.0045),
        ("aws.bedrock", "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.", 0.00495),
        ("anthropic", "us.", 0.00495),
        (None, "bedrock/converse/global.", 0.0045),
    ],
)
def test_bedrock_prices_by_the_region_that_was_asked_for(seller, prefix, amount):
    listed = any(SONNET in m.id for p in providers if p.id == "aws" for m in p.models)
    found = cost(seller, f"{prefix}anthropic.{SONNET}-v1:0", more={c.RESPONSE_MODEL: SONNET})
    assert found == ((amount, False) if listed else None)


@pytest.mark.parametrize(
    ("seller", "model"),
    [
        ("aws.bedrock", "us.amazon.nova-pro-v2:0"),
        ("aws.bedrock", "us.anthropic.claude-opus-4-6-turbo-v1:0"),
        ("aws.bedrock", "arn:aws:bedrock:us-east-1:1:custom-model/amazon.nova-pro-v1:0/abc"),
        ("anthropic", "claude-sonnet-4-59[1m]"),
        ("ollama", "openai/gpt-4.1"),
        ("gcp.gemini", "tunedModels/gemini-2.5-flash"),
    ],
)
def test_no_id_is_priced_as_another_model(seller, model):
    assert find_model(seller, model) is None


def test_a_second_view_of_a_call_keeps_its_charges():
    inner = call("anthropic", SONNET, made=None, more={c.OTHER_CHARGES: ("x",)})
    found = summarize_run([call("anthropic", SONNET), replace(inner, span_id="2", parent_id="1")]).cost
    assert (found.amount, found.partial) == (0.0045, True)


def test_a_nested_model_has_a_cost_and_is_no_attempt():
    nested = replace(call("openai", "gpt-4.1", more={c.CALL_NESTED: True}), span_id="2", parent_id="1")
    spans = [call("anthropic", SONNET, more={c.OPERATION: c.GENERATE_CONTENT}), nested]
    summary = summarize_run(spans)
    assert (summary.cost.amount, summary.usage.input_tokens) == (0.0073, 2000)
    assert (summary.provider_attempts, summary.turns.model) == (1, 1)
    assert [step.name for step in project_run(spans).steps] == [SONNET, SONNET]


def test_a_trajectory_is_priced_as_a_summary_is(trajectories):
    from opentelemetry_prism.tracing.nested_calls import BILLED, Billed

    advice = [Billed(SONNET, {c.INPUT_TOKENS: 1000, c.OUTPUT_TOKENS: 0})]
    with prism.testing.in_memory_telemetry():
        for more in ({c.WEB_SEARCHES: 2}, {c.OTHER_CHARGES: ("x",)}, {BILLED: advice}):
            with prism.agent("a"), prism.model_call(SONNET, "anthropic") as made:
                made.set_usage(1000, 100)
                made.set_attributes(more)
    costs = [record["run_usage"].get("cost_usd") for record in trajectories()]
    assert costs == [0.0245 if HAS_VARIANTS else None, None, 0.0075]


def test_claudes_stream_gives_what_changes_a_price():
    usage = {
        "cache_creation": {"ephemeral_1h_input_tokens": 7},
        "server_tool_use": {"web_search_requests": 2},
        "service_tier": "priority",
        "speed": "not a word",
        "inference_geo": "not_available",
    }
    expected = {c.CACHE_WRITE_1H_TOKENS: 7, c.WEB_SEARCHES: 2, c.SERVICE_TIER: "priority"}
    assert claude_usage.details(usage) == expected
