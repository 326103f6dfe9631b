"""What a run over the budget keeps."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opentelemetry_prism.trajectories import append, cutting, documents, draft, format, parse, read, summarize
from opentelemetry_prism.trajectories.draft import Draft
from opentelemetry_prism.trajectories.filters import Filter
from opentelemetry_prism.trajectories.index import Index
from tests.agent_clis import stories
from tests.ui.records import long_stream


def places(steps):
    """Each kept step with its place in the whole run, which the markers before it give."""
    at = 0
    for step in steps:
        if step["kind"] != format.CUT:
            yield at, step
        at += step["omitted"]["steps"] if step["kind"] == format.CUT else 1


@pytest.mark.parametrize("length", [1500, 10_000])
def test_results_are_shortened_before_any_step_goes(length):
    record = parse(long_stream(200, length, failing={199}))
    assert (len(record["steps"]), len(record["turns"]), record.get("truncated")) == (400, 200, None)
    assert [step["content"] for step in record["steps"][::2]] == [
        f'{{"command": "make part-{number}"}}' for number in range(200)
    ]
    head, gone, tail = format.ELISION.split(record["steps"][201]["content"])
    assert head.startswith("result 100") and len(head) + int(gone) + len(tail) == length
    last = record["steps"][-1]
    assert (last["status"], last["exit_code"]) == ("error", 2) and len(last["content"]) >= 1500


def test_a_long_run_keeps_its_ends_and_failures_and_counts_all_its_calls(tmp_path):
    append(parse(long_stream(2000, 300, failing={700, 1200})), path := tmp_path / "runs.jsonl")
    (record,) = read(path)
    kept = dict(places(record["steps"]))
    assert {*range(100), 1400, 1401, 2400, 2401, *range(3900, 4000)} <= kept.keys()
    assert all(step["tool_id"] == f"toolu_{at // 2}" for at, step in kept.items())
    assert [step["kind"] for step in record["steps"]].count(format.CUT) == 3
    assert {turn["turn"] for turn in record["turns"]} <= {step.get("turn") for step in kept.values()}
    summary = documents.listing(Index(path), Filter())["summary"]
    assert summary == summarize([record])
    assert [summary[key] for key in ("tool_calls", "truncated_runs", "undercounted_runs")] == [2000, 1, 0]


def test_a_call_that_fails_long_after_it_began_is_kept_and_counted_once():
    def command(stage, name, **more):
        return stories.item(stage, name, "command_execution", command=f"make {name}", **more)

    others = [command("completed", f"c{at}", aggregated_output="x" * 200) for at in range(1800)]
    slow = command("started", "slow"), command("completed", "slow", exit_code=-9)
    record = parse([*others[:600], slow[0], *others[600:], slow[1], others[600]])
    kept = dict(places(record["steps"]))
    assert (kept[1200]["content"], kept[1201]["exit_code"]) == ("make slow", -9)
    assert record["step_counts"] == {"steps": 3602, "tool_calls": 1801, "failed": 1}


@given(
    st.integers(0, 1500), st.sampled_from([0, 0.02, 0.5, 1]), st.sampled_from('a"\x00\u6f22'), st.integers()
)
@settings(max_examples=8)
def test_every_step_is_kept_in_its_place_or_counted_there(calls, failing, letter, seed):
    chance, made, failures = random.Random(seed), Draft(), set()
    for number in range(calls):
        status = "error" if chance.random() < failing else None
        failures |= {2 * number, 2 * number + 1} if status else set()
        made.steps.add(draft.step(format.TOOL_CALL, letter * chance.choice([9, 900]), tool_id=number))
        made.steps.add(draft.step(format.TOOL_RESULT, letter * 700, tool_id=number, status=status))
    record = made.record()
    assert len(format.encode(record)) < format.MAX_LINE_BYTES
    kept = dict(places(record.get("steps", ())))
    assert all(step["tool_id"] == str(at // 2) for at, step in kept.items())
    assert not calls or {0, 2 * calls - 1} <= kept.keys()
    assert failures <= kept.keys() or len(failures & kept.keys()) > 200
    counts = {"steps": 2 * calls, "tool_calls": calls, "failed": len(failures) // 2}
    assert cutting.tally(record.get("steps", ())) == counts == record.get("step_counts", counts)


def test_a_record_that_lacks_steps_already_is_given_no_counts(tmp_path):
    steps = [{"kind": "tool_call", "content": "x" * 300}] * 1000
    append({"steps": steps, "truncated": True}, path := tmp_path / "runs.jsonl")
    assert summarize(read(path))["undercounted_runs"] == 1
