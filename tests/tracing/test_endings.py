"""A span can end at any instruction: in a finaliser, in a signal handler, or under Ctrl-C."""

import sys
import textwrap
from collections import Counter

import pytest

from benchmarks.soak import soak
from tests.support.model_server import ModelServer
from tests.support.processes import otel_prism, run_app
from tests.support.wiring import tokens_counted

# Runs `strike()` at the first step of `work()`, then at the second, and so on to the last.
AT_EACH_STEP = """
import faulthandler, gc, itertools, sys
import opentelemetry_prism as prism
from opentelemetry import metrics, trace
faulthandler.dump_traceback_later(100, exit=True)

def at_each_step(work, strike, prepare=lambda: None, where=lambda frame, event: True):
    for step in itertools.count():
        prepare()
        steps = itertools.count()
        def watch(frame, event, argument):
            if where(frame, event) and next(steps) == step:
                sys.setprofile(None)
                strike()
        try:
            sys.setprofile(watch)
            work()
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        if next(steps) <= step:
            return step
"""


def strikes(source, receiver, **variables):
    result = run_app(
        AT_EACH_STEP + textwrap.dedent(source), OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, **variables
    )
    assert result.stderr == ""
    steps = int(result.stdout)
    assert steps > 1
    return steps


def test_a_stream_that_is_collected_while_its_series_is_locked_hangs_nothing(receiver):
    source = """
        import openai
        client = openai.OpenAI()
        def leave_a_stream():
            cycle = [client.chat.completions.create(model="m", messages=[], stream=True)]
            next(cycle[0])
            cycle.append(cycle)
        leave_a_stream()
        gc.collect()
        gc.disable()
        def locked(frame, event):
            return event == "c_call" and frame.f_code.co_filename.endswith("aggregation.py")
        flush = metrics.get_meter_provider().force_flush
        print(at_each_step(flush, lambda: gc.collect(0), leave_a_stream, locked))
        gc.collect()
    """
    with ModelServer() as server:
        steps = strikes(source, receiver, **server.environment())
    assert receiver.names == ["chat m"] * (steps + 2)


@pytest.mark.parametrize("sampler", ["parentbased_always_on", "always_on"], ids=["lean", "the SDK's spans"])
def test_a_span_can_start_and_end_at_each_step_of_another(receiver, sampler):
    source = """
        def call():
            with prism.model_call("m", "p") as made:
                made.set_usage(1, 0)
        call()
        print(at_each_step(call, call))
    """
    steps = strikes(source, receiver, OTEL_TRACES_SAMPLER=sampler)
    assert len({span.span_id for span in receiver.spans}) == len(receiver.spans) == 2 * steps + 2
    with_tokens = [span for span in receiver.spans if "gen_ai.usage.input_tokens" in str(span)]
    assert tokens_counted(receiver) == len(with_tokens)


def test_a_span_can_be_ended_at_each_step_of_a_change_to_it(receiver):
    source = """
        import logging
        logging.disable()  # The SDK says that the span has ended.
        scopes = []
        def change():
            scopes[-1].span.set_attribute("a", [1])
            scopes[-1].span.add_event("e")
        print(at_each_step(change, lambda: scopes[-1].end(), lambda: scopes.append(prism.tool("t").start())))
        scopes[-1].end()
    """
    assert strikes(source, receiver, OTEL_TRACES_SAMPLER="always_on") + 1 == len(receiver.spans)


def test_an_ending_inside_another_processors_lock_waits_its_turn(receiver):
    source = """
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        exporter = InMemorySpanExporter()
        processor = prism.GenAIFilterProcessor(SimpleSpanProcessor(exporter))
        trace.get_tracer_provider().add_span_processor(processor)
        call = lambda: prism.tool("t").start().end()
        steps = at_each_step(call, call, where=lambda frame, event: frame.f_code.co_name == "export")
        assert len(exporter.get_finished_spans()) == 2 * steps + 1
        print(steps)
    """
    strikes(source, receiver)


