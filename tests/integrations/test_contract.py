"""What every integration promises, checked with its real library."""

import asyncio
import copy
import gc
import importlib
import inspect
import os
import pickle
import sys
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import reduce
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.features import exists
from opentelemetry_prism.tracing import metrics, providers, scopes, values
from tests.integrations.subject import CANARY, NAMES, draw, load, names_with, sorted_tree, tree_of
from tests.support.processes import run_app

MODES = ("sync", "async", "stream")
RUNS = int(os.environ.get("PRISM_TEST_RUNS", "1000"))
TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")


@pytest.fixture(params=NAMES)
def subject(request, server, tmp_path):
    return load(request.param)(server, tmp_path)


def needs(subject, method):
    if not getattr(subject, method, None):
        pytest.skip(f"the library has nothing for {method}")
    return method


def first_mode(subject):
    return next(mode for mode in MODES if hasattr(subject, f"run_{mode}"))


def expected(subject, mode):
    return sorted_tree((subject.trees or {}).get(mode, subject.tree))


def tokens(spans):
    return [sum(span.attributes.get(key, 0) for span in spans) for key in TOKENS]


def metric_tokens(telemetry):
    usage = [metric for metric in telemetry.metrics if metric.name == "gen_ai.client.token.usage"]
    points = [point for metric in usage for point in metric.data.data_points]
    return [
        sum(point.sum for point in points if point.attributes["gen_ai.token.type"] == kind)
        for kind in ("input", "output")
    ]


def assert_no_content(telemetry):
    """Our own spans must be clean even before the filter."""
    ours = [span for span in telemetry.watch.unfiltered if "prism" in span.instrumentation_scope.name]
    assert ours
    assert CANARY not in "".join(span.to_json() for span in ours + telemetry.spans) + repr(telemetry.metrics)


def failure(subject):
    with pytest.raises(Exception) as caught:
        subject.call("fail")
    assert CANARY in str(caught.value)
    return caught.type, str(caught.value)


@pytest.mark.parametrize("mode", MODES)
def test_the_tree_and_tokens_are_exact_and_the_result_is_unchanged(subject, tracing, mode):
    plain = subject.call(needs(subject, f"run_{mode}"))
    subject.reported = [0, 0]
    with tracing(*subject.instrumentors) as telemetry:
        assert subject.call(f"run_{mode}") == plain
    assert tree_of(telemetry.spans) == expected(subject, mode)
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == subject.reported
    assert all(span.status.is_ok for span in telemetry.spans)
    assert not telemetry.watch.open
    assert_no_content(telemetry)


@pytest.mark.parametrize("mode", MODES)
def test_twenty_concurrent_runs_do_not_mix(subject, tracing, mode):
    run, tracer = getattr(subject, needs(subject, f"run_{mode}")), trace.get_tracer("app")

    def in_thread(number):
        with tracer.start_as_current_span("request"):
            run()

    async def in_task():
        with tracer.start_as_current_span("request"):
            await run()

    async def in_tasks():
        await asyncio.gather(*(in_task() for _ in range(20)))

    with tracing(*subject.instrumentors) as telemetry:
        if inspect.iscoroutinefunction(run):
            asyncio.run(in_tasks())
        else:
            with ThreadPoolExecutor(20) as pool:
                list(pool.map(in_thread, range(20)))
    traces = {}
    for span in telemetry.spans:
        traces.setdefault(span.context.trace_id, []).append(span)
    below_request = "".join(f"  {line}\n" for line in expected(subject, mode).splitlines())
    assert [tree_of(spans) for spans in traces.values()] == [f"request\n{below_request}"] * 20
    assert tokens(telemetry.spans) == subject.reported


@pytest.mark.parametrize("mode", MODES)
def test_the_trajectory_has_each_call_and_token_once(subject, tracing, trajectories, mode):
    plain = subject.call(needs(subject, f"run_{mode}"))
    with tracing(*subject.instrumentors) as telemetry, prism.agent("app"):
        assert subject.call(f"run_{mode}") == plain
    assert_no_content(telemetry)
    (record,) = trajectories()
    # A handoff is a tool call to the model, and a delegation among the spans.
    steps = [step for step in record.get("steps", ()) if not step.get("name", "").startswith("transfer_to")]
    tools = sum(span.name.startswith("execute_tool") for span in telemetry.spans)
    for kind in ("tool_call", "tool_result"):
        assert sum(step["kind"] == kind and CANARY in step["content"] for step in steps) == tools
    summed = prism.timeline.summarize_run(telemetry.spans).usage
    assert record["run_usage"].get("input_tokens") == summed.input_tokens
    assert record["run_usage"].get("output_tokens") == summed.output_tokens
    if "turns" in record:
        assert CANARY in record["user_input"]
        assert CANARY in record["output"]


