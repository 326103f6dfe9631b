"""Records of live runs."""

import asyncio
import gc
import json
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.anthropic import messages as anthropic_messages
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.tracing import content
from opentelemetry_prism.trajectories import documents, format
from tests.support.model_server import ModelServer, Reply, ToolCall, Usage
from tests.support.processes import otel_prism, otel_prism_json, run_app

PROGRAM = """
    import opentelemetry_prism as prism

    @prism.tool
    def search(query):
        return ["CANARY result"]

    with prism.agent("planner") as run:
        run.set_input("CANARY prompt")
        search("CANARY argument")
        run.set_output("CANARY output")
"""


@pytest.fixture(autouse=True)
def telemetry():
    with prism.testing.in_memory_telemetry() as collected:
        yield collected


@pytest.fixture
def server():
    OpenAIInstrumentor().instrument()
    with ModelServer() as running:
        yield running
    OpenAIInstrumentor().uninstrument()


def steps(record):
    return [(step["kind"], step.get("content"), step.get("turn")) for step in record["steps"]]


def test_content_is_in_the_file_and_in_no_export_or_journal(trajectories, receiver, journal_dir, tmp_path):
    result = run_app(
        PROGRAM, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, OTEL_PRISM_EXPORT_FILE=tmp_path / "spans.jsonl"
    )
    (record,) = trajectories()
    assert (record["user_input"], record["output"]) == ("CANARY prompt", "CANARY output")
    assert steps(record) == [
        ("tool_call", '{"query": "CANARY argument"}', None),
        ("tool_result", '["CANARY result"]', None),
    ]
    (run,) = otel_prism_json("runs")["runs"]
    assert (record["run_id"], record["trace_id"]) == (run["run_id"], run["trace_id"])
    files = [path for path in (*journal_dir.rglob("*"), tmp_path / "spans.jsonl") if path.is_file()]
    elsewhere = [*(path.read_bytes() for path in files), *(request.body for request in receiver.requests)]
    assert len(receiver.spans) == 2
    assert b"CANARY" not in b"".join(elsewhere) + (result.stderr + otel_prism("export").stdout).encode()
    assert trajectories.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("value", ["", "off", " Disabled ", "NONE"])
def test_no_file_appears_while_it_is_off(tmp_path, monkeypatch, value):
    monkeypatch.chdir(tmp_path)
    run_app(PROGRAM, OTEL_PRISM_TRAJECTORY_LOG_PATH=value, OTEL_PRISM_DIR="off")
    assert list(tmp_path.iterdir()) == []


def test_with_no_consumer_nothing_is_read():
    class Untouchable(dict):
        def items(self):
            raise AssertionError

    with prism.agent("a") as run:
        run.set_input(Untouchable())
    assert not content.enabled()


@pytest.mark.parametrize("marks_tool", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_loop_gives_each_step_once(trajectories, server, marks_tool, stream):
    server.script(
        Reply(status=503, headers={"retry-after-ms": "1"}),
        Reply("Looking.", [ToolCall("search", {"q": "x"}, "call_1")], Usage(100, 10, cache_read=40)),
        Reply("Found.", usage=Usage(200, 20)),
    )
    options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    tools = [{"type": "function", "function": {"name": "search"}}]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where?"}]

    def ask():
        create = server.openai(max_retries=1).chat.completions.create
        list(create(model="gpt-4o", messages=messages, tools=tools, **options))

    labels = {"repo": "shop/api", "issue": 12, "stage": "review", "retry_count": 0}
    with prism.session("s1"), prism.agent("planner", attributes=labels):
        ask()
        if marks_tool:
            prism.tool("search")(lambda q: "Here")("x")
        call = {"id": "call_1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": "Here"},
        ]
        ask()
    (record,) = trajectories()
    assert steps(record) == [
        ("assistant_message", "Looking.", 1),
        ("tool_call", '{"q": "x"}', 1),
        ("tool_result", "Here", None),
        ("assistant_message", "Found.", 2),
    ]
    told = {"agent_role": "planner", "session_id": "s1", "backend": "openai", "tools": ["search"]}
    told |= {"user_input": "Where?", "system_prompt": "Be brief.", "output": "Found.", "status": "succeeded"}
    assert record.items() >= (labels | told).items()
    assert record["run_usage"].items() >= {"input_tokens": 300, "cached_tokens": 40, "turns": 2}.items()
    assert [turn["output_tokens"] for turn in record["turns"]] == [10, 20]


def test_a_call_outside_any_run_is_a_record_and_a_wrapped_one_counts_once(trajectories, server):
    with prism.model_call("gpt-4o") as call:
        server.openai().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": "Hi"}])
        call.set_usage(30, 12)
        call.set_reply("Hello from the model.")
    (record,) = trajectories()
    assert steps(record) == [("assistant_message", "Hello from the model.", 1)]
    assert (record["user_input"], record["run_usage"]["input_tokens"]) == ("Hi", 30)


