"""Spans shaped like those of the Vercel AI SDK, Claude Code and Gemini CLI, sent to a real receiver."""

import itertools
import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opentelemetry_prism as prism
from opentelemetry_prism.privacy.extracts import extracts
from tests.agent_clis import sessions
from tests.agent_clis.stories import lines
from tests.support.processes import otel_prism, otel_prism_json
from tests.support.receiving import JSON, receiving

CLAUDE, GEMINI = "com.anthropic.claude_code.tracing", "gemini-cli"
# One word, which the rule for unknown keys would let through.
SECRET = "CANARY"
_ids = itertools.count(1)
_TYPES = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}


def pairs(attributes):
    return [{"key": key, "value": {_TYPES[type(value)]: value}} for key, value in attributes.items()]


def span(name, attributes, *children, failed=False, events=()):
    return name, attributes, children, failed, events


def flatten(tree, clock, trace, parent=""):
    """In the order in which they end."""
    (name, attributes, children, failed, events), id, start = tree, f"{next(_ids):016x}", next(clock)
    for child in children:
        yield from flatten(child, clock, trace, id)
    yield {
        "traceId": trace,
        "spanId": id,
        "parentSpanId": parent,
        "name": name,
        "startTimeUnixNano": start,
        "endTimeUnixNano": next(clock),
        "attributes": pairs(attributes),
        "events": [{"name": x, "timeUnixNano": start, "attributes": pairs(fields)} for x, fields in events],
        "status": {"code": 2, "message": SECRET} if failed else {},
    }


def spans_of(*trees):
    clock = itertools.count(time.time_ns() - 10**10, 10**6)
    return [each for tree in trees for each in flatten(tree, clock, f"{next(_ids):032x}")]


def request(scope, spans, resource):
    scopes = [{"scope": {"name": scope}, "spans": spans}]
    return json.dumps(
        {"resourceSpans": [{"resource": {"attributes": pairs(resource)}, "scopeSpans": scopes}]}
    )


def assert_no_content(directory):
    stored = b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())
    assert stored
    assert SECRET.encode() not in stored


@pytest.fixture
def send(journal_dir, tmp_path, monkeypatch):
    """Sends the last spans one by one, with a reader in between, and gives the runs, newest first."""
    prices = tmp_path / "prices.json"
    prices.write_text('{"models": {"*": {"input": 2, "output": 10, "cache_read": 1, "cache_write": 3}}}')
    monkeypatch.setenv("OTEL_PRISM_PRICES", str(prices))
    with receiving() as receiver:

        def send(scope, *trees, resource=None):
            spans = spans_of(*trees)
            for batch in filter(None, (spans[:-12], *([each] for each in spans[-12:]))):
                receiver.post(request(scope, batch, resource or {}), JSON).raise_for_status()
                runs = receiver.get("runs")["runs"]
            assert_no_content(journal_dir)
            return runs

        yield send


def claude(name, attributes, *children, **rest):
    return span(f"claude_code.{name}", {"session.id": "s-1"} | attributes, *children, **rest)


def claude_call(**more):
    tokens = {
        "input_tokens": 10,
        "cache_read_tokens": 1000,
        "cache_creation_tokens": 200,
        "output_tokens": 30,
    }
    content = dict.fromkeys(("new_context", "system_reminders", "response.model_output", "tools"), SECRET)
    return claude("llm_request", {"model": "claude-sonnet-4-5", "success": True} | tokens | content | more)


def claude_tool(name, *inside, decision="accept", success=True, **more):
    content = dict.fromkeys(("file_path", "full_command", "bash_argv0", "tool_input"), SECRET)
    steps = [claude("tool.blocked_on_user", {"decision": decision})]
    if decision != "reject":
        outcome = {"success": success} | ({} if success else {"error": SECRET})
        steps.append(claude("tool.execution", outcome, *inside))
    output = ("tool.output", dict.fromkeys(("content", "output", "diff", "bash_command"), SECRET))
    return claude("tool", {"tool_name": name} | content | more, *steps, events=[output])


# With 90, the trace is long enough for the store to work out only the part that changed.
@pytest.mark.parametrize("earlier_tools", [0, 90])
def test_claude_code(send, earlier_tools):
    whole = {"gen_ai.usage.input_tokens": 1210, "gen_ai.conversation.id": "agent-7", "cost_usd": 0.5}
    (run,) = send(
        CLAUDE,
        claude(
            "interaction",
            {"user_prompt": SECRET},
            *[claude_tool("Glob")] * earlier_tools,
            claude_call(),
            claude_tool("Read", success=False),
            claude_tool("Write", decision="reject"),
            claude_tool("Agent", claude_call(**whole), subagent_type="Explore"),
            claude_call(),
        ),
    )
    assert (run["name"], run["status"], run["session"]) == ("claude-code", "succeeded", "s-1")
    assert (run["turns"]["model"], run["errors"], run["blocked_tools"]) == (3, 1, 1)
    assert list(run["usage"].values()) == [3630, 90, 3000, 600]
    assert (run["cost"]["amount"], run["cost"]["partial"]) == (0.50384, False)
    assert "host" not in run
    journal = prism.timeline.open_journal()
    statuses = journal.connect().execute("SELECT tool, status FROM tool_calls WHERE tool != 'Glob'")
    assert dict(statuses) == {"Read": "failed", "Write": "blocked", "Agent": "succeeded"}
    agents = journal.connect().execute("SELECT agent, sum(input_tokens) FROM model_calls GROUP BY 1")
    assert dict(agents) == {"claude-code": 2420, "Explore": 1210}
    assert prism.timeline.summarize_run(journal.spans()).to_dict().items() <= run.items()


