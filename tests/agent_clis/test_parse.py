import io
import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opentelemetry_prism.privacy.masking import register_secret
from opentelemetry_prism.trajectories import format, parse
from tests.agent_clis import sessions, stories
from tests.agent_clis.stories import STORIES, assistant, claude_result, item, lines, step, user
from tests.pricing.calls import HAS_VARIANTS
from tests.support.processes import otel_prism, otel_prism_json

SECRET = 'QZ7 "first"\nQZ7 second line'
each_backend = pytest.mark.parametrize("backend", STORIES)


def timeless(record):
    return record | {"ts": None}


def kinds(record):
    return [step["kind"] for step in record["steps"]]


@each_backend
def test_a_run_gives_its_steps_and_no_reasoning(backend):
    record = parse(
        STORIES[backend](), repo="shop/api", issue=12, user_input="hello", system_prompt="Be brief."
    )
    assert kinds(record) == ["tool_call", "tool_result", "assistant_message"]
    assert (record["backend"], record["agent_role"], record["status"]) == (backend, backend, "succeeded")
    assert (record["user_input"], record["output"], record["issue"]) == ("hello", "hello", 12)
    assert record["run_usage"]["input_includes_cache"] == (backend in ("codex", "gemini"))
    assert "HIDDEN" not in json.dumps(record)


@each_backend
def test_every_kind_of_source_gives_the_same_record(backend, tmp_path):
    frames, path = STORIES[backend]("a\u2028b\x85é"), tmp_path / "stream"
    text = "".join(json.dumps(frame, ensure_ascii=False) + "\r\n\r\n" for frame in frames)
    path.write_bytes(f"\ufeffLoading...\n{text}".encode())
    with path.open("rb") as binary, path.open(encoding="utf-8") as opened:
        sources = (path, str(path), binary, opened, text, text.encode("utf-16"), io.BytesIO(text.encode()))
        for source in (*sources, text.split("\n")):
            assert timeless(parse(source)) == timeless(parse(frames))


@each_backend
def test_numbers_written_as_text_count_the_same(backend):
    frames = STORIES[backend]()
    respelt = json.loads(json.dumps(frames), parse_int=str, parse_float=str)
    found, expected = parse(respelt), parse(frames)
    assert (found["run_usage"], found["steps"]) == (expected["run_usage"], expected["steps"])


@each_backend
def test_a_figure_that_is_no_number_is_left_out_with_a_warning(backend, caplog):
    frames = STORIES[backend]()
    assert "output_tokens" in parse(frames)["run_usage"] and not caplog.text
    spoilt = re.sub(r'("output_?[tT]okens": )\d+', r'\1"1,200"', lines(frames))
    assert "output_tokens" not in parse(spoilt)["run_usage"]
    assert caplog.text.count("no valid number") == 1


@each_backend
def test_a_stream_that_is_cut_anywhere_is_lost(backend):
    frames = STORIES[backend]()
    assert {parse(frames[:end])["status"] for end in range(1, len(frames))} == {"lost"}


@pytest.mark.parametrize(
    ("source", "backend", "message"),
    [
        ("", None, "No frame of claude, codex"),
        (stories.codex(), "claude", "a stream of codex, not of claude"),
        (stories.codex(), "cursor", "must be one of"),
        (stories.codex() * 2, None, "second run begins at line 7"),
    ],
)
def test_a_wrong_source_is_named(source, backend, message):
    with pytest.raises(ValueError, match=message):
        parse(source, backend)


def test_the_command_prints_the_record_and_stores_nothing(tmp_path):
    flags = ("--role", "reviewer", "--issue", "#7", "--retry-count", "0", "--prompt", "Look.")
    on = {"OTEL_PRISM_TRAJECTORY_LOG_PATH": tmp_path / "t.jsonl"}
    record = otel_prism_json("trajectories", "parse", "-", *flags, stdin=lines(stories.claude()), **on)
    said = {"agent_role": "reviewer", "issue": 7, "retry_count": 0, "user_input": "Look."}
    assert timeless(record) == timeless(parse(stories.claude(), **said))
    assert not list(tmp_path.iterdir())
    assert "No frame" in otel_prism("trajectories", "parse", "-", stdin="CANARY", status=1).stderr


def test_no_web_search_leaves_its_results():
    found = {"action": {"type": "search", "sources": ["FOUND"]}, "results": ["FOUND"]}
    for frames in (
        stories.claude(tool="WebSearch", result="FOUND"),
        stories.agy(tool="search_web", result="FOUND"),
        stories.gemini(tool="google_web_search", result="FOUND"),
        [item("completed", "ws", "web_search", query="hello", **found)],
    ):
        record = parse(frames)
        assert kinds(record)[:2] == ["tool_call", "tool_result"]
        assert "FOUND" not in json.dumps(record)


@pytest.mark.parametrize(
    ("closing", "status"),
    [({"is_error": True}, "failed"), ({"subtype": "error_max_turns", "is_error": True}, "exhausted")],
)
def test_claudes_failures_are_told_apart(closing, status):
    assert parse([*stories.claude()[:-1], claude_result(**closing)])["status"] == status


def test_an_output_count_that_is_not_final_is_only_a_minimum():
    delta = {"type": "stream_event", "event": {"type": "message_delta", "usage": {"output_tokens": 30}}}
    frames = stories.claude()
    record = parse([*frames[:3], delta, *frames[3:-1]])
    outputs = [(turn.get("output_tokens"), turn.get("min_output_tokens")) for turn in record["turns"]]
    assert outputs == [(30, None), (None, 1)]
    assert record["run_usage"]["min_output_tokens"] == 31
    assert not {"output_tokens", "cost_usd"} & record["run_usage"].keys()


