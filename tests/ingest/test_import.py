import base64
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opentelemetry_prism.agent_clis import json_values
from opentelemetry_prism.ingest import otlp
from opentelemetry_prism.journal.reader import read_spans
from opentelemetry_prism.runs.roots import find_runs
from opentelemetry_prism.timeline.journal import open_journal
from tests.support.otlp import SAMPLES
from tests.support.processes import otel_prism, otel_prism_json

TRACE = "5b8efff798038103d269b633813fc60c"
EVENTS = [
    {"type": "agent_started", "runId": "r1"},
    {"type": "provider_turn_finished", "runId": "r1", "turn": 1, "metadata": {"latencyMs": 842}},
    {"type": "message_delta", "runId": "r1", "content": "CANARY"},
    {"type": "agent_finished", "runId": "r1"},
]
# The output tokens of each payload's model calls. In pydantic-ai's, the agent's span repeats their sum.
OUTPUT_TOKENS = {
    **dict.fromkeys(("anthropic-sdk", "anthropic-sdk-tool-runner", "pydantic-ai"), 40),
    **dict.fromkeys(("logfire", "logfire-v1", "official", "openinference"), 100),
    **dict.fromkeys(("langgraph-langsmith", "mcp"), 0),
    "openllmetry": 101,
}


def pairs(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def span(number, **fields):
    times = {"startTimeUnixNano": "1700000000000000001", "endTimeUnixNano": "1700000001000000001"}
    return {"traceId": TRACE, "spanId": f"{number:016x}", "name": "work", **times, **fields}


def request(*spans):
    scope = {"scope": {"name": "shop", "version": "2"}, "schemaUrl": "s", "spans": list(spans)}
    resource = {"attributes": pairs({"service.name": "café"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scope], "schemaUrl": "r"}]}


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def stored(directory):
    return b"".join(path.read_bytes() for path in sorted(directory.rglob("*.seg")))


def read(data):
    problems = []
    found = json_values.read_values(io.BufferedReader(io.BytesIO(data)), lambda *item: problems.append(item))
    return [record.value for record in found], problems


def test_every_field_survives_and_a_second_import_stores_and_sends_nothing(receiver, journal_dir, tmp_path):
    link = {"traceId": TRACE, "spanId": "0f" * 8, "flags": 0x301, "attributes": pairs({"a": "b"})}
    event = {"timeUnixNano": "1700000000000000002", "name": "tick", "droppedAttributesCount": 1}
    more = {"parentSpanId": "ab" * 8, "kind": 3, "flags": 0x301, "traceState": "a=b", "droppedLinksCount": 2}
    document = request(span(1, links=[link], events=[event], status={"code": 2, "message": "no"}, **more))
    sent = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_PRISM_EXPORT_FILE": tmp_path / "out.jsonl"}
    assert otel_prism_json("import", "-", stdin=json.dumps(document, indent=1), **sent)["new"] == 1
    before, exported = stored(journal_dir), otel_prism("export").stdout
    assert json.loads(exported) == document
    again = otel_prism_json("import", "-", tmp_path / "out.jsonl", stdin=exported, **sent)
    assert (again["new"], again["known"]) == (0, 2)
    assert (stored(journal_dir), receiver.names) == (before, ["work"])


def test_protobufs_own_spelling_reads_the_same():
    trace_id = base64.b64encode(bytes.fromhex(TRACE)).decode()
    odd = span(1, traceId=trace_id, spanId="AB" * 8, kind="SPAN_KIND_CLIENT", endTimeUnixNano=5, later=1)
    (found,) = otlp.read([json_values.Located("", request(odd))], pytest.fail)
    assert (found.context.trace_id, found.context.span_id) == (int(TRACE, 16), int("ab" * 8, 16))
    assert (found.kind.name, found.end_time) == ("CLIENT", 5)


def test_bad_lines_and_spans_are_named_and_never_quoted():
    bad = request(span(1, traceState="CANARY"), span(2, traceId="CANARY"), span(3))
    result = otel_prism("import", "-", stdin='{"CANARY":\n\n' + lines(bad, {"resourceLogs": []}))
    assert "2 new, 0 already there, 3 skipped" in result.stdout
    assert all(text in result.stderr for text in ("line 1 is", "line 3, span 2", "line 4 holds OTLP logs"))
    assert "CANARY" not in result.stderr


