"""The rule for keys that no table lists, on another library's GenAI spans."""

import json
import sys
import types

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import Link, StatusCode

import opentelemetry_prism as prism
from opentelemetry_prism.journal.attributes import AttributeEncoder
from opentelemetry_prism.journal.encoding import MAX_VALUE_BYTES, SpanEncoder
from opentelemetry_prism.model import dialects as readers
from opentelemetry_prism.sdk.cached_encoder import CachedEncoder
from tests.support.otlp import attributes
from tests.support.processes import otel_prism, otel_prism_json, run_app

PROVIDER = TracerProvider(shutdown_on_exit=False)
MODEL = {"gen_ai.request.model": "m"}
TEXT = "tell CANARY what the plan is"

words = st.from_regex(r"[qxz][a-z_]{1,8}", fullmatch=True)
names = st.lists(words, min_size=1, max_size=3).map(".".join)
free = st.sampled_from([TEXT, '{"a":"CANARY"}', ("CANARY",), ("a", TEXT), "CANARY\n", "CANARY" * 11])
content_words = st.sampled_from(["prompt", "toolArgs", "user_message", "result.0", "response", "input.id"])
content_keys = st.tuples(names, content_words).map(".".join)
tables = st.lists(st.tuples(names, free) | st.tuples(content_keys, st.just("CANARY")), max_size=4).map(dict)
markers = st.sampled_from(["gen_ai.system", "llm.model_name", "openinference.span.kind", "ai.operationId"])


def start(scope, attributes=None, name="work", **more):
    return PROVIDER.get_tracer(scope).start_span(name, attributes=attributes, **more)


def kept(scope, attributes, **options):
    return prism.GenAIAttributeFilter(**options).filter_span(start(scope, attributes)).attributes


@given(names, markers, st.sampled_from(["span", "event", "link"]), tables, tables, tables)
def test_no_canary_leaves_an_invented_dialect(scope, marker, place, on_span, on_event, on_link):
    rules = prism.GenAIAttributeFilter()
    cached = CachedEncoder(rules, AttributeEncoder(lambda reason: None, MAX_VALUE_BYTES))
    unmarked = start(scope, on_span)
    cached.encode(unmarked)
    mark = {where: {marker: "x"} if where == place else {} for where in ("span", "event", "link")}
    link = Link(unmarked.get_span_context(), on_link | mark["link"])
    span = start(scope, on_span | mark["span"], f"run {TEXT}", links=[link])
    span.add_event(TEXT, on_event | mark["event"])
    span.set_status(StatusCode.ERROR, TEXT)

    assert "CANARY" not in repr(rules.filter_span(span))
    general = SpanEncoder(lambda reason: None).span(unmarked, rules.filter_span(unmarked))
    assert b"CANARY" not in general
    assert cached.encode(unmarked) in (None, general)
    assert cached.encode(unmarked) == general
    assert "CANARY" not in repr(rules.filter_log(scope, None, 1, TEXT, on_span | {marker: "x"}))
    assert "CANARY" not in repr(rules.dropped_keys)


def test_metadata_stays_on_another_librarys_span():
    given = MODEL | {
        "acme.step": 3,
        "acme.cached": True,
        "acme.request.id": "r-1",
        "ai.usage.promptTokens": 9,
    }
    given |= {"http.route": "/a b", "db.query.text": "SELECT 1", "code.file.path": "/a.py", "app.team": "A B"}
    given |= dict.fromkeys(readers.NAMING_KEYS, "Meta/Llama 3")
    assert kept("acme", given) == given


@pytest.mark.parametrize(
    "scope", ["ai", "com.anthropic.claude_code.tracing", "gemini-cli", "gcp.vertex.agent"]
)
def test_a_known_scope_needs_no_marker(scope):
    assert kept(scope, {"new_context": TEXT, "tool_name": "Bash"}) == {"tool_name": "Bash"}


