"""The programs that write the golden journal. `record.py` runs each as `story.py PART MINUTE [ARGUMENT...]`.

Each has a made-up clock that begins at MINUTE, and seeded ids, so that a new recording gives the same runs.
"""

import sys
import threading
import time
from contextlib import contextmanager, suppress

START_MS = 1_748_858_400_000  # 2025-06-02T10:00Z
SECOND = 10**9
now = START_MS * 10**6


def clock():
    """Each reading is a millisecond later than the last, so no two spans start together."""
    global now
    if threading.current_thread() is threading.main_thread():
        now += 10**6
    return now


def wait(seconds):
    global now
    now += int(seconds * SECOND)


def go_to(minute):
    global now
    now = START_MS * 10**6 + int(minute * 60) * SECOND


def ask(tokens_in, tokens_out, model="acme-large", cost=(), attempt=None, **more):
    with prism.model_call(model, provider="acme", attempt=attempt) as call:
        wait(2)
        call.set_usage(tokens_in, tokens_out, **more)
        call.set_reply("Here is **my answer**.")
        if cost:
            call.set_cost(*cost)


def be_refused():
    with suppress(ConnectionError), prism.model_call("acme-large", provider="acme", attempt=1):
        wait(1)
        raise ConnectionError


def use(name, error=None):
    with prism.tool(name) as tool:
        tool.set_arguments({"order": 1042})
        wait(3)
        if error:
            raise error
        tool.set_result("Sent to Zürich.")


@contextmanager
def foreign(library, name, attributes):
    with trace.get_tracer(library).start_as_current_span(name, attributes=attributes):
        wait(1)
        yield


def chat(tokens_in, tokens_out):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "acme",
        "gen_ai.request.model": "acme-large",
        "gen_ai.usage.input_tokens": tokens_in,
        "gen_ai.usage.output_tokens": tokens_out,
    }


def team():
    """Minutes 0 to 5: agents whose calls each count once in every reader. Prints the first run's id."""
    ann = prism.Identity(tenant="north", principal="ann", scopes=["read", "write"])
    about = {"repo": "shop/api", "issue": 12}
    with (
        prism.session("chat-1", identity=ann),
        prism.agent("planner", label="Café planner", group="Launch room", attributes=about) as first,
    ):
        first.set_input("Where is order 1042?")
        ask(1200, 300, cache_read_tokens=400, cache_write_tokens=100, reasoning_tokens=50)
        with prism.delegate("researcher"), prism.agent("researcher", group="Launch room"):
            be_refused()
            ask(700, 90, attempt=2)
            use("search")
            with prism.delegate("clerk"), prism.agent("clerk"):
                ask(80, 8, "acme-small")
        exchange = prism.message.request("planner", "reviewer", length=120)
        wait(4)
        prism.message.reply(exchange, length=480)
        first.deterministic_turn()
        first.set_output("It is on its way to Zürich.")
        prism.feedback(first.id, rating=1, has_comment=True, tag_count=2)
        prism.evaluation(first.id, name="citation", status="scored", score=0.9)
    print(first.id)
    go_to(1)
    with prism.session("chat-1", identity=ann), prism.agent("planner", label="Café planner") as second:
        ask(500, 50, cost=(0.25,))
        ask(300, 30)
        with suppress(TimeoutError):
            use("search", TimeoutError())
        prism.message.request("planner", "Legal desk", length=640, remote=True)
    prism.feedback(second.id, rating=-1)
    prism.evaluation(second.id, name="tone", status="failed")
    go_to(2)
    with prism.session("chat-2", identity=prism.Identity(tenant="south", principal="bo")):
        for _ in range(3):
            with suppress(TimeoutError), prism.agent("checker"):
                ask(60, 6, "acme-small")
                use("lookup", TimeoutError())
        with prism.agent("reviewer") as run:
            ask(90, 9, cost=(0.5, "EUR"))
            ask(40, 4)
            with prism.guardrail("pii", stage="output") as guardrail:
                guardrail.decide("block")
            with prism.tool("publish") as tool:
                tool.block()
            run.deny()
    go_to(3)
    with prism.agent("looper") as run:
        ask(10, 1, "acme-unpriced")
        ask(None, None)
        ask(20, 2)
        run.exhaust("maxTurns", used=3, limit=2)
    with suppress(KeyboardInterrupt), prism.agent("reviewer"):
        use("lookup", KeyboardInterrupt())
    prism.message.reply(prism.message.request("Front desk", "planner", length=30, remote="sender"), length=9)


def crash():
    """Minute 6: waits in a tool to be killed."""
    with prism.agent("indexer"):
        ask(320, 32)
        use("list_files")
        with prism.delegate("embedder"), prism.agent("embedder"), prism.tool("rebuild_index"):
            print("ready", flush=True)
            sys.stdin.read()


def own_totals():
    """Minutes 10 to 15: totals that a runtime reports, and a run that pauses."""
    with prism.agent("runtime") as run:
        ask(100, 10)
        with prism.agent("helper"):
            ask(50, 5)
        run.set_usage(input_tokens=400, output_tokens=40)
        run.set_cost(0.75)
    go_to(11)
    with prism.agent("summarizer") as run:
        wait(5)
        run.set_usage(input_tokens=900, output_tokens=90)
    go_to(12)
    pausable("agent_started", 1, "agent_suspended")
    go_to(13)
    with prism.agent("approver") as run:
        use("ask_a_person")
        run.suspend()


