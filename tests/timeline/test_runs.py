import pytest
from hypothesis import given
from hypothesis import strategies as st

from opentelemetry_prism.runs.roots import find_runs
from opentelemetry_prism.runs.summaries import summarize
from opentelemetry_prism.runs.trees import build_trees, walk
from tests.timeline.stories import agent, chat, span, tool


def outline(spans):
    return [[(node.span.span_id, depth) for node, depth in walk(run.roots)] for run in find_runs(spans)]


def test_an_agent_beneath_a_server_span_is_a_run_and_its_sub_agent_is_not():
    spans = [span("GET /"), agent("a", "GET /"), tool("t", "a"), agent("b", "t"), chat("c", "b")]
    assert outline(spans) == [[("a", 0), ("t", 1), ("b", 2), ("c", 3)]]


def test_a_model_call_with_no_agent_is_a_run_and_a_lone_tool_is_not():
    assert outline([span("GET /"), chat("c", "GET /"), tool("t", "GET /")]) == [[("c", 0)]]


def test_a_call_whose_parent_is_still_open_hangs_from_its_agent():
    spans = [agent("a", run_id="r", end=None), chat("c", "unwritten", run_id="r")]
    assert outline(spans) == [[("a", 0), ("c", 1)]]


def test_retried_attempts_are_one_run_that_ends_as_the_last_one_does():
    (run,) = find_runs(
        [
            chat("1", "request", attempt=1, start=0, end=10, failed=True),
            chat("2", "request", attempt=2, start=20, end=30, failed=True),
            chat("3", "request", attempt=3, start=40, end=50, usage=(7, 3)),
        ]
    )
    assert (run.id, run.status, run.duration_ns) == ("1", "succeeded", 50 * 10**6)
    summary = summarize(run)
    assert (summary.provider_attempts, summary.errors, summary.calls_without_usage) == (3, 2, 0)
    assert summary.turns.model == 1


def test_a_retry_that_could_follow_either_of_two_attempts_is_not_guessed():
    failures = [chat(name, "request", attempt=1, end=10, failed=True) for name in "ab"]
    assert len(find_runs([*failures, chat("c", "request", attempt=2, start=20)])) == 3


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, "succeeded"),
        ({"failed": True}, "failed"),
        ({"end": None}, "running"),
        ({"lost": True, "failed": True}, "lost"),
        ({"lost": True, "end": None}, "lost"),
    ],
)
def test_open_work_never_looks_like_a_success(fields, status):
    assert find_runs([agent("a", **fields)])[0].status == status


def test_a_chain_deeper_than_the_stack_is_one_run():
    spans = [agent(str(n), str(n - 1), start=n) for n in range(3000)] + [chat("c", "2999", usage=(5, 1))]
    (run,) = find_runs(spans)
    assert run.totals().usage.known() == {"input_tokens": 5, "output_tokens": 1}


def test_a_cycle_is_cut_at_the_span_that_started_first():
    spans = [agent("a", "b", start=1), tool("b", "a", start=2), chat("c", "b", start=0)]
    assert outline(spans) == [[("a", 0), ("b", 1), ("c", 2)]]


@given(st.lists(st.none() | st.integers(0, 12), max_size=12))
def test_any_parents_give_each_span_once(parents):
    spans = [span(str(n), None if parent is None else str(parent)) for n, parent in enumerate(parents)]
    assert sorted(node.span.span_id for node, _ in walk(build_trees(spans))) == sorted(
        s.span_id for s in spans
    )
