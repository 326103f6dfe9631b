import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opentelemetry_prism.trajectories import append, documents, fields, filter_runs, format, read, summarize


def record(run_id=None, **more):
    return {"ts": "2026-03-01T10:00:00Z", "event": format.EVENT, "run_id": run_id, **more}


def written(path, *lines):
    path.write_bytes(b"\n".join(each if isinstance(each, bytes) else format.encode(each) for each in lines))
    return path


def ids(runs):
    return [run["run_id"] for run in runs]


def test_what_was_appended_is_read_from_the_default_file_newest_first(tmp_path, monkeypatch):
    assert read() == []
    monkeypatch.setenv("OTEL_PRISM_TRAJECTORY_LOG_PATH", str(tmp_path / "t.jsonl"))
    assert read() == []
    times = {"noon": "2026-03-01T12:00:00Z", "undated": "soon", "ten": "2026-03-01T15:00:00+05:00"}
    for run_id, ts in (times | {"eleven": "2026-03-01 11:00:00", "noon too": times["noon"]}).items():
        append({"ts": ts, "run_id": run_id})
    assert ids(read()) == ["noon too", "noon", "eleven", "ten", "undated"]


def test_bad_torn_foreign_and_overlong_lines_only_make_the_result_smaller(tmp_path):
    huge = format.encode(record("huge", output="x" * format.MAX_READ_BYTES))
    bad = [b"", b"Runs of March", b"[1]", b"\xff\x00", b"[" * 100_000, b'{"event":"audit"}', huge]
    first, last = b"\xef\xbb\xbf" + format.encode(record("a")) + b"\r", format.encode(record("c"))
    assert ids(read(written(tmp_path / "t", first, *bad, record("b"), last[:-3]))) == ["b", "a"]


def test_a_file_that_cannot_be_read_warns_and_a_missing_one_does_not(tmp_path, caplog):
    assert read(tmp_path / "missing") == [] and not caplog.text
    os.mkfifo(tmp_path / "pipe")
    assert read(tmp_path) == read(tmp_path / "pipe") == []
    assert caplog.text.count("cannot be read") == 2


def test_a_repeated_run_counts_once_and_a_resumed_one_in_each_trace(tmp_path):
    runs = [record("r", trace_id=trace, output=output) for trace, output in ("a1", "b2", "a3")]
    assert [run["output"] for run in read(written(tmp_path / "t", *runs))] == ["3", "2"]


def test_an_older_record_gets_an_id_that_outlives_pruning(tmp_path):
    old = [record(steps=[{"kind": "tool_call", "name": name}]) for name in ("Read", "Bash")]
    before = ids(read(written(tmp_path / "t", *old)))
    assert len(set(before)) == 2
    assert ids(read(written(tmp_path / "t", old[1], b""))) == before[:1]


def test_a_field_of_the_wrong_type_is_absent_and_an_unknown_one_is_kept(tmp_path):
    usage = {
        "input_tokens": "nine",
        "output_tokens": 4.0,
        "turns": True,
        "cost_usd": float("nan"),
        "models": "m",
    }
    steps = [7, {"kind": "tool_call", "content": {"q": "é"}, "turn": -1}]
    odd = record(7, repo=["a"], issue=3, tools=[None, "t"], run_usage=usage, steps=steps, turns={}, team="x")
    assert read(written(tmp_path / "t", odd)) == [
        record("7", issue=3, tools=["t"], run_usage={"output_tokens": 4}, team="x")
        | {"steps": [{"kind": "tool_call", "content": '{"q": "é"}'}]}
    ]


def test_numbers_written_as_text_count_the_same(tmp_path):
    usage = {"input_tokens": 9, "output_tokens": 0, "cost_usd": 0.25}
    plain = record("r", run_usage=usage | {"turns": 1}, turns=[usage | {"turn": 1}])
    respelt = json.loads(json.dumps(plain), parse_int=str, parse_float=str)
    assert read(written(tmp_path / "t", respelt)) == [plain]
    assert summarize([respelt])["cost_usd"] == 0.25