def resume():
    """Minute 16: the run that paused goes on in another process and trace."""
    pausable("agent_resumed", 2, "agent_finished")


def pausable(first, turn, last):
    run = {"sessionId": "chat-3", "runId": "refund-7", "agentName": "refunder"}
    call = {"turn": turn, "metadata": {"providerId": "acme", "model": {"model": "acme-small"}, "attempt": 1}}
    usage = {"inputTokens": 110 * turn, "outputTokens": 11 * turn}
    with prism.EventAdapter() as adapter:
        for event in (
            {"type": first},
            {"type": "provider_turn_started", **call},
            {"type": "provider_turn_finished", **call, "usage": usage},
            {"type": last},
        ):
            adapter.handle(run | event)
            wait(2)


def outside_agents():
    """Minutes 20 to 25: workflows, and calls with no agent above them."""
    with prism.session("chat-2"), prism.workflow("triage") as flow:
        with prism.node("draft", kind="loop") as node:
            for index in range(2):
                with node.iteration(index):
                    ask(150, 15)
        with prism.node("review", kind="agent"), prism.agent("reviewer"):
            with prism.guardrail("pii", stage="input") as guardrail:
                guardrail.decide("allow")
            ask(210, 21)
        with prism.node("escalate") as node:
            node.skip()
    prism.feedback(flow.id, rating=True)
    with suppress(TimeoutError), prism.workflow("nightly"), prism.node("fetch", kind="tool"):
        use("download", TimeoutError())
    go_to(22)
    ask(33, 3)
    with foreign("shop.web", "GET /answer", {"http.request.method": "GET"}):
        be_refused()
        ask(44, 4, attempt=2)
    use("search")
    with prism.agent("librarian"), prism.rag.request(top_k=2, scope_id="docs") as request:
        with prism.rag.embed_query(), prism.model_call("acme-small", "acme", operation="embeddings") as call:
            call.set_usage(input_tokens=12)
        request.chunk_retrieved(chunk_id="c1", score=0.8)


def dialects():
    """Minutes 30 to 35: other libraries' spans."""
    kind, library = "openinference.span.kind", "openinference.instrumentation.smolagents"
    with foreign(library, "Scout.run", {kind: "AGENT", "agent.name": "scout", "session.id": "chat-4"}):
        call = {kind: "LLM", "llm.model_name": "acme-large", "llm.provider": "acme", "llm.cost.total": 0.02}
        with foreign(
            library, "LLM", call | {"llm.token_count.prompt": 250, "llm.token_count.completion": 25}
        ):
            pass
        with foreign(library, "browse", {kind: "TOOL", "tool.name": "browse"}):
            pass
    kind, name = "traceloop.span.kind", "traceloop.entity.name"
    call = {"llm.request.type": "chat", "gen_ai.system": "acme", "gen_ai.request.model": "acme-small"}
    usage = {"gen_ai.usage.prompt_tokens": 70, "gen_ai.usage.completion_tokens": 7}
    with (
        foreign("traceloop.tracer", "jokes.workflow", {kind: "workflow", name: "jokes"}),
        foreign("traceloop.tracer", "joker.agent", {kind: "agent", name: "joker"}),
        foreign("opentelemetry.instrumentation.openai.v1", "openai.chat", call | usage),
    ):
        pass
    go_to(32)
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "typist"}
    total = {"gen_ai.aggregated_usage.input_tokens": 130, "gen_ai.aggregated_usage.output_tokens": 13}
    with foreign("pydantic-ai", "invoke_agent typist", agent | total):
        for tokens in ((60, 6), (70, 7)):
            with foreign("pydantic-ai", "chat acme-large", chat(*tokens)):
                pass
    with prism.agent("wrapped"), foreign("other.library", "chat acme-large", chat(80, 8)):
        ask(80, 8)


def layered():
    """Minute 40: one call of 100 in and 10 out, two levels under another library's span for it."""
    with (
        prism.agent("layered"),
        foreign("other.library", "chat acme-large", chat(100, 10)),
        foreign("other.library", "send", {}),
    ):
        ask(100, 10)


def judge(run_id):
    """Minute 55: feedback from a process that did not make the run."""
    prism.feedback(run_id, rating=-1, has_comment=False)
    prism.evaluation(run_id, name="accuracy", status="scored", score=0.25, has_reason=True)
    prism.feedback("refund-7", rating=1)
    prism.feedback("no-such-run", rating=1)


if __name__ == "__main__":
    part, minute, *arguments = sys.argv[1:]
    go_to(float(minute))
    time.time_ns, time.time = clock, lambda: now / SECOND  # Before any module can keep the real ones.

    from opentelemetry import trace

    import opentelemetry_prism as prism
    from opentelemetry_prism.cli.main import main
    from opentelemetry_prism.tracing import randomness

    randomness._random.seed(part)
    if part == "import":
        main(["import", *arguments])
    prism.configure(instrument=False)
    globals()[part](*arguments)
