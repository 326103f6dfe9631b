"""A `with` block in an undecorated generator, wherever that is resumed, and generators left at exit."""

import asyncio
import contextvars
import gc
import signal
import socket
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from http.client import HTTPConnection

import anyio.to_thread
import pytest
import uvicorn
from opentelemetry import context, trace
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

import opentelemetry_prism as prism
from opentelemetry_prism.tracing import generators, providers
from tests.support.model_server import ModelServer
from tests.support.otlp import attributes
from tests.support.processes import otel_prism_json, run_app

AGENT = "invoke_agent a"


def own_span(name, **options):
    return providers.tracer().start_as_current_span(name, **options)


def current():
    return getattr(trace.get_current_span(), "name", None)


def elsewhere(steps):
    return contextvars.copy_context().run(next, steps, None)


def work(name):
    with prism.tool(name):
        pass


def direct(session):
    with prism.session(session), prism.agent("a"):
        for _ in range(3):
            work(session)
            with own_span(f"own {session}"):
                pass
            yield current()


@contextmanager
def traced(session):
    with prism.session(session), prism.agent("a"):
        yield


def items(session):
    for _ in range(3):
        work(session)
        with own_span(f"own {session}"):
            pass
        yield current()


def through_a_manager(session):
    with traced(session):
        yield from items(session)


def through_a_stack(session):
    with ExitStack() as stack:
        stack.enter_context(traced(session))
        yield from items(session)


def nested(session):
    def inner():
        with prism.agent("a"):
            yield from items(session)

    with prism.session(session):
        yield from inner()


def assert_apart(seen, sessions):
    runs = {span.attributes["gen_ai.conversation.id"]: span for span in seen.named(AGENT)}
    assert sorted(runs) == sorted(sessions)
    for session, run in runs.items():
        assert (run.parent, run.attributes["prism.run.status"]) == (None, "succeeded")
        tools = seen.named(f"execute_tool {session}")
        assert [span.attributes["gen_ai.conversation.id"] for span in tools] == [session] * 3
        assert [span.parent for span in tools + seen.named(f"own {session}")] == [run.context] * 6
    assert not generators._open


def test_concurrent_streaming_responses_keep_their_own_runs(seen):
    app = Starlette(
        routes=[Route("/{id}", lambda request: StreamingResponse(direct(request.path_params["id"])))]
    )
    sessions = [f"s{number}" for number in range(6)]

    def get(listener, session):
        with closing(HTTPConnection(*listener.getsockname(), timeout=60)) as connection:
            connection.request("GET", f"/{session}")
            return connection.getresponse().read().decode()

    async def main(listener):
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        serving = asyncio.create_task(server.serve([listener]))
        replies = await asyncio.gather(*(asyncio.to_thread(get, listener, session) for session in sessions))
        server.should_exit = True
        await serving
        return replies

    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert asyncio.run(main(listener)) == [AGENT * 3] * 6
    assert_apart(seen, sessions)


def in_executor(*call):
    return asyncio.get_running_loop().run_in_executor(None, *call)


@pytest.mark.parametrize("generator", [direct, through_a_manager, through_a_stack, nested])
@pytest.mark.parametrize("in_thread", [asyncio.to_thread, anyio.to_thread.run_sync, in_executor])
def test_a_block_holds_in_whatever_thread_resumes_it(seen, generator, in_thread):
    async def consume(session):
        steps = generator(session)
        while item := await in_thread(next, steps, None):
            assert (item, current()) == (AGENT, None)

    async def main():
        await asyncio.gather(consume("x"), consume("y"))

    asyncio.run(main())
    assert_apart(seen, "xy")


def test_an_async_generator_stepped_by_new_tasks_keeps_its_run_for_its_own_tasks_and_threads(seen):
    @asynccontextmanager
    async def managed(session):
        async with prism.session(session), prism.agent("a"):
            yield

    async def in_task(session):
        with own_span(f"own {session}"):
            await asyncio.sleep(0)

    async def stream(session):
        async with managed(session):
            for _ in range(3):
                yield True
                await asyncio.gather(in_task(session))
                await asyncio.to_thread(work, session)

    async def consume(session):
        steps = stream(session)
        while await asyncio.ensure_future(anext(steps, None)):
            assert current() is None

    async def main():
        await asyncio.gather(consume("x"), consume("y"))

    asyncio.run(main())
    assert_apart(seen, "xy")