def test_an_error_is_the_same_and_its_text_stays_out(subject, tracing):
    plain = failure(subject)
    with tracing(*subject.instrumentors) as telemetry:
        assert failure(subject) == plain
    assert any(not span.status.is_ok and span.attributes["error.type"] for span in telemetry.spans)
    assert not telemetry.watch.open
    assert_no_content(telemetry)


def failed(spans):
    return [span for span in spans if not span.status.is_ok]


def tool_spans(spans):
    return [span for span in spans if span.name.startswith("execute_tool")]


@pytest.mark.parametrize(
    ("subject", "way"),
    [(name, way) for way in ("time_out", "reject") for name in names_with(way)],
    indirect=["subject"],
)
def test_a_tool_call_that_times_out_or_is_rejected_is_one_failed_span(subject, tracing, way):
    with tracing(*subject.instrumentors) as telemetry:
        subject.call(needs(subject, way))
    (tool,) = tool_spans(telemetry.spans)
    assert not tool.status.is_ok
    assert tool.attributes["error.type"]
    assert tool.attributes["prism.tool.status"] == "error"
    assert not telemetry.watch.open
    assert_no_content(telemetry)


@pytest.mark.parametrize("subject", names_with("pause"), indirect=True)
def test_a_pause_suspends_our_own_scopes_and_fails_nothing(subject, tracing):
    with tracing(*subject.instrumentors) as telemetry:
        subject.call(needs(subject, "pause"))
    inner = [span for span in telemetry.spans if span.name == "invoke_agent inner"]
    assert {span.attributes["prism.run.status"] for span in inner} == {subject.paused_status}
    assert {span.attributes["prism.tool.status"] for span in tool_spans(telemetry.spans)} == {
        subject.paused_status
    }
    assert [span.name for span in failed(telemetry.spans)] == []
    assert not telemetry.watch.open
    assert_no_content(telemetry)


