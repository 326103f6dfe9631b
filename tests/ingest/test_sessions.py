import itertools
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opentelemetry_prism.cli.main import main
from opentelemetry_prism.runs.roots import find_runs
from opentelemetry_prism.runs.summaries import add_up, summarize
from opentelemetry_prism.timeline.journal import open_journal
from opentelemetry_prism.trajectories import parse, read
from tests.agent_clis import sessions as s
from tests.agent_clis.sessions import IDS, SESSIONS, at
from tests.agent_clis.stories import STORIES, lines
from tests.pricing.calls import HAS_VARIANTS
from tests.support.processes import BIN, environment, otel_prism_json

each_cli = pytest.mark.parametrize("cli", SESSIONS)
# What release 0.1's `otel-prism import` wrote for `released_rows()`.
RELEASED = Path(__file__).with_name("released")
FORK_ID = "33333333-3333-4333-8333-333333333333"
WHOLE = {"calls": 2, "input": 8020, "output": 300, "tools": 1}
# Old price tables lack the rate of an hour-long cache write, and have an earlier one for Gemini's cache.
CLAUDE_COST, GEMINI_COST = (0.01836, 0.006275) if HAS_VARIANTS else (0.01386, 0.007385)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


def released_rows():
    return [*s.claude()[:-1], s.reply("b", at(2, 2), 200, tool="Read", stop="tool_use")]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(rows if isinstance(rows, str) else lines(rows))
    return path


