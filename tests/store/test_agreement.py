"""Over random trees of spans, all ways to ask agree, however the store came to be."""

import os
import random
import signal
import subprocess
import sys
from contextlib import closing

import pytest

import opentelemetry_prism as prism
from opentelemetry_prism.model.usage import Usage
from opentelemetry_prism.runs.roots import find_runs
from opentelemetry_prism.runs.shares import shares
from opentelemetry_prism.runs.summaries import add_up, summarize
from opentelemetry_prism.runs.totals import sum_totals
from opentelemetry_prism.store import sums, traces
from opentelemetry_prism.timeline.documents import run_document
from tests.store.answers import KEYS, answers, remove_store
from tests.timeline.teams import ms

SEEDS = range(int(os.environ.get("PRISM_TEST_RUNS", 40)) // 3)
OPERATION = "gen_ai.operation.name"


def some(chance, share, attributes):
    return {key: value for key, value in attributes.items() if chance.random() < share}


def figures(chance, share, prefix="gen_ai.usage"):
    counts = {f"{prefix}.{side}_tokens": chance.randrange(900) for side in ("input", "output")}
    cost = {
        "prism.cost.amount": chance.randrange(999) / 10**5,
        "prism.cost.currency": chance.choice(["USD"] * 5 + ["EUR"]),
    }
    return (some(chance, 0.9, counts) if chance.random() < share else {}) | (
        cost if chance.random() < 0.15 else {}
    )


def random_span(chance, kind, id):
    model = chance.choice(["gpt-4o", "gpt-4o-mini", "unpriced"])
    if kind == "agent":
        own = figures(chance, 0.3, chance.choice(["gen_ai.usage", "prism.run.usage"]))
        facts = {"prism.run.id": f"run-{id}", "gen_ai.conversation.id": chance.choice("xy"), "user.id": "u"}
        facts = some(chance, 0.7, facts) | some(chance, 0.2, {"prism.cost.inclusive": True})
        return {OPERATION: "invoke_agent", "gen_ai.agent.name": chance.choice("abc")} | own | facts
    if kind == "model":
        flags = some(chance, 0.05, {"prism.call.nested": True, "prism.call.wrapper": True})
        return {OPERATION: "chat", "gen_ai.request.model": model} | figures(chance, 0.8) | flags
    if kind == "foreign":
        counts = {"llm.token_count.prompt": chance.randrange(900), "llm.token_count.completion": 7}
        return {"openinference.span.kind": "LLM", "llm.model_name": model} | some(chance, 0.8, counts)
    if kind == "tool":
        return {OPERATION: "execute_tool", "gen_ai.tool.name": chance.choice("st")}
    return (
        {OPERATION: "invoke_workflow"} | figures(chance, 0.3) if kind == "workflow" else figures(chance, 0.1)
    )


def random_writes(team, chance, roots=("agent", "agent", "workflow", "model", "plain")):
    """In any order. Some spans start first, some never end, and some never arrive."""
    writes = []
    for trace in range(1, 6):
        made = []
        for _ in range(chance.randrange(1, 30)):
            kinds = ("agent", "model", "model", "model", "foreign", "tool", "workflow", "plain")
            kind, id = chance.choice(kinds if made else roots), team.new_id()
            parent, since, run = chance.choice(made) if made else (None, chance.randrange(-4000, 0), None)
            start, attributes = since + chance.randrange(1, 200), random_span(chance, kind, id)
            run = attributes.get("prism.run.id") if kind in ("agent", "workflow") else run
            attributes |= {"id": id, "trace": trace, "prism.run.id": run}
            fate = chance.random() if len(roots) > 1 else 1
            if fate < 0.3:
                bare = {
                    key: value
                    for key, value in attributes.items()
                    if "token" not in key and "cost" not in key
                }
                writes.append((kind, start, None, parent, None, bare))
            if fate > 0.15 or 0.1 < fate < 0.12:
                error = "Boom" if chance.random() < 0.15 else None
                writes += [
                    (kind, start, start + chance.randrange(900), parent, error, attributes)
                ] * chance.choice([1] * 9 + [2])
            elif fate < 0.04 and writes:
                writes.pop()
            made.append((id, start, run))
    chance.shuffle(writes)
    return writes


def write(team, chance, writes, after_some=lambda: None):
    for *arguments, attributes in writes:
        team.switch(chance.randrange(3), new_segment=chance.random() < 0.05)
        team.span(*arguments, **attributes)
        if chance.random() < 0.15:
            after_some()


def money(record):
    return record.usage, record.calls_without_usage, record.cost, record.costs


@pytest.mark.parametrize("seed", SEEDS)
def test_show_runs_stats_and_sql_agree(team, seed):
    chance, journal = random.Random(seed), prism.timeline.open_journal(team.directory)
    write(team, chance, random_writes(team, chance))
    team.die()
    runs, listing = find_runs(journal.spans()), journal.runs(limit=1000)
    summaries = {run.id: summarize(run) for run in runs}
    for run in runs:
        parts = shares(run.roots).values()
        assert sum_totals(parts) == run.totals()
        assert min(n or 0 for part in parts for n in (*part.usage.counts(), *part.bill.amounts.values())) >= 0
    assert sorted(run.run_id for run in listing) == sorted(summaries)
    for listed in listing:
        row, shown = listed.to_dict(), run_document(journal._find(listed.run_id))
        assert summaries[listed.run_id].to_dict().items() <= row.items()
        assert row.items() <= shown.items()
    whole = add_up(summaries.values(), None)
    assert money(listing.sum) == money(journal.runs(search="0").sum) == money(whole)
    counts = {"runs": len(runs), "model_calls": whole.provider_attempts, "tool_calls": whole.tool_calls}
    for by in KEYS:
        stats = journal.stats(by)
        assert (
            stats.total.count
            == sum(row.count for row in stats)
            == counts.get(stats.counts, stats.total.count)
        )
        assert stats.total.usage == Usage.total(row.usage for row in stats)
        assert by == "tool" or money(stats.total) == money(whole)
    with closing(journal.connect()) as db:
        for view in ("runs", "spans"):
            tokens = db.execute(f"SELECT sum(input_tokens), sum(output_tokens) FROM {view}").fetchone()
            assert tokens == whole.usage.counts()[:2]
        costs = dict(db.execute("SELECT currency, sum(cost) FROM spans WHERE cost NOT NULL GROUP BY 1"))
        assert costs == pytest.approx({key: float(amount) for key, amount in whole._bill.amounts.items()})
        assert db.execute("SELECT total(is_attempt) FROM model_calls").fetchone() == (
            whole.provider_attempts,
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_windows_tokens_are_those_of_its_runs(team, seed):
    chance, journal = random.Random(seed), prism.timeline.open_journal(team.directory)
    write(team, chance, random_writes(team, chance, roots=[("agent", "workflow")[seed % 2]]))
    window = prism.timeline.window(journal, 86_400_000, ms(9000))
    parts = (Usage(**each["totals"]["tokens"]) for each in (window, window["workflows"]))
    assert Usage.total(parts) == journal.runs().sum.usage


@pytest.mark.parametrize("short_trace", [traces.SHORT_TRACE, 2])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_store_built_step_by_step_equals_one_built_at_once(team, monkeypatch, seed, short_trace):
    monkeypatch.setattr(traces, "SHORT_TRACE", short_trace)
    monkeypatch.setattr(sums, "BLOCK_RUNS", short_trace)
    chance, journal = random.Random(seed), prism.timeline.open_journal(team.directory)

    def ask():
        chance.choice([journal.runs, lambda: team.window(900, -1000), lambda: team.window(86_400, 9000)])()

    def compare():
        stepwise = answers(team.directory)
        remove_store(team.directory)
        for question, answer in answers(team.directory).items():
            assert stepwise[question] == answer, question

    write(team, chance, random_writes(team, chance), ask)
    ask()
    team.die()
    compare()
    for segment in chance.sample(sorted(team.directory.rglob("*.seg")), 2):
        segment.unlink()
        ask()
    compare()


KILLED_READER = """
import os, sys, opentelemetry_prism as prism
from opentelemetry_prism.store import catching_up, database
catching_up._BATCH_BYTES, left, connect = 1, [int(sys.argv[2])], database._connect
def count(statement):
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), 9)
def counting(path):
    db = connect(path)
    db.set_trace_callback(count)
    return db
database._connect = counting
prism.timeline.open_journal(sys.argv[1]).runs()
"""


@pytest.mark.parametrize("statements", [10, 150, 400])
def test_a_store_whose_builder_was_killed_is_finished_by_the_next(team, statements):
    chance = random.Random(statements)
    write(team, chance, random_writes(team, chance))
    expected = answers(team.directory)
    remove_store(team.directory)
    killed = subprocess.run([sys.executable, "-c", KILLED_READER, team.directory, str(statements)])
    assert killed.returncode == -signal.SIGKILL
    assert answers(team.directory) == expected