def test_the_app_keeps_its_attributes_and_an_installed_package_does_not(tmp_path, monkeypatch):
    (tmp_path / "site" / "acme_kit-1.dist-info").mkdir(parents=True)
    for name, folder in (("my_shop", tmp_path), ("acme_kit", tmp_path / "site")):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
        sys.modules[name].__path__ = [str(folder / name)]
    own = MODEL | {"order.note": TEXT}
    for scope in ("__main__", "my_shop.orders", "opentelemetry_prism"):
        assert kept(scope, own) == own
    assert kept("acme_kit.tracing", own) == MODEL
    assert kept("acme_kit.tracing", {"acme.tool.args": TEXT}) == {}
    assert kept("shop", {"system_prompt": TEXT}) == {"system_prompt": TEXT}
    assert kept("acme", own, allow=["order.*"]) == kept("acme", own, capture_content=True) == own


def test_a_genai_key_on_one_server_span_leaves_the_others_alone():
    rules, scope = prism.GenAIAttributeFilter(), "opentelemetry.instrumentation.fastapi"
    assert rules.filter_span(start(scope, MODEL | {"note": TEXT})).attributes == MODEL
    assert rules.filter_span(start(scope, {"note": TEXT})).attributes == {"note": TEXT}


@pytest.mark.parametrize(
    ("name", "left"),
    [
        ("execute_tool (merged)", None),
        ("invoke_agent The Very Senior Research Analyst", None),
        ("search two words", "search"),
        ('search {"q": "x"}', "search"),
        ("What is the capital of France?", "withheld"),
    ],
)
def test_a_name_passes_unless_it_may_be_content(name, left):
    given = {"gen_ai.agent.name": "The Very Senior Research Analyst", "acme.q": "two words"}
    assert prism.GenAIAttributeFilter().filter_span(start("acme", given, name)).name == (left or name)


def test_a_child_that_ends_first_is_filtered_and_its_keys_are_named(receiver, journal_dir):
    app = f"""
        from opentelemetry import trace
        tracer = trace.get_tracer("acme")
        with tracer.start_as_current_span("agent") as agent:
            agent.set_attribute("gen_ai.system", "acme")
            keys = ["acme.said", "acme.args.canary", "acme.CANARY", {TEXT!r}]
            tracer.start_span("tool", attributes=dict.fromkeys(keys, {TEXT!r}) | {{"acme.step": 1}}).end()
    """
    run_app(app, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert attributes(receiver.spans[0]) == {"acme.step": 1}
    stored = b"".join(file.read_bytes() for file in journal_dir.rglob("*") if file.is_file())
    assert b"canary" not in stored.lower()
    assert otel_prism_json("status")["filtered_keys"] == ["acme.*", "acme.args.*", "acme.said"]
    for command in ("status", "doctor"):
        shown = otel_prism(command).stdout
        assert "acme.said" in shown
        assert "OTEL_PRISM_ALLOW_ATTRIBUTES" in shown


def test_the_named_keys_are_bounded():
    rules = prism.GenAIAttributeFilter()
    for number in range(600):
        rules.filter_attributes({f"acme.k{number // 100}.k{number % 100}": TEXT})
    assert len(rules.dropped_keys) == 256


def test_an_imported_span_is_filtered_by_a_marker_later_in_its_file(tmp_path, receiver):
    def line(number, scope, key, value):
        span = {"traceId": f"{number:032x}", "spanId": f"{number:016x}", "name": f"span{number}"}
        span |= {"startTimeUnixNano": "1790000000000000000", "endTimeUnixNano": "1790000001000000000"}
        span["attributes"] = [{"key": key, "value": {"stringValue": value}}]
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": [span]}]}]})

    lines = [(1, "acme", "said", TEXT), (2, "shop", "said", "my own"), (3, "acme", "gen_ai.system", "x")]
    (path := tmp_path / "spans.jsonl").write_text("\n".join(line(*each) for each in lines))
    otel_prism("import", path, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert {span.name: attributes(span) for span in receiver.spans} == {
        "span1": {},
        "span2": {"said": "my own"},
        "span3": {"gen_ai.system": "x"},
    }