def test_a_returned_stream_is_waited_for(trajectories, server):
    @prism.agent
    def answer(question):
        messages = [{"role": "user", "content": question}]
        return server.openai().chat.completions.create(model="gpt-4o", messages=messages, stream=True)

    stream = answer("Hi")
    assert trajectories() == []
    list(stream)
    assert [(each["user_input"], each["output"]) for each in trajectories()] == [
        ("Hi", "Hello from the model.")
    ]


@pytest.mark.parametrize(
    ("calls", "cost", "source"),
    [
        ([], None, "no-usage"),
        ([("gpt-4o", 1_000_000, None)], 2.5, "estimated"),
        ([("gpt-4o", 1_000_000, None), ("unheard-of", 5, None)], None, "unknown-price"),
        ([("gpt-4o", 1_000_000, 0.25), ("unheard-of", 5, 0.5)], 0.75, "reported"),
    ],
)
def test_a_cost_is_whole_or_absent(trajectories, calls, cost, source):
    with prism.agent("a"):
        for model, tokens, reported in calls:
            with prism.model_call(model, "openai") as call:
                call.set_usage(tokens, 0)
                call.set_cost(reported)
    (record,) = trajectories()
    assert (record["run_usage"].get("cost_usd"), record["run_usage"]["cost_source"]) == (cost, source)
    assert all(turn["cost_source"] == "reported" for turn in record.get("turns", ()) if source == "reported")


@pytest.mark.parametrize(("inclusive", "cost"), [(True, 3.0), (None, 5.5)])
def test_a_runtimes_own_totals_count_once_here_and_in_summaries(trajectories, telemetry, inclusive, cost):
    def call(tokens):
        with prism.model_call("gpt-4o", "openai") as made:
            made.set_usage(tokens, 0)

    with prism.agent("app"):
        call(1_000_000)
        with prism.agent("runtime") as runtime:
            call(10)
            with prism.agent("aide"):
                call(1_000_000)
            runtime.set_usage(100, 7)
            runtime.set_cost(0.5)
            runtime.set_attributes({"prism.cost.inclusive": inclusive})
    totals = {"input_tokens": 2_000_100, "output_tokens": 7, "cost_usd": cost, "cost_source": "estimated"}
    assert trajectories()[0]["run_usage"].items() >= totals.items()
    summary = prism.timeline.summarize_run(telemetry.spans)
    assert (summary.usage.input_tokens, summary.cost.amount) == (2_000_100, cost)


def test_subagents_in_threads_join_their_own_root(trajectories):
    @prism.agent
    def aide(task):
        with prism.model_call("m") as call:
            call.set_reply(f"{task} done")

    @prism.agent
    async def lead(task):
        with ThreadPoolExecutor(4) as pool:
            await asyncio.gather(*(asyncio.wrap_future(pool.submit(aide, f"{task}.{n}")) for n in range(4)))

    async def many():
        await asyncio.gather(*(lead(f"job{number}") for number in range(10)))

    asyncio.run(many())
    assert len(trajectories()) == 10
    for record in trajectories():
        assert [turn["turn"] for turn in record["turns"]] == [1, 2, 3, 4]
        assert [step["content"].split(".")[0] for step in record["steps"]] == [record["user_input"]] * 8


def test_a_run_that_outlives_its_root_goes_on_in_its_own_record(trajectories):
    with prism.agent("lead"):
        aide = prism.agent("aide").start()
    with aide, prism.tool("late"):
        pass
    assert [(each["agent_role"], len(each.get("steps", ()))) for each in trajectories()] == [
        ("lead", 0),
        ("aide", 1),
    ]


def test_a_failure_keeps_its_message_and_reasoning_is_never_kept(trajectories):
    thought = {"type": "reasoning", "content": "HIDDEN"}
    with pytest.raises(KeyError), prism.agent("a") as run:
        run.set_input([{"type": "thinking", "thinking": "HIDDEN"}, {"reasoning_content": "HIDDEN"}])
        with prism.model_call("m") as call:
            call.set_reply([{"role": "assistant", "parts": [thought, {"type": "text", "content": "Said"}]}])
        with prism.tool("WebSearch") as tool:
            tool.set_result("HIDDEN")
        with prism.tool("lookup"):
            raise KeyError("order 7")
    (record,) = trajectories()
    assert "HIDDEN" not in json.dumps(record)
    assert (record["status"], record["error"], "output" in record) == ("failed", "KeyError: order 7", False)
    assert record["steps"][-1] == {
        "kind": "tool_result",
        "name": "lookup",
        "content": "KeyError: order 7",
        "status": "error",
    }


def test_a_long_run_is_bounded_and_its_totals_are_whole(trajectories):
    def turns(count):
        for _ in range(count):
            with prism.model_call("m" * 128) as call:
                call.set_usage(3, 1)
                call.set_reply("word " * 200)
            with prism.tool("t") as tool:
                tool.set_result("x" * 5000)

    with prism.agent("a"):
        turns(1)  # What the first turn imports is not to be measured.
        tracemalloc.start()
        try:
            turns(999)
            gc.collect()
            held = tracemalloc.take_snapshot().filter_traces(
                [tracemalloc.Filter(True, "*prism/trajectories/*")]
            )
        finally:
            tracemalloc.stop()
    assert (
        sum(trace.size for trace in held.traces) < 15 * format.MAX_LINE_BYTES
    )  # Its texts are 25 lines' worth.
    (record,) = trajectories()
    assert record["truncated"]
    assert record["step_counts"] == {"steps": 3000, "tool_calls": 1000, "failed": 0}
    assert (record["turns"][0]["turn"], record["turns"][-1]["turn"]) == (1, 1000)
    assert trajectories.path.stat().st_size <= 200_000
    assert (record["run_usage"]["turns"], record["run_usage"]["input_tokens"]) == (1000, 3000)


