"""Over random programs, a run's trajectory has the usage that the store's answers have."""

from contextlib import closing

import opentelemetry_prism as prism
from tests.store.test_agreement import SEEDS
from tests.support.processes import run_app

PROGRAM = """
    import contextlib, random
    from opentelemetry import trace
    import opentelemetry_prism as prism

    def call(chance):
        counts = [chance.randrange(900), chance.randrange(90)] if chance.random() < 0.8 else []
        theirs = {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o"}
        theirs |= dict(zip(("llm.token_count.prompt", "llm.token_count.completion"), counts))
        with contextlib.ExitStack() as stack:
            if chance.random() < 0.3:
                stack.enter_context(trace.get_tracer("other").start_as_current_span("LLM", attributes=theirs))
            stack.enter_context(prism.model_call("gpt-4o", "openai")).set_usage(*counts)

    def work(chance, depth):
        for _ in range(chance.randrange(1, 4)):
            if depth == 0 or chance.random() < 0.5:
                call(chance)
                continue
            plain = trace.get_tracer("app").start_as_current_span
            with contextlib.suppress(TimeoutError):
                with chance.choice([prism.agent, prism.agent, prism.tool, prism.workflow, plain])("inner"):
                    work(chance, depth - 1)
                    if chance.random() < 0.2:
                        raise TimeoutError

    for seed in SEEDS:
        with prism.agent("root"):
            work(random.Random(seed), 3)
"""


def test_trajectories_agree_with_runs_sql_stats_and_the_window(trajectories):
    run_app(PROGRAM.replace("SEEDS", repr(range(len(SEEDS) * 5))))
    journal, keys = prism.timeline.open_journal(), ("input_tokens", "output_tokens")
    recorded = {
        record["run_id"]: tuple(record["run_usage"].get(key) for key in keys) for record in trajectories()
    }
    assert len(recorded) == len(SEEDS) * 5
    assert {run.run_id: run.usage.counts()[:2] for run in journal.runs(limit=10_000)} == recorded
    with closing(journal.connect()) as db:
        rows = db.execute("SELECT run_id, sum(input_tokens), sum(output_tokens) FROM model_calls GROUP BY 1")
        assert {row[0]: row[1:] for row in rows} == recorded
    whole = {key: sum(counts[at] or 0 for counts in recorded.values()) for at, key in enumerate(keys)}
    assert journal.stats("agent").total.usage.known() == prism.timeline.window()["totals"]["tokens"] == whole
