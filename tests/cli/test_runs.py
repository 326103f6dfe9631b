import json
import socket
import time

import pytest
from click.testing import CliRunner

from opentelemetry_prism.cli.main import main
from tests.support.processes import otel_prism, run_app
from tests.support.terminals import on_terminal


def runs(*arguments):
    result = CliRunner().invoke(main, ["runs", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.output) if "--json" in arguments else result.output


def test_runs_are_newest_first_and_a_session_sums_even_those_cut():
    run_app("""
        import opentelemetry_prism as prism
        for n in range(12):
            with prism.session(f"s{n % 2}"), prism.agent(f"a{n}") as run:
                with prism.model_call("gpt-4.1", provider="openai") as call:
                    call.set_usage(1000, 100)
                run.exhaust("maxTurns", 13, 12, {"maxToolCalls": 0.625})
    """)
    listed = runs("--limit", "2", "--json")
    assert [run["name"] for run in listed["runs"]] == ["a11", "a10"] and listed["truncated"]
    assert listed["runs"][0]["exhaustion"] == "maxTurns exhausted (13/12); closest: maxToolCalls 0.625"
    assert not runs("--limit", "12", "--json")["truncated"]
    text = runs("--session", "s0", "--limit", "2")
    assert "~$0.002800" in text and "newest 2" in text and "Cost: 0.016800 USD, estimated" in text


def test_a_run_resumed_in_another_trace_is_listed_once():
    run_app("""
        from opentelemetry import trace
        for status in ("suspended", "succeeded"):
            attributes = {"gen_ai.operation.name": "invoke_agent", "prism.run.id": "r1"}
            attributes |= {"prism.run.status": status, "gen_ai.usage.input_tokens": 5}
            trace.get_tracer("app").start_span("invoke_agent", attributes=attributes).end()
    """)
    (run,) = runs("--json")["runs"]
    assert (run["status"], run["usage"]) == ("succeeded", {"input_tokens": 10})


def test_an_empty_journal_is_an_empty_list():
    assert runs("--json")["runs"] == [] and "otel-prism demo" in runs()


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("--last 4h", "support local"),
        ("--last 1w --to YESTERDAY", "refunds"),
        ("--status failed", "local"),
        ("--service other", ""),
        ("--service shop --service-version 1.0", "refunds support oldest"),
        ("--host HERE --session chat-bob", "refunds"),
        ("--host elsewhere", ""),
        ("--user ann", "looper support oldest"),
        ("--tenant globex", "local refunds"),
        ("--agent looper", "looper"),
        ("--model home-made", "local"),
        ("--tool search", "looper support"),
        ("--rating -1", "refunds"),
        ("--search timeouterr", "local"),
        ("--sort duration --limit 2", "refunds looper"),
        ("--sort cost --limit 1", "looper"),
        ("--sort tokens --limit 2 --offset 1", "support local"),
    ],
)
def test_each_flag_chooses_its_runs(flags, names, history):
    words = {"YESTERDAY": str(round((time.time() - 86_400) * 1000)), "HERE": socket.gethostname()}
    listed = runs(*(words.get(word, word) for word in flags.split()), "--json")
    assert [run["name"] for run in listed["runs"]] == names.split()


def test_the_last_line_sums_all_that_match_on_any_page(history):
    whole = "2 runs match: tokens 3,000 in, 300 out; cost ~$0.002800+; 2 unpriced calls\n"
    for page, note in (("0", "--offset 1 the next"), ("1", "runs 2 to 2."), ("2", "past the last run")):
        text = runs("--tenant", "globex", "--limit", "1", "--offset", page)
        assert text.endswith(whole) and note in text
    assert "No runs match" in runs("--tenant", "nobody")


def test_feedback_from_another_process_shows_on_its_run(history):
    lines = on_terminal("runs").splitlines()
    at = lines.index("  └ rating -1, citation 0.25")
    assert lines[at - 1].split()[3:] == [
        "refunds",
        "succeeded",
        "42s",
        "1",
        "1",
        "1,000",
        "100",
        "~$0.002800",
    ]
    shown = otel_prism("show", lines[at - 1].split()[0]).stdout
    assert "tenant  globex\n" in shown and shown.endswith("Feedback: rating -1\nEvaluation: citation 0.25\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("runs --status fine", "Choose from: running,"),
        ("runs --last soon", "no length of time"),
        ("runs --last 0s", "above zero"),
        ("runs --to 0001-01-01", "no time"),
        ("runs --rating nan", "must be a number"),
        ("runs --tool=", "--tool is empty"),
        ("runs --offset 99999999999999999999", "offset"),
        ("stats", "--by"),
        ("stats --by colour", "of: model, tool,"),
        ("stats --by model,tool", "cannot be paired"),
        ("stats --by day --compare", "--compare needs --last"),
    ],
)
def test_a_wrong_question_exits_with_2_and_says_why(line, message):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 2 and message in result.output