@pytest.mark.parametrize("subject", names_with("fall_back"), indirect=True)
def test_the_fallback_model_that_answers_has_a_span_and_its_tokens(subject, tracing):
    with tracing(*subject.instrumentors) as telemetry:
        subject.call(needs(subject, "fall_back"))
    calls = [span for span in telemetry.spans if "gen_ai.request.model" in span.attributes]
    answered = [span for span in calls if TOKENS[0] in span.attributes]
    assert answered
    assert not failed(answered)
    refused = {span.attributes["gen_ai.request.model"] for span in failed(calls)}
    assert refused
    assert refused.isdisjoint(span.attributes["gen_ai.request.model"] for span in answered)
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == subject.reported
    assert not telemetry.watch.open
    assert_no_content(telemetry)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (scopes.Scope, "__init__"),
        (scopes.Scope, "_start"),
        (scopes.Scope, "_settle"),
        (values, "text"),
        (metrics, "recorder"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_a_failure_of_ours_never_reaches_the_app(subject, tracing, monkeypatch, internal_errors, owner, name):
    def broken(*arguments, **keywords):
        raise ZeroDivisionError

    runs = [f"run_{mode}" for mode in MODES if hasattr(subject, f"run_{mode}")]
    plain = [subject.call(run) for run in runs], failure(subject)
    with tracing(*subject.instrumentors), monkeypatch.context() as patch:
        patch.setattr(owner, name, broken)
        assert ([subject.call(run) for run in runs], failure(subject)) == plain
    assert internal_errors
    internal_errors.clear()


@pytest.mark.parametrize("way", ["cancel", "leave"])
def test_stopping_half_way_is_no_error_and_leaves_no_span_open(subject, tracing, way):
    with tracing(*subject.instrumentors) as telemetry:
        subject.call(needs(subject, way))
        gc.collect()
        assert not telemetry.watch.open
    assert telemetry.spans
    assert [span.name for span in telemetry.spans if not span.status.is_ok] == []


def retained():
    """Our live objects and spans, and the entries in the tables that integrations keep."""
    gc.collect()
    modules = [module for name, module in list(sys.modules.items()) if "prism.instrumentation" in name]
    objects = [item for item in gc.get_objects() if _is_ours(type(item))]
    holders = modules + [item for item in objects if ".instrumentation" in type(item).__module__]
    tables = [value for holder in holders for value in getattr(holder, "__dict__", {}).values()]
    return len(objects) + sum(
        len(table) for table in tables if issubclass(type(table), dict | list | set | deque)
    )


def _is_ours(kind):
    module = str(kind.__dict__.get("__module__"))
    return issubclass(kind, scopes.Scope | ReadableSpan) or "prism.instrumentation" in module


@pytest.mark.timeout(600)
def test_memory_is_flat_after_a_thousand_runs(subject, tracing):
    run = f"run_{first_mode(subject)}"
    bare = TracerProvider(shutdown_on_exit=False), MeterProvider(shutdown_on_exit=False)
    with tracing(*subject.instrumentors), providers.swapped(*bare):
        sizes = []
        for count in (10, RUNS):
            for _ in range(count):
                subject.call(run)
            sizes.append(retained())
    assert sizes[1] <= sizes[0] + 10


def patched_objects(instrumentors):
    hooks = [module for instrumentor in instrumentors for module in instrumentor.hooks.values()]
    features = [feature for module in hooks for feature in importlib.import_module(module).FEATURES]
    found = []
    for patch in (patch for feature in features for way in feature.ways for patch in way):
        if hasattr(patch, "wrapper") and exists(f"{patch.module}:{patch.name}"):
            *path, name = patch.name.split(".")
            found.append(vars(reduce(getattr, path, importlib.import_module(patch.module))).get(name))
    return found


def patch_targets(instrumentors):
    """The owner and the name of all that a patch may replace, in subclasses too."""
    hooks = [module for instrumentor in instrumentors for module in instrumentor.hooks.values()]
    features = [feature for module in hooks for feature in importlib.import_module(module).FEATURES]
    found = [(threading.Thread, "start"), (ThreadPoolExecutor, "submit")]
    for patch in (patch for feature in features for way in feature.ways for patch in way):
        if hasattr(patch, "module") and exists(f"{patch.module}:{patch.name}"):
            *path, name = patch.name.split(".")
            owner = reduce(getattr, path, importlib.import_module(patch.module))
            if hasattr(patch, "methods"):
                kinds = [root := getattr(owner, name), *root.__subclasses__()]
                found += [(kind, each) for kind in kinds for each in patch.methods if each in vars(kind)]
            elif name in vars(owner):
                found.append((owner, name))
    return found


class Receiver:
    """Stands for an instance of any class, and has every method."""

    def __getattr__(self, name):
        if name in ("__deepcopy__", "__getstate__", "__setstate__") or name.startswith("__getnewargs"):
            raise AttributeError(name)
        return len


def ways_that_copy(owner, name):
    forms = {"by name": getattr(owner, name)}
    if isinstance(owner, type) and callable(method := vars(owner)[name]) and hasattr(method, "__get__"):
        forms["bound"] = method.__get__(Receiver(), owner)
    ways = {"copy": copy.copy, "deepcopy": copy.deepcopy, "pickle": lambda x: pickle.loads(pickle.dumps(x))}
    working = set()
    for form, value in forms.items():
        for way, duplicate in ways.items():
            with suppress(Exception):
                duplicate(value), duplicate({"held": value})
                working.add((owner, name, form, way))
    return working


def test_what_is_patched_copies_and_pickles_as_before(subject, tracing):
    targets = patch_targets(subject.instrumentors)
    before = set().union(*(ways_that_copy(*target) for target in targets))
    with tracing(*subject.instrumentors):
        after = set().union(*(ways_that_copy(*target) for target in targets))
    assert before
    assert before - after == set()


def test_uninstrument_restores_the_library(subject, tracing):
    mode, before = first_mode(subject), patched_objects(subject.instrumentors)
    for _ in range(2):
        with tracing(*subject.instrumentors) as telemetry:
            subject.call(f"run_{mode}")
        assert tree_of(telemetry.spans) == expected(subject, mode)
        assert all(
            now is then for now, then in zip(patched_objects(subject.instrumentors), before, strict=True)
        )
        with prism.testing.in_memory_telemetry(instrument=False) as after:
            subject.call(f"run_{mode}")
        assert [span.name for span in after.spans if "prism" in span.instrumentation_scope.name] == []


@pytest.mark.parametrize("name", NAMES)
def test_an_unchanged_program_is_traced_and_no_content_leaves_or_is_stored(name, receiver, journal_dir):
    kind = load(name)
    mode = first_mode(kind)
    source = f"""
        import os, pathlib, sys, tempfile
        sys.path.insert(0, {str(Path(__file__).parents[2])!r})
        from tests.integrations.subject import load
        from tests.support.model_server import ModelServer
        with ModelServer() as server, tempfile.TemporaryDirectory() as folder:
            os.environ.update(server.environment())
            load({name!r})(server, pathlib.Path(folder)).call("run_{mode}")
    """
    result = run_app(
        source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, OTEL_PYTHON_DISABLED_INSTRUMENTATIONS="requests"
    )
    assert "opentelemetry-prism:" not in result.stderr
    assert draw((span.name, span.span_id, span.parent_span_id) for span in receiver.spans) == expected(
        kind, mode
    )
    stored = [path.read_bytes() for path in journal_dir.rglob("*") if path.is_file()]
    assert CANARY.encode() not in b"".join([*stored, *(request.body for request in receiver.requests)])