def gemini(operation, attributes, *children, session="s-1", **rest):
    shared = {
        "gen_ai.operation.name": operation,
        "gen_ai.agent.name": "gemini-cli",
        "gen_ai.conversation.id": session,
        "gen_ai.input.messages": SECRET,
    }
    return span(operation, shared | attributes, *children, **rest)


def gemini_call(session="s-1"):
    tokens = {"gen_ai.usage.input_tokens": 1200, "gen_ai.usage.output_tokens": 30}
    return gemini("llm_call", {"gen_ai.request.model": "gemini-2.5-pro"} | tokens, session=session)


def gemini_tool(name, status, *inside):
    outcome = {
        "gen_ai.tool.name": name,
        "gen_ai.output.messages": f'{{"status":"{status}","request":"{SECRET}',
    }
    return gemini("schedule_tool_calls", {}, gemini("tool_call", outcome, *inside))


def test_gemini_clis_traces_join_by_session(send):
    other, run = send(
        GEMINI,
        gemini_call(),
        gemini_tool("read_file", "error"),
        gemini_tool("invoke_agent", "success", gemini("agent_call", {}, gemini_call())),
        gemini("user_prompt", {}, gemini_call(), gemini_tool("glob", "cancelled")),
        gemini("llm_call", {}, session="s-2", failed=True),
    )
    assert (other["name"], other["status"], other["session"]) == ("gemini-cli", "failed", "s-2")
    assert (run["name"], run["status"], run["session"]) == ("gemini-cli", "succeeded", "s-1")
    assert (run["turns"]["model"], run["tool_calls"], run["errors"]) == (3, 3, 1)
    assert (run["usage"], run["cost"]["amount"]) == ({"input_tokens": 3600, "output_tokens": 90}, 0.0081)
    journal = prism.timeline.open_journal()
    statuses = dict(journal.connect().execute("SELECT tool, status FROM tool_calls"))
    assert statuses == {"read_file": "failed", "invoke_agent": "succeeded", "glob": "cancelled"}
    assert prism.timeline.summarize_run(journal.spans(), run["run_id"]).to_dict().items() <= run.items()
    window = json.loads(otel_prism("window", "--json").stdout)
    tokens = {agent["name"]: agent["tokens"]["input_tokens"] for agent in window["agents"]}
    assert tokens == {"gemini-cli": 2400, "gemini-cli sub-agent": 1200}
    assert window["trace"]["lone_calls"] == 0


def vercel(operation, attributes, *children):
    content = (
        "prompt",
        "response.object",
        "response.text",
        "schema.name",
        "settings.context.x",
        "toolCall.args",
    )
    shared = {"ai.operationId": f"ai.{operation}"} | {f"ai.{key}": SECRET for key in content}
    return span(f"ai.{operation}", shared | attributes, *children)


ANTHROPIC = {"input_tokens": 10, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 200}
GOOGLE = {"candidatesTokenCount": 30, "thoughtsTokenCount": 50, "cachedContentTokenCount": 1000}


def test_the_ai_sdks_tokens_are_whole_and_count_once(send):
    def generated(name, provider, usage, metadata=None):
        call = {"ai.model.id": "m", "ai.model.provider": provider}
        call |= {f"ai.usage.{key}": count for key, count in usage.items()}
        call["ai.response.providerMetadata"] = json.dumps((metadata or {}) | {"note": SECRET})
        step = vercel("generateText.doGenerate", call)
        about = {"ai.telemetry.functionId": name, "ai.telemetry.metadata.sessionId": "s-1"}
        return vercel("generateText", call | about, step, vercel("toolCall", {"ai.toolCall.name": "t"}), step)

    older = {"promptTokens": 10, "completionTokens": 30}
    newer = {"inputTokens": 1210, "outputTokens": 80, "reasoningTokens": 50}
    newer |= {"inputTokenDetails.cacheReadTokens": 1000, "inputTokenDetails.noCacheTokens": 210}
    embedded = {"ai.model.id": "e", "ai.usage.tokens": 7}
    runs = send(
        "ai",
        generated("4", "openai.chat", older),
        generated("5 anthropic", "anthropic.messages", older, {"anthropic": {"usage": ANTHROPIC}}),
        generated(
            "5 google", "google.chat", older | {"promptTokens": 1200}, {"google": {"usageMetadata": GOOGLE}}
        ),
        generated("6", "openai.chat", newer),
        vercel("embedMany", embedded, vercel("embedMany.doEmbed", embedded)),
    )
    assert {run["name"]: (*run["usage"].values(), run["cost"]["amount"]) for run in runs} == {
        "4": (20, 60, 0.00064),
        "5 anthropic": (2420, 60, 2000, 400, 0.00384),
        "5 google": (2400, 160, 2000, 100, 0.0044),
        "6": (2420, 160, 2000, 100, 0.00444),
        "e": (7, 0.000014),
    }
    assert [(run["session"], run["provider_attempts"], run["tool_counts"]) for run in runs[1:]] == [
        ("s-1", 2, {"t": 1})
    ] * 4


