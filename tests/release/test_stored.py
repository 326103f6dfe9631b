"""What each release wrote, as record.py stored it, opens whole however old it is."""

import json
import os
import shutil
from datetime import datetime

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import opentelemetry_prism as prism
from opentelemetry_prism.backports import UTC
from tests.release.record import DESTINATION_ID, STORED
from tests.support.otlp import from_json
from tests.support.processes import otel_prism, otel_prism_json, run_app

UNSENT = [
    "execute_tool fetch",
    "invoke_agent indexer",
    "invoke_workflow triage",
    "prism.workflow.node classify",
]


def by_id(document):
    """Each span with its resource and scope."""
    return {
        span.span_id: (resource.resource, scope.scope, span)
        for resource in from_json(document, ExportTraceServiceRequest()).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    }


def exported(release):
    return by_id(json.loads((release / "spans.json").read_text()))


def last_written(release):
    return max(span.end_time_unix_nano for *_, span in exported(release).values()) / 1e9


@pytest.fixture(params=sorted(STORED.iterdir()), ids=lambda path: path.name)
def release(request, journal_dir, monkeypatch):
    """A copy of its journal is in OTEL_PRISM_DIR, with the file times that git does not keep."""
    shutil.copytree(request.param / "journal", journal_dir)
    for path in journal_dir.rglob("*"):
        os.utime(path, (last_written(request.param),) * 2)
    monkeypatch.setenv("OTEL_PRISM_RETENTION_HOURS", str(100 * 365 * 24))
    return request.param


def test_every_span_reads_as_it_did(release):
    result = otel_prism("export")
    assert by_id(json.loads(result.stdout)) == exported(release)
    assert (len(exported(release)), result.stderr) == (9, "")


def test_runs_keep_their_figures(release):
    lost, failed, done = runs = otel_prism_json("runs")["runs"]
    assert [(run["name"], run["status"]) for run in runs] == [
        ("indexer", "lost"),
        ("triage", "failed"),
        ("planner", "succeeded"),
    ]
    assert (lost["errors"], failed["errors"], failed["tool_counts"]) == (0, 1, {"fetch": 1})
    assert (done["session"], done["turns"]) == ("conversation-7", {"model": 1, "deterministic": 1})
    assert done["usage"] == {"input_tokens": 300, "output_tokens": 150, "cache_read_tokens": 100}
    assert (done["cost"]["amount"], done["cost"]["source"]) == (0.25, "reported")


def test_the_timeline_of_that_time_has_the_agents_and_their_local_names(release):
    to = datetime.fromtimestamp(last_written(release) + 60, UTC).isoformat(timespec="seconds")
    lanes = otel_prism_json("window", "--to", to)["lanes"]
    assert {lane["name"]: lane.get("label") for lane in lanes if lane["kind"] == "agent"} == {
        "planner": "Café planner",
        "researcher": None,
        "indexer": None,
    }


@pytest.mark.parametrize("sender", ["flush", "the next program"])
def test_what_was_unsent_goes_to_its_destination_and_nothing_else_does(release, sender, receiver):
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_PRISM_DESTINATION_ID": DESTINATION_ID}
    if sender == "flush":
        otel_prism("flush", **variables)
    else:
        run_app("pass", OTEL_PRISM_EXIT_TIMEOUT=20_000, **variables)
    assert sorted(receiver.names) == UNSENT
    assert all(span == exported(release)[span.span_id][2] for span in receiver.spans)
    status = otel_prism_json("status", **variables)
    assert (status["pending"], status["dropped"], status["repaired"]) == (0, {}, {"integer_too_large": 1})


def test_every_field_of_the_trajectories_is_read(release):
    path = release / "trajectories.jsonl"
    written = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert prism.trajectories.read(path) == written[::-1]
    summary = otel_prism_json("trajectories", "list", "--file", path)["summary"]
    assert [summary[key] for key in ("runs", "failed", "tool_calls", "cost_usd")] == [2, 1, 2, 0.25]
    shown = otel_prism("trajectories", "show", written[0]["run_id"], "--file", path).stdout
    assert "Where is order 1042?" in shown and "Sent to Zürich." in shown
    assert otel_prism_json("show", written[0]["run_id"])["trace_id"] == written[0]["trace_id"]