def test_an_interrupt_at_any_step_of_an_ending_leaves_one_span(receiver):
    source = """
        scopes = []
        def interrupt():
            raise KeyboardInterrupt
        # Python runs signal handlers as a function begins, and after a built-in one returns.
        def possible(frame, event):
            return event in ("call", "c_return") and frame.f_code.co_name != "<lambda>"
        def prepare():
            if scopes:
                scopes[-1].end()  # In case the interrupt came before the ending began.
            scopes.append(prism.tool("t").start())
        print(at_each_step(lambda: scopes[-1].end(), interrupt, prepare, possible))
    """
    steps = strikes(source, receiver)
    otel_prism("flush", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert Counter(Counter(span.span_id for span in receiver.spans).values()) == {1: steps + 1}
    assert "prism.lost" not in str(receiver.spans)


@pytest.mark.parametrize("sampler", ["parentbased_always_on", "always_on"], ids=["lean", "the SDK's spans"])
def test_an_interrupt_at_any_step_of_a_start_leaves_no_span_open(receiver, sampler):
    source = """
        def interrupt():
            raise KeyboardInterrupt
        def possible(frame, event):
            return event in ("call", "c_return") and frame.f_code.co_name != "start_one"
        scopes = [prism.tool("t").start()]
        def start_one():
            scopes.append(prism.tool("t").start())
        print(at_each_step(start_one, interrupt, where=possible))
        for scope in scopes:
            scope.end()
    """
    strikes(source, receiver, OTEL_TRACES_SAMPLER=sampler)
    otel_prism("flush", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert "cancelled" in str(receiver.spans) and "prism.lost" not in str(receiver.spans)


@pytest.mark.parametrize(
    ("garbage", "work"),
    [
        ("Traced()", "agent_run"),
        ("SetsOnce()", "agent_run"),
        ("SetsOnce()", "task_in_a_generator"),
        ("decorated()", "own_variable"),
        ("undecorated()", "own_variable"),
    ],
)
def test_a_finaliser_that_runs_inside_the_setting_of_a_context_variable_corrupts_nothing(garbage, work):
    source = f"""
        import asyncio, contextvars, gc, itertools, sys
        import opentelemetry_prism as prism
        from opentelemetry import trace
        variables = [contextvars.ContextVar(str(number)) for number in range(20)]
        class Traced:
            def __next__(self):
                pass
            def __del__(self):
                with prism.tool("t"):
                    pass
        class SetsOnce(Traced):
            # A second set would use the freed table's memory again, and hide the fault.
            def __del__(self):
                variables[0].set([variables[0]])
        @prism.tool
        def decorated():
            yield
        def undecorated():
            with prism.tool("t"):
                yield
        def agent_run():
            with prism.agent("a"), prism.model_call("m") as call:
                assert trace.get_current_span() is call.span
        def own_variable():
            for variable in variables:
                variable.set([variable])
            assert all(contextvars.copy_context()[variable] == [variable] for variable in variables)
        async def current_span():
            return trace.get_current_span()
        async def starts_a_task():
            with prism.tool("t") as tool:
                yield
                own_variable()
                sys.setprofile(collect_inside)
                task = asyncio.create_task(current_span())
                sys.setprofile(None)
                assert await task is tool.span
            yield
        def task_in_a_generator(loop=asyncio.new_event_loop()):
            sys.setprofile(None)
            steps = starts_a_task()
            for _ in range(3):
                loop.run_until_complete(anext(steps, None))
        def collect_inside(frame, event, function):
            if event == "c_call" and function.__name__ in ("set", "reset") and next(turns) % 7 == 0:
                sys.setprofile(None)
                cycle = [{garbage}]
                next(cycle[0])
                cycle.append(cycle)
                del cycle
                kept[:] = [set() for _ in range(30)]
                gc.set_threshold(gc.get_count()[0] + number % 5 - 1)
        turns, kept = itertools.count(), []
        own_variable()
        agent_run()
        for number in range(1000):
            gc.set_threshold(10**6)
            gc.collect(1)
            sys.setprofile(collect_inside)
            {work}()
    """
    assert run_app(source, OTEL_TRACES_EXPORTER="none", PYTHONMALLOC="debug").stderr == ""


def test_a_short_soak():
    figures, failures = soak(seed=sys.version_info.minor, calls=1000)
    assert failures == []
    assert min(figures[kind] for kind in ("collection", "span in a handler", "interrupt")) > 20