@pytest.mark.parametrize("printed", [False, True])
def test_a_subagents_closing_message_counts_once(printed):
    frames = stories.claude(tool="Agent")
    frames[3] |= {"tool_use_result": {"usage": {"input_tokens": 9, "output_tokens": 7}}}
    closing = [assistant("sub", {"type": "text", "text": "42"}, parent_tool_use_id="t1")] * printed
    turns = parse([*frames[:3], *closing, *frames[3:]])["turns"]
    assert [turn.get("output_tokens") for turn in turns] == [None, 7, None]


def test_running_totals_of_several_prompts_are_not_added_up():
    more = [user({"type": "text", "text": "more"}), assistant("m3", {"type": "text", "text": "ok"})]
    assert parse([*stories.claude(), *more])["status"] == "lost"
    assert parse([*stories.claude(), *more, claude_result(cost=0.75)])["run_usage"]["cost_usd"] == 0.75


def test_a_resumed_agy_run_counts_only_its_own_steps():
    *frames, closing = stories.agy()
    closing["result"] |= {"num_turns": 2, "usage": {"input_tokens": 9999, "output_tokens": 9999}}
    checkpoint = step(4, "DONE", "checkpoint", usage={"input_tokens": 10, "output_tokens": 5})
    usage = parse([*frames, checkpoint, closing])["run_usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["turns"]) == (16, 45, 2)


def test_codex_gets_its_skills_from_the_repository(tmp_path):
    for folder in (".git", "src/.agents/skills/lint", ".agents/skills/review", ".agents/skills/empty"):
        (tmp_path / folder).mkdir(parents=True)
    for folder in ("src/.agents/skills/lint", ".agents/skills/review"):
        (tmp_path / folder / "SKILL.md").touch()
    record = parse(stories.codex("cat .agents/skills/review/SKILL.md"), cwd=tmp_path / "src")
    assert (record["skills_available"], record["skills_triggered"]) == (["lint", "review"], ["review"])
    assert "exec_command" in record["tools"]


def test_a_long_stream_keeps_whole_summaries():
    messages = [
        item("completed", f"item_{number}", "agent_message", text="x" * 99) for number in range(12_000)
    ]
    record = parse([*messages, stories.codex()[-1]])
    assert record["truncated"] and record["source_items_truncated"]
    assert record["source_item_counts"]["stored"] == 12_000
    assert len(format.encode(record)) < format.MAX_LINE_BYTES


def test_turns_that_are_not_shown_are_still_priced():
    count = 2500
    record = parse(sessions.reply(str(n), sessions.at(1, 1), 0, stop="end_turn") for n in range(count))
    assert len(record["turns"]) < count
    # A record has no partial cost, and an old price table lacks the rate of an hour-long cache write.
    assert record["run_usage"].get("cost_usd") == (pytest.approx(count * 0.00693) if HAS_VARIANTS else None)


def test_a_text_too_long_to_hold_is_cut_like_any_other():
    register_secret(SECRET)
    chunks = [{"type": "message", "role": "assistant", "content": f"{at:>999}\n"} for at in range(700)]
    assert parse(chunks)["output"] == format.elide("".join(chunk["content"] for chunk in chunks))
    long_secret = "QZ7" + "".join(f"{number}QZ7" for number in range(300))
    register_secret(long_secret)
    assert "Z7" not in json.dumps(parse([chunks[0] | {"content": long_secret}] * 400))


ITEM_TYPES = ("agent_message", "reasoning", "command_execution", "todo_list", "mcp_tool_call", "error", "new")
STAGES = st.sampled_from(["started", "updated", "completed"])


@given(st.lists(st.tuples(STAGES, st.integers(0, 20), st.sampled_from(["", " ", "said"])), min_size=1))
def test_codex_accounts_for_every_item_once(updates):
    frames = [item(stage, f"i{at}", ITEM_TYPES[at % 7], text=text) for stage, at, text in updates]
    record, ids = parse(frames), list(dict.fromkeys(frame["item"]["id"] for frame in frames))
    assert [entry["item_id"] for entry in record["source_items"]] == ids
    counts = Counter(entry["disposition"] for entry in record["source_items"])
    assert Counter(record["source_item_counts"]) == counts + Counter(identified=len(ids))
    steps = Counter(step["kind"] for step in record.get("steps", ()))
    assert steps["tool_call"] + steps["assistant_message"] == counts["stored"]
    assert steps["unsupported_item"] == counts["unsupported"]
    assert counts["excluded"] == len({at for _, at, _ in updates if at % 7 == 1})


@each_backend
@settings(max_examples=200)
@given(data=st.data())
def test_junk_in_any_field_is_passed_over(backend, data):
    record = parse(lines(data.draw(stories.spoilt(backend))))
    assert record["backend"] == backend and "truncated" not in record
    json.dumps(record, allow_nan=False)


@each_backend
@given(
    before=st.integers(0, 30) | st.integers(1970, 2010), after=st.integers(0, 30) | st.integers(1970, 2010)
)
def test_no_secret_survives_at_any_offset(backend, before, after):
    register_secret(SECRET)
    text = "." * before + SECRET + "." * after
    record = parse(STORIES[backend](text), user_input=text, system_prompt=text, repo=text)
    assert "QZ7" not in json.dumps(record)
    assert record["output"] == format.elide(text.replace(SECRET, "***"))
