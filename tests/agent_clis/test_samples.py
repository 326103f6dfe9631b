import hashlib
import json
from collections import Counter

import pytest

from opentelemetry_prism.trajectories import format, parse
from tests.pricing.calls import HAS_VARIANTS
from tests.support.otlp import SAMPLES
from tests.support.processes import otel_prism, otel_prism_json

STREAMS = SAMPLES / "streams"
if not STREAMS.is_dir():
    pytest.skip("The public samples are absent.", allow_module_level=True)
EXPECTED = json.loads((STREAMS / "expected.json").read_bytes())["files"]
COUNTS = ("input", "output", "cache_read", "cache_write")
STATUSES = {"turn.failed": "failed", "error": "failed", None: "suspended"}


def counts(usage):
    least = {"output": usage["min_output_tokens"]} if "min_output_tokens" in usage else {}
    return {key: usage.get(f"{key}_tokens") for key in COUNTS} | least


def totals(expected):
    given = expected.get("model_usage_sum") or expected.get("message_usage_sum") or expected["reported"]
    return {key: given[key] for key in COUNTS}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_with_its_numbers_as_text_has_the_same_figures(name, caplog):
    lines = (STREAMS / name).read_bytes().splitlines()
    found, expected = parse(json.loads(line, parse_int=str, parse_float=str) for line in lines), parse(lines)
    assert (found["run_usage"], found.get("turns")) == (expected["run_usage"], expected.get("turns"))
    assert not caplog.text


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_gives_its_reference_values(name, monkeypatch):
    monkeypatch.setattr(format, "KEPT_AT_EACH_END", 10_000)  # The reference hashes whole outputs.
    record, expected = parse(STREAMS / name), EXPECTED[name]
    kinds = Counter(step["kind"] for step in record.get("steps", ()))
    output = record.get("output")
    found = {
        "backend": record["backend"],
        "session_id": record["session_id"],
        "frames": record["source_frames"],
        "tool_calls": kinds["tool_call"],
        "tool_results": kinds["tool_result"],
        "final_output_sha256": output and hashlib.sha256(output.encode()).hexdigest(),
    }
    assert found == {key: expected[key] for key in found}
    assert record["status"] == STATUSES.get(expected["status"], "succeeded")
    assert counts(record["run_usage"]) == totals(expected)
    assert record["run_usage"].get("cost_usd") == expected["reported"]["cost_usd"]
    assert record.get("skills_triggered", []) == expected.get("skills_triggered", [])
    # A subagent's closing message has no frame, and only the hand-back counts its output.
    turns = [turn for turn in record.get("turns", []) if not {"subagent", "output_tokens"} <= turn.keys()]
    assert (len(turns) or None) == expected["assistant_turns"]
    if "message_usage_sum" in expected:
        sums = {key: sum(counts(turn)[key] for turn in turns) for key in COUNTS}
        final = expected["message_delta_output_sum"]
        assert sums == expected["message_usage_sum"] | ({"output": final} if final else {})
        assert {"output_tokens" in turn for turn in turns} == {bool(final)}
    if expected["backend"] == "codex":
        assert (
            Counter(item["item_type"] for item in record.get("source_items", ())) == expected["items_by_type"]
        )
        assert record["source_item_counts"]["identified"] == expected["identified_items"]
        assert record["source_item_counts"]["excluded"] == expected["reasoning_items"]


def test_imported_samples_show_each_token_and_cent_once():
    otel_prism("import", *(STREAMS / name for name in EXPECTED))
    runs = {run["session"]: run for run in otel_prism_json("runs")["runs"]}
    assert len(runs) == len(EXPECTED)
    for expected in EXPECTED.values():
        run, (given, made, read, written) = runs[expected["session_id"]], totals(expected).values()
        if expected["backend"] in ("claude", "agy"):
            given += read + (written or 0)
        if expected["backend"] == "gemini":
            made = expected["reported_total_tokens"] - given
        usage, cost = run.get("usage", {}), expected["reported"]["cost_usd"]
        assert usage.get("input_tokens") == given
        assert usage.get("output_tokens") == made
        assert run["tool_calls"] == expected["tool_calls"]
        reported = cost and {
            "amount": round(cost, 6),
            "currency": "USD",
            "source": "reported",
            "partial": False,
        }
        if expected["format"] == "transcript" and HAS_VARIANTS:  # An old price table lacks their models.
            assert (run["cost"]["source"], run["cost"]["partial"]) == ("estimated", True)
        elif expected["format"] != "transcript":
            assert run.get("cost") == reported
