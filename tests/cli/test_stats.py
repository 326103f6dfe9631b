import re

from rich.cells import cell_len

from tests.support.processes import otel_prism, otel_prism_json, run_app
from tests.support.terminals import on_terminal


def test_rows_add_up_and_an_unpriced_model_is_not_free(history):
    stats = otel_prism_json("stats", "--by", "model", "--last", "7d", "--compare")
    priced, unpriced = stats["rows"]
    assert (priced["key"], priced["count"], priced["cost"]["amount"]) == ("gpt-4.1", 16, 0.0448)
    assert (unpriced["key"], unpriced["unpriced_calls"], "cost" in unpriced) == ("home-made", 2, False)
    assert (stats["total"]["count"], stats["total"]["previous"]["count"]) == (18, 1)
    assert stats["total"]["cost"]["partial"] and "complete_from" not in stats

    text = otel_prism("stats", "--by", "model", "--last", "7d", "--compare").stdout
    assert re.search(r"^gpt-4.1 +16 .*█\n  before +1 +0 +2s +2s +1,100 +~\$0.002800 ", text, re.MULTILINE)
    assert re.search(r"^home-made +2 +0 +2s +2s +2,200 +\? +2 +█", text, re.MULTILINE)
    assert "by tokens" in text and "2 unpriced calls" in text and "complete" not in text


def test_a_short_journal_says_from_when_it_is_complete_and_has_no_period_before(history):
    text = " ".join(otel_prism("stats", "--by", "tenant", "--last", "30d", "--compare").stdout.split())
    assert "Figures are complete from 20" in text and "OTEL_PRISM_RETENTION_HOURS" in text
    assert text.count("before") == 1


def test_long_names_and_large_figures_fit_80_columns_and_stay_text():
    run_app(
        """
        import opentelemetry_prism as prism
        for tenant, amount in (("[red]a\\x1b[2J", 123456.5), ("長" * 30, 0.00001), (None, None)):
            with prism.session("s", identity=prism.Identity(tenant=tenant)), prism.agent("a"):
                with prism.model_call("m", provider="own") as call:
                    call.set_usage(3 * 10**9, 1)
                    call.set_cost(amount, "USD")
        """,
        OTEL_RESOURCE_ATTRIBUTES="service.version=2026.12.30-rc.1+build.4711",
    )
    text = on_terminal("stats", "--by", "tenant,version")
    assert max(map(cell_len, text.splitlines())) <= 80 and "\x1b" not in text
    assert "[red]a?[2J, 2026" in text and "(no tenant), 2026" in text
    assert re.search(r" 3,000M +\$123,456.50 +\$123,456.5000 +0 +█+$", text, re.MULTILINE)
    assert " $0.000010 " in text


def test_an_empty_journal_says_how_to_fill_it():
    assert "otel-prism demo" in " ".join(otel_prism("stats", "--by", "day").stdout.split())
