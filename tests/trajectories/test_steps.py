"""Failed calls, subagents and arguments, as each CLI gives them and as they are shown."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opentelemetry_prism.trajectories import append, documents, draft, fields, parse
from opentelemetry_prism.trajectories.arguments import as_typed
from opentelemetry_prism.trajectories.filters import Filter
from opentelemetry_prism.trajectories.index import Index
from tests.agent_clis import stories
from tests.agent_clis.stories import JUNK, assistant, claude_result, item, step
from tests.ui.records import eventful, tool_use

REPLY = json.dumps({"status": 400, "error": {"type": "invalid_request_error", "message": "No such model."}})


def claude(result, **more):
    return tool_use(1, {}, result, failed=True, **more)


def codex(**more):
    return [item("completed", "c", "command_execution", command="make", **more)]


def gemini(**more):
    return [*stories.gemini()[:3], {"type": "tool_result", "tool_id": "t1", **more}]


def agy(**info):
    return [step(1, "ERROR", "tool", tool_info={"name": "run_command", **info})]


@pytest.mark.parametrize(
    ("frames", "status", "exit_code"),
    [
        (claude("Exit code 127\nsh: mk: not found"), "error", 127),
        (claude([{"type": "text", "text": "File does not exist."}]), "error", None),
        (claude("The user doesn't want to proceed with this tool use."), "blocked", None),
        (claude("No.", toolUseResult="User rejected tool use"), "blocked", None),
        (
            claude("No.", tool_result_meta=[{"id": "toolu_1", "non_execution_kind": "permission-rule"}]),
            "blocked",
            None,
        ),
        (tool_use(1, {}, "Exit code 1 is documented here."), None, None),
        (codex(exit_code=42, status="failed"), "error", 42),
        (codex(status="declined", exit_code=-1), "blocked", None),
        (codex(exit_code=0, status="completed"), None, None),
        (gemini(status="error", error={"type": "file_not_found", "message": "Gone."}), "error", None),
        (gemini(status="success", output="Command exited with code: 3"), "error", 3),
        (gemini(status="error", error={"type": "policy_violation"}), "blocked", None),
        (agy(), "error", None),
        (agy(error={"message": "permission check failed for command"}), "blocked", None),
    ],
)
def test_a_result_says_how_its_call_ended(frames, status, exit_code):
    call, result = (part["step"] for part in documents.facts(parse(frames))["story"] if "step" in part)
    for each in (call, result):
        assert (each.get("status"), each.get("exit_code")) == (status, exit_code)


def api_error(named, status):
    said = assistant("m", {"type": "text", "text": "Too many."}, error=named)
    said["message"]["model"] = "<synthetic>"
    return [said, claude_result("Too many.", is_error=True, api_error_status=status)]


@pytest.mark.parametrize(
    ("frames", "error_type", "error"),
    [
        (api_error("rate_limit", 429), "rate_limit", "Too many."),
        (api_error("unknown", 529), "529", "Too many."),
        ([{"type": "turn.failed", "error": {"message": REPLY}}], "invalid_request_error", "No such model."),
        ([*codex(), {"type": "error", "message": "Cut off."}, {"type": "turn.failed"}], "_OTHER", "Cut off."),
        ([*codex(), {"type": "error", "message": "Cut off."}], "prism.lost", "Cut off."),
        ([*codex(), {"type": "error", "message": "Reconnecting"}, {"type": "turn.completed"}], None, None),
    ],
)
def test_a_failed_run_says_why(frames, error_type, error):
    record = parse(frames)
    assert (record.get("error_type"), record.get("error")) == (error_type, error)


def outline(story):
    return [
        part["turn"]["turn"]
        if "turn" in part
        else part["step"]["kind"]
        if "step" in part
        else {part["subagent"]["name"]: outline(part["story"])}
        for part in story
    ]


def test_a_subagent_lies_between_its_call_and_its_result_with_its_closing_turn():
    own = ["user_message", 2, "tool_call", "tool_result", 3, "assistant_message"]
    assert outline(documents.facts(eventful())["story"])[:5] == [
        1,
        "tool_call",
        {"Explore": own},
        "tool_result",
        4,
    ]


def test_a_subagents_own_subagent_is_nested_in_it():
    outer = tool_use(1, {"subagent_type": "Plan"}, "done", name="Agent")
    inner = tool_use(2, {"subagent_type": "Explore"}, "done", name="Task", under=1)
    record = parse([outer[0], inner[0], *tool_use(3, {}, "found", under=2), inner[1], outer[1]])
    plan = [2, "tool_call", {"Explore": [3, "tool_call", "tool_result"]}, "tool_result"]
    assert outline(documents.facts(record)["story"]) == [1, "tool_call", {"Plan": plan}, "tool_result"]


SUBAGENTS = st.fixed_dictionaries({}, optional=dict.fromkeys(("id", "parent", "tool_id"), st.integers(0, 3)))
ENTRIES = st.fixed_dictionaries(
    {"kind": st.sampled_from(["tool_call", "tool_result", "cut"])},
    optional=dict.fromkeys(("turn", "tool_id"), st.integers(0, 3))
    | dict.fromkeys(("content", "omitted", "exit_code"), JUNK)
    | {"subagent": SUBAGENTS | JUNK},
)


def flat(story):
    return [each for part in story for each in (flat(part["story"]) if "story" in part else [part])]


@given(st.lists(ENTRIES), st.lists(ENTRIES))
def test_whatever_a_writer_says_of_subagents_each_step_and_turn_is_shown_once(steps, turns):
    shown = flat(documents.facts(fields.clean({"steps": steps, "turns": turns}))["story"])
    assert [sum(key in part for part in shown) for key in ("step", "turn")] == [len(steps), len(turns)]


def test_arguments_are_shown_as_typed():
    arguments = {"path": "C:\\new", "edits": [{"old": 'a "b"\n\tc', "all": True}], "limit": 1.5, "new": ""}
    shown = 'path: C:\\new\nedits:\n  -\n    old:\na "b"\n\tc\n    all: true\nlimit: 1.5\nnew: ""'
    assert as_typed(draft.text(arguments)) == shown
    for plain in ("[ -f a\\nb ]", "echo \\n", "{}"):
        assert as_typed(plain) == plain


@pytest.mark.parametrize("padding", [0, 9000])
@pytest.mark.parametrize("phrase", ['grep -n "needle', "C:\\new\\é", "one\ntwo"])
def test_arguments_are_found_as_typed_even_when_cut(tmp_path, phrase, padding):
    content = json.dumps({"command": phrase, "more": "x" * padding})
    append({"steps": [{"kind": "tool_call", "content": content}]}, path := tmp_path / "runs.jsonl")
    assert len(documents.listing(Index(path), Filter(text=phrase))["runs"]) == 1
    assert phrase in documents.facts(documents.find(Index(path), None))["story"][0]["step"]["content"]


def test_repos_that_differ_in_case_are_one_in_the_count_and_the_choices(tmp_path):
    for repo in ("Shop/API", "shop/api"):
        append({"repo": repo, "issue": 7}, path := tmp_path / "runs.jsonl")
    listing = documents.listing(Index(path), Filter(), choices=True)
    assert [listing["summary"][key] for key in ("runs", "repos", "issues")] == [2, 1, 1]
    assert listing["choices"]["repo"] == ["shop/api"]
