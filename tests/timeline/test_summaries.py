from dataclasses import replace

import pytest

from opentelemetry_prism import pricing
from opentelemetry_prism.model.spans import Event
from opentelemetry_prism.timeline import project_run, summarize_run, summarize_session
from tests.timeline.stories import agent, chat, span, tool

PRICED = {"gen_ai.request.model": "gpt-4.1", "gen_ai.provider.name": "openai"}


def having(base, attributes):
    return replace(base, attributes=base.attributes | attributes)


def paid(base, amount, currency="USD"):
    return having(base, {"prism.cost.amount": amount, "prism.cost.currency": currency})


def test_a_running_run_projects_to_ordered_steps():
    turn = Event("prism.turn.deterministic", 9 * 10**6, {"prism.turn": 2})
    spans = [
        agent("a", end=None, events=(turn,)),
        span("prism.guardrail.evaluate", "a", start=1),
        having(chat("w", "a", start=2), {"prism.call.wrapper": True}),
        chat("1", "w", attempt=1, start=2, failed=True),
        chat("2", "w", (5, 1), attempt=2, start=3),
        tool("t", "a", start=4, end=None),
        span("prism.agent.delegate", "a", start=5),
    ]
    kinds = " ".join(step.kind for step in project_run(spans).steps)
    assert kinds == "guardrail turn attempt attempt tool delegation turn"
    summary = summarize_run(spans).to_dict()
    assert (summary["turns"], summary["provider_attempts"]) == ({"model": 1, "deterministic": 1}, 2)
    assert not {"duration_ms", "cost", "exhaustion"} & set(summary)


@pytest.mark.parametrize(
    ("key", "own", "expected"),
    [
        ("prism.run.usage.input_tokens", 8, 28),
        ("prism.run.usage.input_tokens", 40, 60),
        ("gen_ai.aggregated_usage.input_tokens", 10, 30),
        ("gen_ai.aggregated_usage.input_tokens", 30, 30),
    ],
)
def test_an_own_total_stands_and_sub_agents_count_once(key, own, expected):
    spans = [having(agent("a"), {key: own}), chat("1", "a", (10,)), agent("b", "a"), chat("2", "b", (20,))]
    assert summarize_run(spans).usage.input_tokens == expected
    assert summarize_run(spans, "b").usage.input_tokens == 20


def test_cost_says_where_it_came_from_and_what_it_lacks(monkeypatch):
    call = having(chat("1", "a", (1000, 100)), PRICED)
    assert summarize_run([paid(agent("a"), 0.1234567), call]).to_dict()["cost"] == {
        "amount": 0.123457,
        "currency": "USD",
        "source": "reported",
        "partial": False,
    }
    cost = summarize_run([agent("a"), call, chat("2", "a", (1, 1))]).cost
    assert (cost.amount, cost.source, cost.partial) == (0.0028, "estimated", True)
    mixed = summarize_run([agent("a"), call, paid(chat("2", "a"), 1, "EUR")])
    assert mixed.cost is None and len(mixed.costs) == 2
    monkeypatch.setattr(pricing, "available", lambda: False)
    assert summarize_run([call]).cost is None


def test_a_session_rounds_once():
    assert summarize_session([paid(chat(str(n)), 4e-7) for n in range(10)]).cost.amount == 4e-6


def test_the_rarest_tools_fold_into_other():
    counts = summarize_run([agent("a"), *(tool(str(n), "a") for n in range(70))]).tool_counts
    assert (len(counts), counts["other"]) == (64, 7)