words = st.sampled_from(["anthropic", "google", "usage", "usageMetadata", *ANTHROPIC, *GOOGLE])
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.just(SECRET)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(words, leaves), leaves | st.lists(leaves), st.integers(0, 400))
def test_only_counts_are_taken_from_a_providers_metadata(counts, other, length):
    whole = {"anthropic": {"usage": counts}, "google": {"usageMetadata": counts}}
    for metadata in (json.dumps(whole)[:length], json.dumps({"anthropic": other}), other, "[" * 10**5):
        found = extracts(
            {"ai.operationId": "ai.streamText.doStream", "ai.response.providerMetadata": metadata}
        )
        assert all(type(count) is int and 0 <= count < 2**63 for count in found.values())


def test_a_process_from_elsewhere_loses_its_command_line_unless_content_is_on(send, journal_dir, tmp_path):
    keys = ("process.command_args", "process.command_line", "process.title", "container.command_line")
    resource = {"process.runtime.name": "go"} | dict.fromkeys(keys, f"agent -p {SECRET}")
    (path := tmp_path / "spans.json").write_text(request(GEMINI, spans_of(gemini_call()), resource))
    otel_prism("import", path)
    assert len(send(CLAUDE, claude_call(), resource=resource)) == 2
    assert_no_content(journal_dir)
    content = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}
    otel_prism("import", path, "--dir", tmp_path / "whole", **content)
    assert any(b"agent -p" in each.read_bytes() for each in (tmp_path / "whole").rglob("*.seg"))


@pytest.mark.parametrize("release", ["newer", "older"])
def test_importing_a_session_that_was_received_adds_nothing(release, send, tmp_path):
    kind, tool_id = ("msg", {"gen_ai.tool.call.id": "toolu_a"}) if release == "newer" else ("req", {})
    counts = {"cache_read_tokens": 4000, "output_tokens": 200, "session.id": sessions.CLAUDE_ID}
    calls = [claude_call(**counts, **{"gen_ai.response.id": f"{kind}_{name}"}) for name in "ab"]
    (before,) = send(CLAUDE, claude("interaction", {}, *calls, claude_tool("Bash", **tool_id)))
    (path := tmp_path / "session.jsonl").write_text(lines(sessions.claude()))
    assert otel_prism_json("import", path)["new"] == 0
    assert [run.to_dict() for run in prism.timeline.open_journal().runs()] == [before]


@pytest.mark.parametrize("as_lines", [True, False])
def test_a_gemini_session_that_was_received_is_left_out_and_named(as_lines, send, tmp_path):
    before = send(GEMINI, gemini_call(sessions.GEMINI_ID))
    path = tmp_path / "session.jsonl"
    path.write_text(lines(sessions.gemini() if as_lines else [sessions.gemini_document()]))
    for _ in range(2):
        assert f"Session {sessions.GEMINI_ID} is already there" in otel_prism("import", path).stderr
    assert [run.to_dict() for run in prism.timeline.open_journal().runs()] == before


def test_a_gemini_session_that_is_received_after_its_import_adds_no_more(send, tmp_path):
    send(GEMINI, gemini_call("another"))
    (path := tmp_path / "session.jsonl").write_text(lines(sessions.gemini()[:-1]))
    assert "Session" not in otel_prism("import", path).stderr
    before = send(GEMINI, gemini_call(sessions.GEMINI_ID))
    assert sorted(run["usage"]["input_tokens"] for run in before) == [1200, 1200, 4010]
    path.write_text(lines(sessions.gemini()))
    assert "calls that are in both count twice" in otel_prism("import", path).stderr
    assert [run.to_dict() for run in prism.timeline.open_journal().runs()] == before


def test_agents_of_one_name_are_told_apart_by_service_and_host(send):
    planner = vercel("generateText", {"ai.telemetry.functionId": "planner"})
    send("ai", planner, resource={"service.name": "shop", "host.name": "web-1"})
    assert "Service: shop on web-1\n" in otel_prism("runs").stdout
    assert "host    web-1\n" in otel_prism("show").stdout
    send("ai", planner, resource={"service.name": "billing"})
    notes = [line for line in otel_prism("runs").stdout.splitlines() if "└" in line]
    assert notes == ["  └ billing", "  └ shop on web-1"]
    assert "planner: billing, shop on web-1\n" in otel_prism("window").stdout
    bars = json.loads(otel_prism("window", "--json").stdout)["runs"]
    assert [(bar["service"], bar.get("host")) for bar in bars] == [("shop", "web-1"), ("billing", None)]