def command(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def document(*arguments):
    return next(json.loads(line) for line in command(*arguments, "--json").splitlines() if line[:1] == "{")


def load(*arguments):
    return document("import", *arguments)


def spans():
    return list(open_journal(Path(os.environ["OTEL_PRISM_DIR"])).spans())


def runs():
    return [summarize(run) for run in find_runs(spans())]


def totals():
    whole = add_up(runs(), None)
    counts = (whole.provider_attempts, whole.usage.input_tokens, whole.usage.output_tokens, whole.tool_calls)
    return dict(zip(WHOLE, counts, strict=True))


def stats(key):
    rows = document("stats", "--by", key)["rows"]
    return {row["key"]: (row["count"], row["usage"]["output_tokens"]) for row in rows}


@each_cli
def test_a_session_is_one_priced_run_whose_calls_count_on_their_day(cli, home, journal_dir, trajectories):
    path = write(home / f"{s.SECRET}.jsonl", SESSIONS[cli]())
    before = path.read_bytes(), path.stat().st_mtime_ns
    assert load(path)["skipped"] == 0
    (run,), (record,) = runs(), trajectories()
    assert (run.name, run.session, run.status, totals()) == (cli, IDS[cli], "suspended", WHOLE)
    assert (run.blocked_tools, run.errors, run.usage.cache_read_tokens) == (1, 0, 6000)
    cost = {"claude": (CLAUDE_COST, True), "codex": (0.006275, False), "gemini": (GEMINI_COST, False)}[cli]
    assert (run.cost.amount, run.cost.partial) == cost
    assert stats("day") == {"2026-03-01": (1, 100), "2026-03-02": (0, 200)}
    assert list(stats("model").values()) == [(2, 300)]
    assert (record["run_id"], record["user_input"], record["output"]) == (run.run_id, s.SECRET, s.SECRET)
    assert parse(path)["steps"] == record["steps"]
    assert not any(
        s.SECRET.encode() in file.read_bytes() for file in journal_dir.rglob("*") if file.is_file()
    )
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


@each_cli
def test_a_file_that_grows_ends_with_the_figures_of_the_whole(cli, home):
    text, path = lines(SESSIONS[cli]()), home / "session.jsonl"
    load(write(path, text), "--dir", home / "whole")
    (whole,) = document("runs", "--dir", home / "whole")["runs"]
    for end in list(itertools.accumulate(map(len, text.splitlines(keepends=True))))[1:]:
        assert load(write(path, text[: end + 20]))["skipped"] == 0
    (grown,) = document("runs")["runs"]
    same = ("run_id", "usage", "cost", "turns", "tool_calls", "blocked_tools", "errors", "provider_attempts")
    assert {key: grown[key] for key in same} == {key: whole[key] for key in same}
    assert list(stats("model").values()) == [(2, 300)]
    assert load(shutil.copy(path, home / "copy.jsonl"))["new"] == 0


def test_a_message_that_another_interrupts_has_its_last_counts(home):
    first, second = s.reply("a", at(1, 1), 1), s.reply("b", at(1, 2), 200)
    load(write(home / "a.jsonl", [first, second, s.reply("a", at(1, 3), 100, tool="Bash")]))
    assert totals() == WHOLE


def test_a_gemini_document_and_the_lines_that_replace_it_are_one_run(home):
    load(write(home / "old.json", json.dumps(s.gemini_document(), indent=2)))
    assert totals() == WHOLE
    assert load(write(home / "old.jsonl", s.gemini()))["new"] == 0


def claude_fork(*, renamed):
    copied = [row | {"sessionId": FORK_ID} if renamed and "sessionId" in row else row for row in s.claude()]
    return [*copied, s.prompt(at(3, 0), FORK_ID), s.reply("c", at(3, 1), 50, session=FORK_ID)]


def codex_fork(fork_id, copied):
    return [
        s.codex_row("session_meta", at(3, 0), id=fork_id, forked_from_id=s.CODEX_ID),
        *copied,
        *s.codex_turn(at(3, 5), "019c0000-0004-7000-8000-000000000001"),
        s.codex_counts(at(3, 6), 3, 50, 350),
    ]


FORKS = {
    "claude, with the old session's id": ("claude", claude_fork(renamed=False)),
    "claude, with its own id": ("claude", claude_fork(renamed=True)),
    "codex, with the old times": ("codex", codex_fork("019c0000-0003-7000-8000-000000000001", s.codex())),
    "codex, with new times": ("codex", codex_fork(FORK_ID, [r | {"timestamp": at(3, 0)} for r in s.codex()])),
    "gemini": (
        "gemini",
        [s.gemini()[0] | {"sessionId": FORK_ID}, *s.gemini()[1:], s.gemini_reply("g3", at(3, 1), 50)],
    ),
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", FORKS)
def test_a_message_that_a_fork_repeats_counts_once_on_its_own_day(name, order, home):
    cli, fork = FORKS[name]
    for path in [write(home / "first.jsonl", SESSIONS[cli]()), write(home / "fork.jsonl", fork)][::order]:
        load(path)
    assert totals() == {"calls": 3, "input": 12_030, "output": 350, "tools": 1}
    assert [made for _, made in stats("day").values()] == [100, 200, 50]
    assert len(runs()) == len({run.session for run in runs()}) == 2


@pytest.mark.parametrize("renamed", [False, True])
def test_a_resumed_file_is_one_run_in_its_own_session_as_it_grows(renamed, home):
    hook = s.claude_row("progress", at(3, 2), None, data={"type": "hook_progress"})
    rows = [*claude_fork(renamed=renamed), hook]
    load(write(home / "a.jsonl", rows))
    load(write(home / "a.jsonl", [*rows, s.reply("d", at(3, 3), 5, session=FORK_ID), hook]))
    assert [(run.session, run.provider_attempts) for run in runs()] == [(FORK_ID, 4)]


def test_a_call_whose_counts_grew_reads_as_one(home):
    rows = [s.reply("a", at(1, 1), 1), s.reply("a", at(1, 2), 7), s.reply("a", at(1, 3), 99, stop="end_turn")]
    assert [load(write(home / "a.jsonl", rows[:end]))["new"] for end in (1, 2, 3)] == [2, 1, 1]
    shown = document("show")
    (call,) = shown["spans"][1:]
    assert (shown["turns"]["model"], shown["provider_attempts"], call["usage"]["output_tokens"]) == (1, 1, 99)
    cost = 0.008415 if HAS_VARIANTS else 0.006165
    assert (shown["cost"]["amount"], shown["cost"]["partial"]) == (cost, not HAS_VARIANTS)
    assert command("show").count("chat claude") == 1
    query = "SELECT output_tokens || ' for ' || cost FROM model_calls"
    assert [line.strip() for line in command("sql", query).splitlines()[1:]] == [f"99 for {cost}"]
    assert stats("model") == {"claude-sonnet-4-5": (1, 99)}


def test_codex_behind_a_proxy_with_its_prompt_in_an_item(home):
    meta, context, _, *rest = s.codex()
    meta["payload"]["model_provider"] = "our-proxy"
    item = {"type": "UserMessage", "content": [{"type": "text", "text": "Fix it"}]}
    asked = s.codex_row("event_msg", at(1, 0), type="item_completed", item=item)
    record = parse([meta, context, asked, *rest])
    assert (record["user_input"], record["run_usage"]["cost_usd"]) == ("Fix it", 0.006275)


def test_codex_sessions_with_the_same_counts_and_tool_ids_both_count(home):
    write(home / "a.jsonl", s.codex())
    write(home / "b.jsonl", lines(s.codex()).replace(s.CODEX_ID, FORK_ID))
    load(home)
    assert totals() == {key: 2 * value for key, value in WHOLE.items()}


def test_what_the_release_imported_counts_once_and_gets_its_price(home, journal_dir):
    shutil.copytree(RELEASED, journal_dir, copy_function=shutil.copy)
    (before,) = runs()
    assert (before.usage.input_tokens, before.usage.output_tokens, before.cost.amount) == (8020, 200, 0.00768)
    path = write(home / "a.jsonl", [*released_rows(), s.result("b", at(2, 3))])
    assert load(path)["open"] == 0
    (run,) = runs()
    assert (run.run_id, run.cost.amount, totals()) == (before.run_id, CLAUDE_COST, WHOLE | {"tools": 2})
    assert not any(span.lost for span in spans())
    assert load(shutil.copy(path, home / "b.jsonl"))["new"] == 0


def with_subagent(cli, folder):
    if cli == "claude":
        rows = [
            s.reply("a", at(1, 1), 100, tool="Task"),
            s.result("a", at(1, 9), toolUseResult={"agentId": "x"}),
        ]
        own = write(folder / s.CLAUDE_ID / "subagents" / "agent-x.jsonl", [s.reply("sub", at(1, 5), 200)])
        return write(folder / f"{s.CLAUDE_ID}.jsonl", rows), own
    head = s.gemini()[0]
    rows = [head, s.gemini_reply("g1", at(1, 2), 100, toolCalls=[s.gemini_tool("success", {}, agentId="x")])]
    own = [head | {"sessionId": "x", "kind": "subagent"}, s.gemini_reply("sub", at(1, 2), 200)]
    lead = write(folder / f"session-2026-03-01T12-00-{s.GEMINI_ID[:8]}.jsonl", rows)
    return lead, write(folder / s.GEMINI_ID / "x.jsonl", own)


@pytest.mark.parametrize("named", ["lead", "both", "folder"])
@pytest.mark.parametrize("cli", ["claude", "gemini"])
def test_a_subagents_work_lies_beneath_the_tool_that_launched_it(cli, named, home):
    lead, own = with_subagent(cli, home)
    paths = {"lead": [lead], "both": [own, lead], "folder": [home]}[named]
    load(*paths)
    (tool,) = [span for span in spans() if span.name.startswith("execute_tool")]
    beneath = [span.operation.usage.output_tokens for span in spans() if span.parent_id == tool.span_id]
    assert (len(runs()), totals(), beneath) == (1, WHOLE, [200])
    more = s.reply("more", at(1, 6), 1) if cli == "claude" else s.gemini_reply("more", at(1, 6), 41)
    write(own, own.read_text() + lines([more]))
    assert load(*paths)["new"] == 1


@pytest.mark.parametrize("own_file", ["missing", "beside", "before", "after"])
def test_a_subagents_progress_rows_count_once(own_file, home, trajectories):
    told = [s.reply("sub", at(1, 5), 2, tool="Grep"), s.result("sub", at(1, 6))]
    rows = [s.reply("a", at(1, 1), 100, tool="Task"), *map(s.progress, told * 2), s.result("a", at(1, 9))]
    lead = write(home / "lead.jsonl", rows)
    own = home / ("lead/subagents" if own_file == "beside" else "apart") / "agent-x.jsonl"
    write(own, [s.reply("sub", at(1, 5), 200, tool="Grep", stop="tool_use"), told[1]])
    for path in {"before": [own, lead], "after": [lead, own]}.get(own_file, [lead]):
        load(path)
    assert totals() == WHOLE | {"tools": 2, "output": 102 if own_file == "missing" else 300}
    if own_file != "before":
        shown = [(span["depth"], span["name"].split()[0]) for span in document("show")["spans"][1:]]
        assert sorted(shown) == [(1, "chat"), (1, "execute_tool"), (2, "chat"), (2, "execute_tool")]
        assert (len(runs()), len(spans())) == (1, 6 if own_file == "after" else 5)
    steps = [(step["name"], "subagent" in step) for step in parse(lead)["steps"]]
    assert steps == [("Task", False), ("Grep", True), ("Grep", True), ("Task", False)]


@pytest.mark.parametrize(
    ("rows", "status"),
    [
        (s.codex("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\n"), "failed"),
        (s.codex("Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 1 rejected by user"), "succeeded"),
        (s.codex('{"output":"no","metadata":{"exit_code":1,"duration_seconds":0.1}}'), "failed"),
        (s.codex("patch rejected by user"), "blocked"),
        (s.codex("aborted by user after 3.0s"), "cancelled"),
        (s.gemini(s.gemini_tool("success", {"output": "Output: no\nExit Code: 1"})), "failed"),
        (s.gemini(s.gemini_tool("error", {"error": "No such file"})), "failed"),
        (s.gemini(s.gemini_tool("cancelled", {"error": "[Operation Cancelled] Ctrl-C"})), "cancelled"),
    ],
)
def test_a_tools_status_is_read_from_its_result(rows, status, home):
    load(write(home / "a.jsonl", rows))
    assert [span.status for span in spans() if span.name.startswith("execute_tool")] == [status]


def install(claude, codex, gemini):
    write(claude / "projects" / "-shop" / f"{s.CLAUDE_ID}.jsonl", s.claude())
    write(claude / "projects" / "-shop" / "sessions-index.json", '{"version": 1}')
    write(claude / "projects" / "-shop" / "stream.jsonl", STORIES["codex"]())
    write(claude / "projects" / "-shop" / "notes.json", "no JSON\n" * 200)
    write(claude / "projects" / "-shop" / f"{FORK_ID}.jsonl", "")
    write(codex / "sessions" / "2026" / "03" / "01" / "rollout-1.jsonl", s.codex())
    write(gemini / ".gemini" / "tmp" / "shop" / "chats" / "session-1.jsonl", s.gemini())


@pytest.mark.parametrize("moved", [False, True])
def test_the_default_places_are_found_and_other_files_passed_over(moved, home, monkeypatch):
    assert "No session" in command("import", "--agent-clis")
    places = {"CLAUDE_CONFIG_DIR": home / "a", "CODEX_HOME": home / "b", "GEMINI_CLI_HOME": home / "c"}
    for name, path in places.items() if moved else ():
        monkeypatch.setenv(name, str(path))
    install(*places.values() if moved else (home / ".claude", home / ".codex", home))
    assert command("import", "--agent-clis").splitlines() == [
        "Session files: 3, of which 0 unchanged.",
        "Spans: 12 new, 0 already there, 0 skipped.",
        "Kept for 7 days from import (OTEL_PRISM_RETENTION_HOURS), or until the journal is full.",
    ]
    assert sorted(run.name for run in runs()) == list(SESSIONS)


def test_a_folder_with_nothing_to_import_fails(home):
    write(home / "package.json", "{}")
    write(home / "rollout-old.jsonl", [{"id": "1"}, {"type": "message", "role": "user", "content": []}])
    old, folder = command("import", home, status=1).splitlines()[:2]
    assert "rollout-old.jsonl: was passed over" in old and "has no .json or .jsonl file" in folder


def test_only_the_paths_that_are_named_are_sent(home, receiver):
    install(home / ".claude", home / ".codex", home)
    named = home / "named.jsonl"
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    rows = [s.reply("x", at(4, 1), made, session=FORK_ID) for made in (1, 90)]
    assert otel_prism_json("import", write(named, rows[:1]), "--agent-clis", **endpoint)["new"] == 14
    assert otel_prism_json("import", write(named, rows), **endpoint)["new"] == 1
    assert otel_prism_json("flush", "--redirect", **endpoint) == {"sent": 0, "pending": 0}
    assert sorted(receiver.names) == ["chat claude-sonnet-4-5", "invoke_agent claude"]


def test_an_unchanged_file_is_not_read_while_its_spans_are_there(home, journal_dir, trajectories):
    path = write(home / "a.jsonl", s.claude())

    def again():
        report = load(path)
        return report["files"]["unchanged"], report["new"], report["trajectories"]["new"]

    assert [again(), again()] == [(0, 4, 1), (1, 0, 0)]
    trajectories.path.unlink()
    assert [again(), again()] == [(0, 0, 1), (1, 0, 0)]
    (journal_dir / "imported.json").write_text("[damaged")
    assert [again(), again()] == [(0, 0, 0), (1, 0, 0)]
    for segment in journal_dir.rglob("*.seg"):
        os.utime(segment, (0, time.time() - 8 * 86_400))
    assert [again(), again()] == [(0, 4, 0), (1, 0, 0)]


def test_an_import_stops_before_it_would_push_a_run_out(home, journal_dir, monkeypatch):
    load(write(home / "live.jsonl", STORIES["gemini"]()))
    rows = [s.reply(str(number), at(1, 1), 1, stop="end_turn") for number in range(400)]
    path = write(home / "long.jsonl", rows)
    monkeypatch.setenv("OTEL_PRISM_JOURNAL_MAX_BYTES", "65536")
    for _ in range(2):
        said = command("import", path, status=1)
        assert "--dir" in said and "OTEL_PRISM_JOURNAL_MAX_BYTES" in said
        assert sorted(run.name for run in runs()) == ["claude", "gemini"]
    assert 32_768 < sum(file.stat().st_size for file in journal_dir.rglob("*.seg")) < 65_536
    assert document("status")["dropped"] == {}
    monkeypatch.delenv("OTEL_PRISM_JOURNAL_MAX_BYTES")
    load(path)
    assert [run.provider_attempts for run in runs() if run.name == "claude"] == [400]


def test_an_import_takes_the_room_of_expired_spans(home, journal_dir, monkeypatch):
    def session(name, count):
        return write(home / f"{name}.jsonl", [s.reply(f"{name}{n}", at(1, 1), 1) for n in range(count)])

    monkeypatch.setenv("OTEL_PRISM_JOURNAL_MAX_BYTES", "65536")
    command("import", session("old", 400), status=1)
    command("import", session("new", 20), status=1)
    for segment in journal_dir.rglob("*.seg"):
        os.utime(segment, (0, time.time() - 8 * 86_400))
    assert load(home / "new.jsonl")["new"] == 21


def test_a_log_that_mixes_clis_gives_every_run_in_any_order(home):
    parts = [story() for story in (*STORIES.values(), *SESSIONS.values())]
    parts[4] = parts[4][1:]  # No reader can tell whose a bare note is.

    def imported(name, *logs):
        load(*(write(home / f"{name}{at}.jsonl", rows) for at, rows in enumerate(logs)), "--dir", home / name)
        found = document("runs", "--dir", home / name)["runs"]
        return {run["run_id"]: [run.get(key) for key in ("name", "status", "usage", "cost")] for run in found}

    apart = imported("apart", *parts)
    assert len(apart) == 7
    for first in range(len(parts)):
        order = (parts[first:] + parts[:first])[:: 1 if first % 2 else -1]
        assert imported(f"from{first}", list(itertools.chain(*order))) == apart


def test_corrected_labels_are_applied_or_refused_aloud(home, trajectories, monkeypatch):
    path = write(home / "a.jsonl", s.claude()[:-1])
    load(path, "--repo", "shop/wrong", "--issue", "1")
    assert load(path, "--repo", "shop/api")["trajectories"]["new"] == 1
    assert load(path, "--repo", "shop/api", "--issue", "1")["trajectories"]["new"] == 0
    load(write(home / "longer.jsonl", s.claude()))
    assert [(record["repo"], record["issue"]) for record in read(trajectories.path)] == [("shop/api", 1)]
    assert "were not applied" in command("import", path, "--issue", "2")
    assert "keep the name" in command("import", path, "--role", "reviewer")
    monkeypatch.delenv("OTEL_PRISM_TRAJECTORY_LOG_PATH")
    assert "were not applied" in command("import", path, "--issue", "3")


@pytest.mark.skipif(os.name == "nt", reason="It needs a pseudo-terminal.")
def test_a_terminal_gets_a_progress_bar(home):
    write(home / "a.jsonl", s.claude())
    ours, theirs = os.openpty()
    subprocess.run([BIN / "otel-prism", "import", home], env=environment(), stderr=theirs, check=True)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"Importing" in shown and b"100%" in shown


@each_cli
def test_ids_with_a_lone_surrogate_are_imported(cli, home, internal_errors):
    rows = re.sub(
        r'("(?:id|requestId|sessionId|call_id|tool_use_id)": "[^"]*)',
        r"\1\\ud800",
        json.dumps(SESSIONS[cli]()),
    )
    command("import", write(home / "a.jsonl", json.loads(rows)))
    assert (open_journal().runs().total, internal_errors) == (1, [])


def spoiled(value, random):
    if random.random() < 0.08:
        return random.choice([None, -1, 2**70, "", "\ud800", [], [[]], {}, {"type": []}, True])
    if isinstance(value, dict):
        return {key: spoiled(each, random) for key, each in value.items()}
    return [spoiled(each, random) for each in value] if isinstance(value, list) else value


@each_cli
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_rows_with_values_of_any_type_break_nothing(cli, home, trajectories, internal_errors, random):
    rows = SESSIONS[cli]()
    path = write(home / "a.jsonl", [*rows[:2], *(spoiled(row, random) for row in rows)])
    result = CliRunner().invoke(main, ["import", str(path)], catch_exceptions=False)
    assert (result.exit_code, internal_errors) == (0, [])