def test_a_failed_run_is_found_by_its_error():
    runs = [record("a", error="TimeoutError: The vault did not answer."), record("b")]
    assert ids(filter_runs(runs, text="vault")) == ["a"]


KEYS = st.sampled_from(
    [
        *(
            *format.LABELS,
            *format.TOKENS,
            "ts",
            "run_id",
            "trace_id",
            "status",
            "user_input",
            "output",
            "tools",
        ),
        *(
            "run_usage",
            "turns",
            "steps",
            "kind",
            "name",
            "content",
            "turn",
            "cost_usd",
            "cost_source",
            "other",
        ),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.just("tool_call"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=10,
)


@given(st.dictionaries(KEYS, VALUES, max_size=12))
def test_any_record_becomes_strict_json_with_the_same_totals(odd):
    cleaned = fields.clean(odd)
    assert fields.clean(cleaned) == cleaned
    assert summarize([odd]) == summarize([cleaned])
    assert filter_runs([odd], text="no such phrase") == []
    json.dumps([cleaned, documents.facts(cleaned)], allow_nan=False)


SKILL = {"kind": "tool_call", "name": "Skill"}
RUNS = [
    record("a", repo="Acme/API", issue=12, backend="claude", agent_role="dev", stage="fix", status="failed"),
    record("b", repo="acme/api", issue="#123", backend="codex", steps=[{"content": "Größe: ZU GROSS"}]),
    record("c", repo="acme/web", issue="12", backend="codex", user_input="ignored"),
    record("d", session_id="sess-1", output="The quota is spent"),
    record("e", steps=[SKILL, SKILL]),
    record("f", steps=[SKILL, {"kind": "tool_result", "name": "Skill"}]),
]


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"repo": "", "backend": [], "issue": " ", "text": " "}, "abcdef"),
        ({"repo": "acme/api"}, "ab"),
        ({"repo": "(none)"}, "def"),
        ({"backend": ["claude", "codex"], "issue": "#12"}, "ac"),
        ({"repo": "acme/api", "backend": "codex", "issue": 123}, "b"),
        ({"role": "dev", "stage": "fix", "status": "failed"}, "a"),
        ({"role": "dev", "backend": "codex"}, ""),
        ({"text": "größe: zu"}, "b"),
        ({"text": "QUOTA is"}, "d"),
        ({"text": "#12"}, "abc"),
        ({"text": "content"}, ""),
        ({"hide_fixtures": True}, "abf"),
    ],
)
def test_all_filters_apply_together(conditions, expected):
    assert "".join(ids(filter_runs(iter(RUNS), **conditions))) == expected


def test_an_unknown_cost_is_absent_and_a_partial_total_says_so():
    counts = {"runs": 6, "failed": 1, "issues": 3, "repos": 2, "tool_calls": 3, "undercounted_runs": 0}
    assert summarize(RUNS) == counts | {"truncated_runs": 0, "estimated_runs": 0, "unpriced_runs": 6}
    costs = [(0.1, "reported"), (0.2, "estimated"), (0, "reported"), (0, "unknown-price"), (None, "no-usage")]
    total = summarize(record(run_usage={"cost_usd": cost, "cost_source": source}) for cost, source in costs)
    assert (total["cost_usd"], total["estimated_runs"], total["unpriced_runs"]) == (0.3, 1, 2)


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 100, "cached_tokens": 80, "cache_read_tokens": 80, "input_includes_cache": True},
        {"input_tokens": 5, "cache_read_tokens": 80, "cache_write_tokens": 15, "input_includes_cache": False},
        {"input_tokens": 100, "cached_tokens": 80, "cache_read_tokens": 0},
        {"input_tokens": 5, "cached_tokens": 0, "cache_read_tokens": 80, "cache_write_tokens": 15},
    ],
)
def test_the_cache_counts_once_however_a_backend_reports_it(usage):
    facts = documents.facts(record(run_usage=usage, turns=[usage]))
    for counted in (facts["usage"], *facts["turns"]):
        assert (counted["whole_input"], counted["cache_hit"]) == (100, 0.8)
