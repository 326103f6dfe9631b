"""Masking, cutting and the budget."""

import dataclasses
import json

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opentelemetry_prism as prism
from opentelemetry_prism.privacy.snapshots import snapshot
from opentelemetry_prism.trajectories import cutting, draft, format
from opentelemetry_prism.trajectories.draft import Draft
from opentelemetry_prism.trajectories.usage import Tokens

# Every part of each has a Q beside a Z, which nothing else here has.
SECRETS = ['QZQZ"QZ\nQZQZ\\QZ', "QZ\u00e9QZQZ\U0001f511QZ", "sk-" + "QZ" * 20]
SCRIPTS = st.sampled_from(["a", "\u00e9", "\u6f22", "\U0001f600", "\x00", '"', "\u2028", "\ud800"])
NESTINGS = [
    lambda value: [1, value],
    lambda value: {"key": value},
    lambda value: {value if isinstance(value, str) else "key": value},
    lambda value: Box(value),
]


@dataclasses.dataclass
class Box:
    held: object
    password: str = dataclasses.field(default="HIDDEN", repr=False)


@given(
    st.sampled_from(SECRETS),
    st.integers(0, 20) | st.integers(100, 130) | st.integers(1950, 2010),
    st.integers(0, 20) | st.integers(1950, 2010) | st.just(5000),
    st.lists(st.sampled_from(NESTINGS), max_size=5),
)
@settings(max_examples=400)
def test_no_secret_survives_any_offset_nesting_or_cut(secret, before, after, nestings):
    for known in SECRETS[:2]:
        prism.register_secret(known)
    value = " " * before + secret + " " * after
    for nest in nestings:
        value = nest(value)
    record = Draft()
    record.set_labels(repo=value)
    record.set_text("user_input", value)
    record.add_names("tools", [value])
    record.add_call(1, value, Tokens(1, 1))
    record.steps.add(draft.step(format.TOOL_CALL, value, tool=value, tool_id=value))
    line = format.encode(record.record())
    assert b"Q" not in line
    assert b"Z" not in line


def test_a_secret_variable_is_masked_and_a_trivial_one_is_not(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "first line\nsecond line")
    monkeypatch.setenv("SHOP_PIN_SECRET", "123456789012345")
    monkeypatch.setenv("USE_TOKEN", "true")
    assert draft.text({"a": "x first line\nsecond line", "b": "true", "c": 123456789012345}) == (
        '{"a": "x ***", "b": "true", "c": "***"}'
    )


@given(st.integers(0, 9000))
def test_a_text_keeps_both_ends_and_says_how_much_went(length):
    text = "".join(chr(0x4E00 + at) for at in range(length))
    cut = f"{text[:2000]}...[{length - 4000} chars elided]...{text[-2000:]}"
    assert draft.text(text) == draft.text(draft.text(text)) == ((text or None) if length <= 4000 else cut)


@given(SCRIPTS, *[st.sampled_from([0, 3, 300, 2500])] * 4, st.sampled_from([0, 30, 5000]))
@settings(max_examples=12)
def test_no_line_passes_the_budget_and_the_accounting_adds_up(letter, turns, items, steps, tools, length):
    record, text = Draft(), letter * length
    record.set_labels(**dict.fromkeys((*format.LABELS, "run_id", "error_type"), text))
    for key in ("user_input", "system_prompt", "output", "error"):
        record.set_text(key, text)
    for key in ("tools", "skills_triggered", "skills_available"):
        record.add_names(key, (f"{number}{text[:130]}" for number in range(min(tools, 400))))
    for turn in range(1, turns + 1):
        record.add_call(turn, f"{turn}{text[:130]}", Tokens(2, 1))
    for number in range(items):
        record.source_items.add({"item_id": f"item_{number}", "item_type": "x", "disposition": "stored"})
    record.dispositions = {"stored": items}
    for number in range(steps):
        record.steps.add(draft.step(format.TOOL_RESULT, text, tool_id=number))
    line = format.encode(record.record()) + b"\n"
    assert len(line) <= 200_000
    assert len(line.decode().splitlines()) == 1
    kept = json.loads(line)
    sizes = [len(kept.get(key, ())) for key in ("turns", "source_items", "steps")]
    sizes[2] -= sum(step["kind"] == format.CUT for step in kept.get("steps", ()))
    assert cutting.tally(kept.get("steps", ()))["steps"] == steps
    assert kept.get("truncated", False) == (
        sizes != [turns, items, steps] or len(kept.get("tools", ())) < min(tools, 400)
    )
    assert kept.get("source_items_truncated", False) == (sizes[1] < items)
    assert kept["run_usage"].get("input_tokens", 0) == 2 * turns
    assert kept["source_item_counts"] == {
        "identified": items,
        "stored": items,
        "unsupported": 0,
        "excluded": 0,
        "empty": 0,
    }
    if turns and kept.get("turns"):
        assert kept["turns"][-1]["turn"] == turns


def test_a_snapshot_runs_none_of_the_apps_code():
    class Query:
        def __repr__(self):
            raise AssertionError

    class Order(pydantic.BaseModel):
        id: int
        card: pydantic.SecretStr

    rows, loop = iter([1, 2]), []
    loop += [loop, loop]
    value = [Query(), rows, loop, Box(b"abc"), Order(id=7, card="HIDDEN"), float("nan"), 10**5000]
    assert snapshot(value) == [
        *("<Query>", "<list_iterator>", ["...", "..."], {"held": "<3 bytes>"}),
        *({"id": 7, "card": "<SecretStr>"}, "nan", "..."),
    ]
    assert list(rows) == [1, 2]


def test_a_value_that_shares_its_parts_takes_bounded_work():
    value = ["leaf"]
    for _ in range(30):
        value = [value] * 10
    assert len(draft.text(value)) < 4100


@pytest.mark.parametrize(
    "line", [b"", b"[]", b'{"event": "other"}', b'{"event": "agent_traj', b"\xff", b"[" * 9999]
)
def test_only_a_trajectory_decodes(line):
    assert format.decode(line) is None