def test_the_consumer_keeps_its_context_after_each_item(seen):
    steps = direct("s")
    elsewhere(steps)
    with own_span("consumer"):
        assert [(item, current()) for item in steps] == [(AGENT, "consumer")] * 2
        assert current() == "consumer"
    assert_apart(seen, "s")


@pytest.mark.parametrize("first_step", [next, elsewhere])
def test_blocks_come_and_go_between_yields_and_the_body_may_choose_a_context(seen, first_step):
    def stream():
        with prism.agent("a"):
            with prism.tool("one"):
                yield
                yield current()
            yield current()
            with prism.tool("two"):
                yield current()
                yield current()
            token = context.attach(context.Context())
            chosen = current()
            context.detach(token)
            with ThreadPoolExecutor(1) as pool:
                yield chosen, current(), pool.submit(current).result()

    steps = stream()
    first_step(steps)
    assert [elsewhere(steps) for _ in range(6)] == [
        "execute_tool one",
        AGENT,
        "execute_tool two",
        "execute_tool two",
        (None, AGENT, AGENT),
        None,
    ]


def test_an_abandoned_generator_is_collected_and_cancelled(seen):
    def stream(holder):
        with prism.agent("a"):
            yield

    holder = []
    holder.append(stream(holder))
    next(holder[0])
    reference = weakref.ref(holder[0])
    del holder
    gc.collect()
    assert reference() is None
    assert seen[AGENT].attributes["prism.run.status"] == "cancelled"
    assert not generators._open


def test_a_block_that_outlives_its_generator_is_not_the_next_one_s(seen):
    def stream(stack):
        stack.enter_context(prism.agent("a"))
        yield True

    with ExitStack() as stack:
        for _ in range(5):
            contextvars.copy_context().run(list, stream(stack))
    assert [span.parent for span in seen.named(AGENT)] == [None] * 5


def test_model_calls_on_both_sides_of_a_yield_are_the_agent_s(receiver):
    source = """
        import asyncio, openai, os
        import opentelemetry_prism as prism
        from starlette.concurrency import iterate_in_threadpool
        client = openai.OpenAI(base_url=os.environ["MODELS"], api_key="none")

        def answer():
            with prism.session("s"), prism.agent("a"):
                for _ in range(2):
                    yield from client.chat.completions.create(model="m", messages=[], stream=True)

        async def main():
            async for _ in iterate_in_threadpool(answer()):
                pass

        asyncio.run(main())
    """
    with ModelServer() as models:
        run_app(source, MODELS=f"{models.url}/v1", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    *calls, run = receiver.spans
    assert [(call.name, call.parent_span_id) for call in calls] == [("chat m", run.span_id)] * 2
    assert {attributes(span)["gen_ai.conversation.id"] for span in receiver.spans} == {"s"}


LEFT_EARLY = """
    import asyncio, os, time
    import opentelemetry_prism as prism

    @prism.agent
    async def asynchronous():
        yield

    @prism.workflow
    def flow():
        with prism.node("step"):
            yield

    @prism.tool
    def search():
        with prism.tool("inner"):
            yield

    def plain():
        with prism.session("s"), prism.agent("plain"):
            yield

    kept = [asynchronous(), flow(), search(), plain()]
    asyncio.new_event_loop().run_until_complete(anext(kept[0]))
    for steps in kept[1:]:
        next(steps)
    print(time.time_ns(), flush=True)
"""


def test_generators_still_held_at_exit_are_cancelled_as_of_their_last_yield(receiver):
    result = run_app(LEFT_EARLY, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert result.stderr == ""
    assert len(receiver.spans) == 6
    for span in receiver.spans:
        assert {value for key, value in attributes(span).items() if key.endswith(".status")} == {"cancelled"}
        assert (span.end_time_unix_nano <= int(result.stdout)) == (span.name != "invoke_agent plain")


def test_generators_of_a_killed_process_are_lost():
    run_app(LEFT_EARLY + "    os.kill(os.getpid(), 9)", status=-signal.SIGKILL)
    assert [run["status"] for run in otel_prism_json("runs")["runs"]] == ["lost"] * 3
