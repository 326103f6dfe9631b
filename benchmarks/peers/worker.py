"""Runs in a contender's environment, and does a batch of work for each line that it is sent."""

import gc
import json
import os
import pkgutil
import statistics
import sys
import time
from functools import partial
from importlib.metadata import entry_points

from opentelemetry import metrics, trace
from opentelemetry.instrumentation.auto_instrumentation import initialize

from tests.support.loopback import refuse_other_hosts

_TOKEN_TYPES = ("input", "output")


def switch_on(library: str, module: str) -> None:
    if library == "agents":
        import agents

        agents.set_trace_processors([])  # The default one uploads to OpenAI.
    if module == "logfire":
        import logfire

        logfire.configure(send_to_logfire=False, console=False, inspect_arguments=False)
        logfire.instrument_openai_agents() if library == "agents" else logfire.instrument_openai()
        return
    every = entry_points(group="opentelemetry_instrumentor")
    others = [each.name for each in every if not (module and each.value.startswith(tuple(module.split(","))))]
    os.environ["OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"] = ",".join(others)
    initialize(swallow_exceptions=False)


def on_the_floor(work, library: str):
    """What the SDK takes for the work's spans and measurements, with no look at a request or a reply.

    A model call has one span and three measurements. An agent's run has two of those and a tool call.
    A crew has a span around its agent's run.
    """
    tracer, meter = trace.get_tracer("floor"), metrics.get_meter("floor")
    duration, tokens = meter.create_histogram("duration"), meter.create_histogram("tokens")
    labels = {f"gen_ai.label{number}": "value" for number in range(6)}

    def in_span(inner, token_types=()) -> None:
        with tracer.start_as_current_span("span", attributes=labels) as span:
            inner()
            span.set_attributes({f"gen_ai.fact{number}": number for number in range(6)})
            duration.record(0.1, labels)
            for kind in token_types:
                tokens.record(100, labels | {"gen_ai.token.type": kind})

    def steps() -> None:
        in_span(object, _TOKEN_TYPES)
        in_span(object)
        in_span(work, _TOKEN_TYPES)

    if library in ("openai", "bedrock"):
        return partial(in_span, work, _TOKEN_TYPES)
    run = partial(in_span, steps)
    return partial(in_span, run) if library == "crewai" else run


def flush() -> None:
    trace.get_tracer_provider().force_flush()
    metrics.get_meter_provider().force_flush()


def main(library: str, module: str) -> None:
    refuse_other_hosts()
    switch_on(library, module)
    made = {}
    for line in sys.stdin:
        name, delay, times = json.loads(line)
        if (name, delay) not in made:
            work = pkgutil.resolve_name(f"benchmarks.peers.{name}")(delay)
            made[name, delay] = on_the_floor(work, library) if module == "floor" else work
            gc.freeze()  # Or a full collection over the libraries' own objects lands on one batch in many.
        work, walls, began = made[name, delay], [], time.process_time()
        for _ in range(times):
            start = time.perf_counter()
            work()
            walls.append(time.perf_counter() - start)
        flush()
        print(json.dumps([(time.process_time() - began) / times, statistics.median(walls)]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
