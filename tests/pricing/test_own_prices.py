import json

import pytest

import opentelemetry_prism as prism
from opentelemetry_prism import conventions as c
from opentelemetry_prism import pricing, settings
from opentelemetry_prism.sdk.diagnosis.checks import diagnose
from opentelemetry_prism.sdk.diagnosis.findings import Level
from opentelemetry_prism.timeline import summarize_run
from tests.pricing.calls import call, cost

MODELS = {
    "ft:gpt-4.1*": {"input": 3.0, "output": 12.0, "cache_read": 0.75},
    "ft:*": {"input": 100, "output": 100},
    "llama*": {"input": 0, "output": 0},
    "gpt-4o": {"input": 1, "output": 1},
    "opus[1m]": {"input": 2, "output": 2},
}


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_PRISM_PRICES", str(path := tmp_path / "prices.json"))
    path.write_text(json.dumps({"models": MODELS}))
    settings.current.cache_clear()
    return path


def test_the_first_key_that_fits_wins_and_others_get_list_prices(file):
    cached = {c.CACHE_READ_TOKENS: 400, c.CACHE_WRITE_TOKENS: 100}
    assert cost("openai", "ft:gpt-4.1:shop::1", more=cached) == (0.0033, False)
    assert cost("ollama", "Llama3.2", more={c.AUDIO_INPUT_TOKENS: 5}) == (0, False)
    assert cost("openai", "gpt-4o-2024-08-06") == (0.0011, False)
    assert cost(None, "opus[1m]") == (0.0022, False)
    assert cost("openai", "gpt-4.1") == (0.0028, False)


@pytest.mark.parametrize(
    "more", [{c.SERVICE_TIER: "priority"}, {c.WEB_SEARCHES: 1}, {c.AUDIO_OUTPUT_TOKENS: 9}]
)
def test_what_the_file_has_no_rate_for_is_partial(file, more):
    assert cost("openai", "gpt-4o", more=more) == (0.0011, True)


def test_own_prices_need_no_extra(file, monkeypatch):
    monkeypatch.setattr(pricing, "available", lambda: False)
    assert (cost("openai", "gpt-4o"), cost("openai", "gpt-4.1")) == ((0.0011, False), None)


def test_a_changed_file_is_seen_with_a_bom_and_crlf(file):
    assert summarize_run([call("openai", "gpt-4o")]).cost.currency == "USD"
    text = json.dumps({"currency": "eur", "models": MODELS}, indent=1).replace("\n", "\r\n")
    file.write_bytes(text.encode("utf-8-sig"))
    assert str(summarize_run([call("openai", "gpt-4o")]).cost) == "0.001100 EUR"


def test_another_currency_is_never_written_as_dollars(file, trajectories):
    file.write_text(json.dumps({"currency": "EUR", "models": MODELS}))
    with prism.testing.in_memory_telemetry(), prism.agent("a"), prism.model_call("gpt-4o", "openai") as made:
        made.set_usage(1000, 100)
    (record,) = trajectories()
    assert record["run_usage"]["costs"] == [{"amount": 0.0011, "currency": "EUR"}]
    assert "cost_usd" not in json.dumps(record)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot be read"),
        ("", "not JSON (line 1"),
        ("[]", "the file is a list"),
        ('{"model": {}}', 'unknown key "model"'),
        ('{"currency": "$", "models": {}}', '"currency" is "$"'),
        ('{"models": {"a": 3}}', 'entry "a" is 3'),
        ('{"models": {"a": {"input": 1}}}', 'entry "a" lacks "output"'),
        ('{"models": {"a": {"input": 1, "ouput": 1}}}', 'entry "a" has the unknown key "ouput"'),
        ('{"models": {"a": {"input": -1, "output": 1}}}', 'entry "a", "input" is -1'),
        ('{"models": {"a": {"input": "1", "output": 1}}}', 'entry "a", "input" is "1"'),
        ('{"models": {"a": {"input": true, "output": 1}}}', '"input" is true'),
        ('{"models": {"a": {"input": NaN, "output": 1}}}', '"input" is NaN'),
        ('{"models": {"a": {}, "a": {}}}', 'key "a" more than once'),
    ],
)
def test_a_bad_file_gets_one_message_and_no_list_prices(file, caplog, text, cause):
    file.unlink() if text is None else file.write_text(text)
    assert [cost("openai", "gpt-4.1") for _ in range(2)] == [None, None]
    assert cost("openai", "gpt-4.1", more={c.COST_AMOUNT: 2}) == (2, False)
    (message,) = caplog.messages
    assert "OTEL_PRISM_PRICES" in message and cause in message


def test_the_doctor_reports_a_bad_file(file):
    file.write_text("{")
    (finding,) = (found for found in diagnose(settings.load()) if "OTEL_PRISM_PRICES" in found.detail)
    assert finding.level is Level.PROBLEM
