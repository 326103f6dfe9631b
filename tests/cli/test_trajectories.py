import json

import click
import pytest
from click.testing import CliRunner

from opentelemetry_prism.cli.main import main
from opentelemetry_prism.trajectories import append, read, summarize
from tests.ui.records import HOSTILE, eventful, examples, hostile


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_PRISM_TRAJECTORY_LOG_PATH", str(path := tmp_path / "runs.jsonl"))
    for record in examples():
        append(record)
    return path


def run(*arguments, status=0):
    result = CliRunner().invoke(
        main, ["trajectories", *map(str, arguments)], catch_exceptions=False, color=True
    )
    assert result.exit_code == status, result.output
    return json.loads(result.output) if "--json" in arguments else result.output


def test_the_list_is_cut_and_its_summary_is_not(file):
    listing = run("list", "--limit", 2, "--json")
    assert [each["run_id"] for each in listing["runs"]] == [each["run_id"] for each in read()[:2]]
    assert listing["summary"] == summarize(read())
    text = run("list", "--limit", 2)
    assert "6 runs, 3 issues, 2 repos, at least 6 tool calls, 1 failed" in text
    assert "without 3 runs of unknown cost" in text and "newest 2" in text


def test_filters_apply_together_and_no_match_says_so(file):
    (found,) = run("list", "--repo", "acme/shop", "--issue", "#41", "--status", "failed", "--json")["runs"]
    assert found["error_type"] == "TimeoutError"
    assert "(fixture) ignored" in run("list") and "ignored" not in run("list", "--hide-fixtures")
    assert "The file has 6 runs" in run("list", "--backend", "codex", "--text", "round_half_up")


def test_show_takes_the_newest_a_run_a_trace_or_the_start_of_one(file):
    newest, second = read()[:2]
    assert run("show", "--json") == newest
    for reference in (second["run_id"], second["trace_id"], second["trace_id"][:6].upper()):
        assert run("show", reference, "--json") == second
    for run_id in ("job-1", "job-10", "job-11"):
        append({"run_id": run_id})
    assert run("show", "job-1", "--json")["run_id"] == "job-1"
    assert "more than one" in run("show", "job", status=1)
    assert "No trajectory matches" in run("show", "missing", status=1)
    assert "RUN is empty" in run("show", " ", status=2)


def test_show_tells_the_run_in_order(file):
    text = run("show")
    parts = [
        "triggered: none",
        "reported",
        "Totals are",
        "turn 1",
        "cache hit 0%",
        "tool call Grep",
        "turn 4",
        "## Fixed",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_show_says_why_a_run_failed(file):
    (failed,) = run("list", "--status", "failed", "--json")["runs"]
    assert "TimeoutError: The shop did not answer." in run("show", failed["run_id"])


def test_whatever_a_record_says_stays_text(tmp_path):
    (path := tmp_path / "t").write_text(json.dumps(hostile()))
    for command in ("list", "show"):
        text = run(command, "--file", path)
        assert "\x1b]" not in text and "\x1b[2J" not in text and "\u202e" not in text
    assert HOSTILE.split("\x1b")[0] in text
    assert run("show", "--file", path, "--json")["user_input"] == HOSTILE


def test_off_missing_and_unreadable_each_explain_themselves(tmp_path):
    assert "OTEL_PRISM_TRAJECTORY_LOG_PATH" in run("list") and "--file" in run("show", status=1)
    assert run("list", "--file", tmp_path / "missing", "--json")["runs"] == []
    assert "No trajectories" in run("show", "--file", tmp_path / "missing", status=1)
    assert "cannot be read" in run("list", "--file", tmp_path)
    (tmp_path / "wide").write_text(json.dumps(examples()), encoding="utf-16")
    assert "Skipped 1 line" in run("list", "--file", tmp_path / "wide")


def test_a_failed_run_with_no_prompt_is_listed_by_its_error(file):
    append({"status": "failed", "error": "No such model."})
    assert "-> No such model." in run("list", "--limit", 1)


def test_show_nests_a_subagent_and_marks_failures_and_cuts(file):
    append(eventful())
    text = click.unstyle(run("show"))
    assert '| tool call Bash\n|   command:\n|   grep -n "needle" *.py\n|   wc -l C:\\new\n' in text
    marks = [
        "subagent Explore",
        "tool result Agent",
        "Bash: blocked",
        "steps left out (",
        "failed, exit code 2",
    ]
    story = text.partition("\nprompt\n")[2]
    assert sorted(marks, key=story.index) == marks
    assert "1 repo, 603 tool calls" in run("list", "--text", 'GREP -n "needle')
