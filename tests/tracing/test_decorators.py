import asyncio
import contextvars
import gc
import inspect
import typing

import pytest
from opentelemetry import trace

import opentelemetry_prism as prism


def current():
    return getattr(trace.get_current_span(), "name", None)


def plain(query: str, *, limit: int = 3) -> list[str]:
    """Searches."""
    return [query, current()]


async def coroutine(query: str, *, limit: int = 3) -> list[str]:
    await asyncio.sleep(0)
    return [query, current()]


def generator(query: str, *, limit: int = 3):
    yield query
    yield current()


async def async_generator(query: str, *, limit: int = 3):
    yield query
    await asyncio.sleep(0)
    yield current()


async def outcome(result):
    if inspect.isasyncgen(result):
        return [item async for item in result]
    return await result if inspect.isawaitable(result) else list(result)


@pytest.mark.parametrize("function", [plain, coroutine, generator, async_generator])
@pytest.mark.parametrize(
    ("decorator", "name"),
    [
        (lambda: prism.tool, "execute_tool {}"),
        (lambda: prism.tool(), "execute_tool {}"),
        (lambda: prism.agent("named"), "invoke_agent named"),
        (lambda: prism.model_call("m", provider="p"), "chat m"),
    ],
)
def test_a_decorated_function_looks_and_behaves_the_same(seen, function, decorator, name):
    traced, name = decorator()(function), name.format(function.__name__)
    for read in (
        inspect.signature,
        inspect.getdoc,
        typing.get_type_hints,
        inspect.iscoroutinefunction,
        inspect.isgeneratorfunction,
        inspect.isasyncgenfunction,
    ):
        assert read(traced) == read(function)
    for _ in range(2):
        assert asyncio.run(outcome(traced("q"))) == ["q", name]
    assert [span.name for span in seen.spans] == [name, name]


def test_methods_of_every_kind_can_be_decorated_and_classes_are_left_alone(seen):
    class Tools:
        @prism.tool
        def one(self):
            return self

        @prism.tool
        @classmethod
        def two(cls):
            return cls

        @prism.tool
        @staticmethod
        def three():
            return 3

    tools = Tools()
    assert (tools.one(), tools.two(), tools.three()) == (tools, Tools, 3)
    assert list(seen.tree()) == ["execute_tool one", "execute_tool two", "execute_tool three"]
    assert prism.tool(Tools) is Tools


def test_a_generator_keeps_send_throw_and_return_and_its_spans_to_itself(seen):
    @prism.agent
    def talk():
        with prism.tool("t"):
            try:
                yield (yield "first")
            except KeyError:
                yield current()
        return "done"

    steps = talk()
    assert (next(steps), current()) == ("first", None)
    assert (steps.send("echo"), current()) == ("echo", None)
    assert (steps.throw(KeyError()), current()) == ("execute_tool t", None)
    with pytest.raises(StopIteration, match="done"):
        next(steps)
    assert seen.tree() == {"execute_tool t": "invoke_agent talk", "invoke_agent talk": None}


def test_an_async_generator_can_be_resumed_in_other_tasks_and_closed(seen):
    cleaned = []

    @prism.agent
    async def talk():
        try:
            yield (yield "first")
        except KeyError:
            yield current()
        finally:
            await asyncio.sleep(0)
            cleaned.append(current())

    async def step(awaitable):
        return await awaitable, current()

    async def main():
        steps = talk()
        moves = (steps.asend(None), steps.asend("echo"), steps.athrow(KeyError()), steps.aclose())
        return [await asyncio.create_task(step(move)) for move in moves]

    assert asyncio.run(main()) == [("first", None), ("echo", None), ("invoke_agent talk", None), (None, None)]
    assert cleaned == ["invoke_agent talk"]
    assert seen["invoke_agent talk"].attributes["prism.run.status"] == "cancelled"


def test_async_generators_left_to_the_event_loop_are_closed_once(seen, caplog):
    cleaned, kept = [], []

    @prism.tool
    async def stream():
        try:
            yield 1
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    async def main():
        kept.extend(stream() for _ in range(10))
        for steps in kept:
            await anext(steps)

    asyncio.run(main())
    assert len(cleaned) == len(seen.spans) == 10
    assert caplog.records == []


def bare_generator():
    with prism.session("inside"), prism.tool("half"):
        yield


@pytest.mark.parametrize("function", [bare_generator, prism.agent("a")(bare_generator)])
def test_a_generator_collected_half_way_leaves_the_collector_its_own_context(seen, function):
    cycle = [function()]
    cycle.append(cycle)
    next(cycle[0])
    with prism.tool("collector"):
        del cycle
        gc.collect()
        assert current() == "execute_tool collector"
    with prism.tool("later"):
        pass
    assert seen["execute_tool half"].attributes["prism.tool.status"] == "cancelled"
    assert seen["execute_tool later"].parent is None
    assert "gen_ai.conversation.id" not in seen["execute_tool later"].attributes


@pytest.mark.parametrize("task_context", [contextvars.Context, contextvars.copy_context])
def test_a_with_block_that_ends_in_another_task_adopts_no_later_work(seen, task_context):
    async def stream():
        with prism.tool("stream"):
            yield

    async def main():
        steps = stream()
        with prism.agent("a"):
            await anext(steps)
            await task_context().run(asyncio.create_task, outcome(steps))
            prism.tool("next").start().end()
            with trace.get_tracer("app").start_as_current_span("own"):
                prism.tool("under own").start().end()
        assert current() is None

    asyncio.run(main())
    assert seen.tree()["execute_tool next"] == "invoke_agent a"
    assert seen.tree()["execute_tool under own"] == "own"
