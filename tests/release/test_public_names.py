"""The names that users' programs depend on. A release may add to these lists, but not take from them."""

import inspect
import pkgutil
import re
from operator import attrgetter
from pathlib import Path

import click
import pytest
import tomli

import opentelemetry_prism as prism
from opentelemetry_prism.cli.main import main

ROOT = Path(__file__).parents[2]

# A parameter before `*` keeps its place too.
CALLS = {
    "configure": "service_name endpoint headers instrument on_error on_trace_reference max_trace_references",
    "PrismSpanProcessor": "filter",
    "ContextSpanProcessor": "* carry_to_threads",
    "GenAIFilterProcessor": "other filter",
    "GenAIAttributeFilter": "allow deny capture_content attribute_filter",
    "CursorOTLPSpanExporter": "endpoint headers directory",
    "low_cardinality_views": "",
    "register_secret": "value",
    "session": "id identity",
    "Identity": "tenant principal scopes",
    "agent": "name label group attributes",
    "model_call": "model provider attempt operation attributes",
    "tool": "name call_id attributes",
    "guardrail": "name stage",
    "delegate": "target",
    "workflow": "id attributes",
    "node": "id kind attributes",
    "rag.request": "top_k scope_count scope_id index_generation embedder_id attributes",
    "rag.embed_query": "attributes",
    "rag.vector_search": "attributes",
    "rag.lexical": "attributes",
    "rag.fusion": "fused_candidates attributes",
    "rag.rerank": "attributes",
    "rag.prompt_assembly": "attributes",
    "rag.index": "source_id chunk_count index_generation embedder_id attributes",
    "rag.embed_index": "chunk_count attributes",
    "message.request": "sender recipient length remote * time",
    "message.reply": "exchange length * time",
    "trace_id": "run_id",
    "feedback": "run_id rating has_comment tag_count scorer_count evaluation_count",
    "evaluation": "run_id name status score has_reason",
    "EventAdapter": "",
    "ProviderCapture": "redact max_events",
    "testing.in_memory_telemetry": "* instrument",
    "testing.Telemetry": "",
    "timeline.open_journal": "directory",
    "timeline.project_run": "spans run_id",
    "timeline.summarize_run": "spans run_id",
    "timeline.summarize_session": "spans session_id",
    "timeline.window": "journal window_ms to * stuck_after_ms",
    "timeline.health": "window",
    "timeline.digest": "window title * zone",
    "timeline.AlertTracker": "",
    "trajectories.parse": "source backend * repo issue stage agent_role session_id review_round retry_count "
    "user_input system_prompt cwd",
    "trajectories.append": "record path",
    "trajectories.prune": "path retention_days * now",
    "trajectories.read": "path",
    "trajectories.filter_runs": "runs * repo backend role stage status issue text hide_fixtures",
    "trajectories.summarize": "runs",
    "ui.create_app": "directory * token allowed_hosts trajectories",
}
USAGE = "input_tokens output_tokens cache_read_tokens cache_write_tokens"
METHODS = {
    "agent": {
        "set_input": "",
        "set_output": "",
        "set_usage": USAGE,
        "set_cost": "amount currency",
        "deterministic_turn": "",
        "suspend": "",
        "deny": "",
        "exhaust": "name * used limit closest",
    },
    "model_call": {
        "set_usage": USAGE,
        "set_cost": "amount currency",
        "set_request": "messages system tools",
        "set_reply": "messages",
    },
    "tool": {"set_arguments": "", "set_result": "", "block": "", "suspend": ""},
    "guardrail": {"decide": ""},
    "node": {"skip": "", "suspend": "", "iteration": ""},
    "rag.request": {"chunk_retrieved": "* chunk_id tenant_id corpus_id score", "set_result_count": ""},
    "rag.index": {"set_chunk_count": ""},
    "ProviderCapture": {"events": "", "clear": ""},
}