def test_an_unreadable_file_fails_the_job_and_the_others_are_read(tmp_path):
    report = otel_prism_json("import", tmp_path / "absent", "-", stdin=lines(request(span(1))), status=1)
    assert (report["new"], report["failed"]) == (1, [str(tmp_path / "absent")])


def test_a_parent_on_an_earlier_line_than_its_failed_model_call_loses_its_error_text(journal_dir):
    failed = {"code": 2, "message": "CANARY"}
    child = span(2, status=failed, attributes=pairs({"gen_ai.operation.name": "chat"}))
    log = lines(request(span(1, status=failed)), request(child))
    assert otel_prism_json("import", "-", stdin=log)["new"] == 2
    assert otel_prism_json("import", "-", stdin=lines(request(span(3, status=failed))))["new"] == 1
    assert b"CANARY" not in stored(journal_dir)


def test_an_open_run_is_lost_until_a_longer_log_completes_it(receiver, journal_dir):
    def load(log):
        report = otel_prism_json("import", "-", stdin=log, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
        (run,) = find_runs(open_journal(journal_dir).spans())
        return report["new"], report["open"], run.status, run.duration_ns

    assert load(lines(*EVENTS[:3])) == (1, 1, "lost", 842_000_000)
    before = stored(journal_dir)
    otel_prism("flush", "--redirect", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert load(lines(*EVENTS[:3])) == (0, 1, "lost", 842_000_000)
    assert stored(journal_dir) == before
    assert load(json.dumps(EVENTS, indent=1)) == (1, 0, "succeeded", None)
    assert len({span.start_ns for span in open_journal(journal_dir).spans()}) == 1
    assert len(receiver.names) == len(list(read_spans(journal_dir))) == 2
    assert b"CANARY" not in stored(journal_dir)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_files_read_alike_however_they_were_saved(encoding, indent):
    values = [request(span(1)), request(span(2))]
    text = "\n" + "\n\n".join(json.dumps(value, indent=indent, ensure_ascii=False) for value in values)
    assert read(text.replace("\n", "\r\n").encode(encoding)) == (values, [])


def test_input_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(json_values, "MAX_CHARACTERS", 20)
    assert read(lines("x" * 50, {}).encode()) == ([{}], [("line 1", json_values._TOO_LONG)])
    values, [(_, reason)] = read(json.dumps([1] * 50, indent=1).encode())
    assert not values and "past the limit" in reason


@given(
    st.sampled_from([*span(1), "kind", "status", "events", "links", "attributes", "flags", "parentSpanId"]),
    st.recursive(
        st.none() | st.integers() | st.floats() | st.text(),
        lambda inner: (
            st.lists(inner) | st.dictionaries(st.sampled_from(["code", "value", "intValue"]), inner)
        ),
        max_leaves=5,
    ),
)
def test_any_value_in_a_field_is_read_or_reported(key, value):
    problems, document = [], request(span(1, **{key: value}), span(2))
    found = list(otlp.read([json_values.Located("", document)], lambda *item: problems.append(item)))
    assert len(found) + len(problems) == 2


@pytest.mark.parametrize("path", sorted((SAMPLES / "dialects").glob("*.json")), ids=lambda path: path.name)
def test_other_libraries_payloads_import_without_content_and_count_once(path, journal_dir):
    groups = json.loads(path.read_bytes()).get("resourceSpans")
    if groups is None:
        assert "holds OTLP logs" in otel_prism("import", path, status=1).stderr
        return
    spans = [item for group in groups for scope in group["scopeSpans"] for item in scope["spans"]]
    report = otel_prism_json("import", path)
    assert (report["new"], report["skipped"]) == (len(spans), 0)
    assert b"CANARY" not in stored(journal_dir)
    runs = otel_prism_json("runs")["runs"]
    assert sum(run.get("usage", {}).get("output_tokens", 0) for run in runs) == OUTPUT_TOKENS[path.stem]