def test_a_disk_failure_costs_neither_the_run_nor_its_spans(tmp_path):
    (tmp_path / "file").touch()
    result = run_app(PROGRAM, OTEL_PRISM_TRAJECTORY_LOG_PATH=tmp_path / "file" / "below.jsonl")
    assert "trajectory could not be written" in result.stderr
    assert "CANARY" not in result.stderr
    assert otel_prism_json("runs")["runs"][0]["status"] == "succeeded"


def test_a_forked_child_writes_only_its_own_runs(trajectories):
    run_app("""
        import os, opentelemetry_prism as prism
        with prism.agent("parent"):
            if os.fork():
                os.wait()
            else:
                with prism.agent("child"):
                    pass
    """)
    assert [record["agent_role"] for record in trajectories()] == ["child", "parent"]


def test_a_run_that_embeds_has_the_cost_that_its_spans_have(trajectories, telemetry):
    with prism.agent("searcher"):
        with prism.model_call("text-embedding-3-small", provider="openai", operation="embeddings") as call:
            call.set_usage(input_tokens=500_000)
        with prism.model_call("gpt-4o", provider="openai") as call:
            call.set_usage(input_tokens=1000, output_tokens=100)
    (record,) = trajectories()
    assert record["run_usage"]["cost_usd"] == prism.timeline.summarize_run(telemetry.spans).cost.amount


@pytest.mark.parametrize(
    "image",
    [
        {"type": "image", "source": {"type": "base64", "data": "PIXELS"}},
        {"type": "image", "data": "PIXELS"},
        {"type": "image", "base64": "PIXELS"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,PIXELS"}},
        {"type": "input_image", "image_url": "data:image/png;base64,PIXELS"},
    ],
)
def test_an_image_that_a_tool_returns_is_only_named(trajectories, image):
    other = {"type": "table", "source": "sales", "data": [1]}
    with prism.tool("screenshot") as tool:
        tool.set_result([image, other])
    (record,) = trajectories()
    assert json.loads(record["steps"][1]["content"]) == [{"type": image["type"]}, other]


def test_a_tool_that_fails_is_marked_and_one_that_is_refused_is_blocked(trajectories):
    with prism.agent("a"):
        with pytest.raises(subprocess.CalledProcessError), prism.tool("shell") as tool:
            tool.set_result("3 tests failed")
            subprocess.run(["sh", "-c", "exit 42"], check=True)
        with prism.tool("delete") as tool:
            tool.block()
        with prism.tool("read") as tool:
            tool.set_result("Exit code 1 means failure.")
    results = [step for step in trajectories()[0]["steps"] if step["kind"] == "tool_result"]
    assert [tuple(map(step.get, ("content", "status", "exit_code"))) for step in results] == [
        ("3 tests failed", "error", 42),
        (None, "blocked", None),
        ("Exit code 1 means failure.", None, None),
    ]


def test_a_failure_that_only_the_next_request_tells_of_is_marked(trajectories):
    result = anthropic_messages._part(
        {"type": "tool_result", "tool_use_id": "t1", "content": "No.", "is_error": True}
    )
    with prism.agent("a"):
        with prism.model_call("m") as call:
            call.set_reply(
                [{"role": "assistant", "parts": [{"type": "tool_call", "id": "t1", "name": "get"}]}]
            )
        with prism.model_call("m") as call:
            call.set_request([{"role": "user", "parts": [result]}])
    assert trajectories()[0]["steps"][-1]["status"] == "error"


def test_parallel_subagents_each_have_their_own_steps_under_their_call(trajectories):
    async def helper(name):
        with prism.tool("ask", call_id=name), prism.agent(name) as run:
            run.set_input("Look it up.")
            for word in ("one", "two"):
                await asyncio.sleep(0)
                with prism.model_call("m") as call:
                    call.set_request("Look it up.") if word == "one" else None
                    call.set_reply(f"{name} {word}")

    async def lead():
        with prism.agent("lead") as run:
            run.set_input("Plan.")
            await asyncio.gather(helper("left"), helper("right"))

    asyncio.run(lead())
    story = documents.facts(trajectories()[0])["story"]
    assert [part["step"]["tool_id"] for part in story[::2]] == ["left", "right"]
    for part, name, turns in zip(story[1::2], ("left", "right"), ((1, 3), (2, 4)), strict=True):
        told = [each["step"]["content"] if "step" in each else each["turn"]["turn"] for each in part["story"]]
        assert part["subagent"]["name"] == name
        assert told == ["Look it up.", turns[0], f"{name} one", turns[1], f"{name} two"]