PERIOD = "--last --to --stuck-after --dir --json"
LABELS = "--repo --issue --stage --agent-role --role --session-id --review-round --retry-count --prompt --cwd"
FILTERS = """
    --last --to --status --service --service-version --host --session --user --tenant --agent --model --tool
    --rating --search --without
"""
COMMANDS = {
    "": "--version",
    "run": "",
    "demo": "--live --week --dir",
    "doctor": "--dir --json",
    "status": "--dir --json",
    "flush": "--redirect --dir --json",
    "export": "--names --service-name --dir --json",
    "runs": f"{FILTERS} --sort --limit --offset --dir --json",
    "stats": f"--by --compare {FILTERS} --dir --json",
    "sql": "--format --output --dir --json",
    "show": "--dir --json",
    "window": PERIOD,
    "health": f"--check {PERIOD}",
    "alerts": f"--watch {PERIOD}",
    "digest": f"--title {PERIOD}",
    "ui": "--port --host --token --trajectories --dir --receive --receive-host --receive-port",
    "import": f"--agent-clis --format {LABELS} --dir --json",
    "trajectories": "",
    "trajectories parse": f"--backend {LABELS} --json",
    "trajectories list": "--file --repo --backend --role --stage --status --issue --text --hide-fixtures "
    "--limit --json",
    "trajectories show": "--file --json",
    "trajectories prune": "--file --days --json",
}
VARIABLES = """
    DIR JOURNAL_MAX_BYTES RETENTION_HOURS EXIT_TIMEOUT DESTINATION_ID ALLOW_INSECURE_HTTP EXPORT_FILE
    EXPORT_FILE_MAX_BYTES EXPORT_NAMES ALLOW_ATTRIBUTES DENY_ATTRIBUTES MAX_LABEL_VALUES STUCK_AFTER_MINUTES
    TRAJECTORY_LOG_PATH TRAJECTORY_RETENTION_DAYS UI_TOKEN RECEIVE_TOKEN PRICES RUNAWAY_TURNS
"""
ROUTES = """
    timeline/window timeline/health timeline/alerts timeline/digest timeline/export
    runs runs/{id} stats trajectories trajectories/{id}
"""
LIBRARIES = """
    aiobotocore anthropic bedrock chromadb claude_agent_sdk cohere crewai dspy google_genai groq haystack
    langchain langgraph litellm llama_index mcp mistralai ollama openai openai_agents pydantic_ai qdrant
    sentence_transformers threads
"""


def assert_takes(function, pinned):
    placed, _, named = (part.split() for part in pinned.partition("*"))
    parameters = inspect.signature(function).parameters
    by_place = [name for name, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert by_place[: len(placed)] == placed and set(named) <= set(parameters), function


def test_the_package_exports_these_names_and_no_other():
    exported = set()
    for name in prism.__all__:
        value = getattr(prism, name)
        exported |= {f"{name}.{inner}" for inner in value.__all__} if inspect.ismodule(value) else {name}
    assert exported == set(CALLS)


def test_each_call_keeps_its_parameters():
    for name, pinned in CALLS.items():
        assert_takes(attrgetter(name)(prism), pinned)


@pytest.mark.parametrize("name", METHODS)
def test_each_scope_keeps_its_methods(name):
    with prism.testing.in_memory_telemetry(), attrgetter(name)(prism)() as scope:
        for method, pinned in METHODS[name].items():
            assert_takes(getattr(scope, method), pinned)


def test_runs_adapters_and_test_telemetry_keep_their_members():
    with prism.testing.in_memory_telemetry() as telemetry:
        with prism.workflow("triage") as flow, prism.agent("planner") as run:
            assert prism.trace_id(run.id) == run.trace_id == flow.trace_id == prism.trace_id(flow.id)
        assert len(telemetry.spans) == 2 and telemetry.metrics
    assert {"handle", "attach", "detach"} <= set(dir(prism.EventAdapter))


def test_a_journal_keeps_its_questions():
    journal = prism.timeline.open_journal()
    assert_takes(journal.runs, "* sort limit offset")
    assert_takes(journal.stats, "by * compare")
    assert_takes(journal.connect, "")
    values = {"last": "1h", "to": 1_700_000_000_000, "status": "failed", "rating": 1, "without": "user"}
    filters = {(name := flag[2:].replace("-", "_")): values.get(name, "x") for flag in FILTERS.split()}
    assert journal.runs(**filters).total == journal.stats("model", **filters).total.count == 0


def flags(command, path=()):
    options = [each for each in command.params if isinstance(each, click.Option)]
    yield " ".join(path), {flag for option in options for flag in option.opts}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from flags(command.get_command(context, name), (*path, name))


def test_commands_and_flags():
    assert dict(flags(main)) == {name: set(pinned.split()) for name, pinned in COMMANDS.items()}


def test_variables():
    source = "".join(path.read_text() for path in (ROOT / "opentelemetry_prism").rglob("*.py"))
    assert set(re.findall(r'"OTEL_PRISM_(\w+)"', source)) == set(VARIABLES.split())
    for spelling in ("MESSAGE_CONTENT", "CONTENT"):
        assert f'"OTEL_INSTRUMENTATION_GENAI_CAPTURE_{spelling}"' in source


def test_routes():
    """Those under /api/panel are the page's own."""
    routes = [route for route in prism.ui.create_app().routes if re.match("/api/(?!panel)", route.path)]
    assert {route.path_format: route.methods for route in routes} == {
        f"/api/{path}": {"GET", "HEAD"} for path in ROUTES.split()
    }


def test_entry_points_and_extras():
    project = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (project["name"], list(project["scripts"])) == ("opentelemetry-prism", ["otel-prism"])
    assert {"cost", "ui", "grpc", "parquet"} <= set(project["optional-dependencies"])
    assert {group: set(names) for group, names in project["entry-points"].items()} == {
        "opentelemetry_distro": {"prism"},
        "opentelemetry_configurator": {"prism"},
        "opentelemetry_post_instrument": {"prism"},
        "opentelemetry_traces_exporter": {"prism"},
        "opentelemetry_instrumentor": {f"prism_{library}" for library in LIBRARIES.split()},
    }
    for group in project["entry-points"].values():
        assert all(callable(pkgutil.resolve_name(target)) for target in group.values())
