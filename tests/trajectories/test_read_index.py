"""The index takes short cuts, and must agree with a reader that takes none."""

import json
import tempfile
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opentelemetry_prism.backports import UTC
from opentelemetry_prism.trajectories import documents, filter_runs, format, prune, read, summarize
from opentelemetry_prism.trajectories.filters import Filter
from opentelemetry_prism.trajectories.index import Index
from opentelemetry_prism.trajectories.lines import skim

PADDING = {"kind": "tool_result", "content": "." * 5000}
PIECES = ['"kind":"tool_call"', '{"kind":"', ',"steps":[', '}],"', "}]}", "\\", "\n", "É", "/", "Ab ", "😀"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
STEP = st.fixed_dictionaries(
    {"kind": st.sampled_from(["tool_call", "tool_call", "tool_result"])},
    optional={"name": st.sampled_from(["Skill", "Bash"]), "content": TEXT, "turn": st.just(1)},
)
WRITERS = [format.encode, format.encode, lambda record: json.dumps(record).replace("/", "\\/").encode()]


def line(run_id, day=1, **more):
    return format.encode({"ts": f"2026-03-{day:02}", "event": format.EVENT, "run_id": run_id, **more}) + b"\n"


def listed(index, **conditions):
    return "".join(run["run_id"] for run in documents.listing(index, Filter(**conditions))["runs"])


@st.composite
def lines(draw):
    parts = [
        ("run_id", draw(st.sampled_from([None, "a", "b", "c"]))),
        ("repo", draw(st.sampled_from([None, "x", "y"]))),
        ("user_input", draw(TEXT)),
        ("run_usage", {"turns": 1, "cost_usd": draw(st.sampled_from([None, 0.5]))}),
        ("turns", [{"turn": 1, "model": draw(TEXT)}]),
        ("source_items", [{"item_id": "1"}] * draw(st.integers(0, 1))),
        ("steps", draw(st.lists(STEP, max_size=4))),
        ("truncated", draw(st.booleans())),
        ("padding", "." * 5000),
    ]
    head = {"ts": f"2026-03-0{draw(st.integers(1, 3))}", "event": format.EVENT}
    whole = draw(st.sampled_from(WRITERS))(head | dict(draw(st.just(parts) | st.permutations(parts))))
    torn = whole[: draw(st.integers(0, len(whole)) | st.integers(-200, -1) | st.integers(0, 500))]
    return draw(st.sampled_from([whole + b"\n"] * 4 + [torn + b"\n"]))


@given(st.lists(lines(), max_size=6), st.lists(TEXT, max_size=3), st.sampled_from([None, "x", "(none)"]))
def test_the_index_agrees_with_the_plain_reader_as_the_file_grows(added, phrases, repo):
    with tempfile.TemporaryDirectory() as directory:
        index = Index(path := Path(directory, "t"))
        for each in added:
            with path.open("ab") as file:
                file.write(each)
            for text in (None, *phrases):
                expected = filter_runs(read(path), repo=repo, text=text, hide_fixtures=repo is None)
                listing = documents.listing(index, Filter(repo, text=text, hide_fixtures=repo is None))
                assert [run["run_id"] for run in listing["runs"]] == [run["run_id"] for run in expected]
                assert listing["summary"] == summarize(expected)


def test_a_long_line_is_skimmed_unless_it_is_torn_anywhere():
    call = {"kind": "tool_call", "content": '}]}{"kind":"tool_call"}]}'}
    whole = line("a", turns=[{"turn": 1}], steps=[call, PADDING, call, call]).strip()
    record, unread_calls = skim(whole)
    assert (record["steps"], unread_calls, "turns" in record) == ([call], 2, False)
    for cut in range(1, len(whole)):
        assert skim(whole[:cut]) is None
        assert skim(whole[:cut] + whole) is None
        assert skim(whole[:cut] + b"\0" + whole[cut + 1 :]) is None


def test_it_follows_a_file_that_is_written_pruned_and_rotated(tmp_path):
    index = Index(path := tmp_path / "t")
    assert listed(index) == ""
    path.write_bytes(line("a", 1) + line("b", 20) + line("c", 21)[:20])
    assert listed(index) == "ba"
    with path.open("ab") as file:
        file.write(line("c", 21)[20:])
    assert (listed(index), index.skipped_lines) == ("cba", 0)
    assert prune(path, 10, now=datetime(2026, 3, 22, tzinfo=UTC)) == 1
    assert listed(index) == "cb" and documents.find(index, "b")["run_id"] == "b"
    path.write_bytes(line("d") + line("e") + line("f"))  # Emptied in place, and longer than before.
    assert listed(index) == "fed"
    path.write_bytes(line("g"))
    assert listed(index) == "g"
    path.rename(tmp_path / "t.1")
    assert listed(index) == ""


def test_a_longer_or_shorter_phrase_is_searched_anew(tmp_path):
    index = Index(path := tmp_path / "t")
    path.write_bytes(line("a", output="quota") + line("b", output="quorum"))
    assert [listed(index, text=text) for text in ("quo", "quota", "quo", "quor")] == ["ba", "a", "ba", "b"]


def test_a_line_that_is_damaged_among_its_steps_is_named_when_it_is_opened(tmp_path):
    (path := tmp_path / "t").write_bytes(line("a", steps=[PADDING, PADDING]).replace(b"...", b'"', 1))
    with pytest.raises(documents.RunLookupError, match="damaged, at byte 0"):
        documents.find(Index(path), "a")
