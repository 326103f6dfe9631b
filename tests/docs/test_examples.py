"""The manual's examples run. tests/test_testing.py runs those of tracing.md."""

import re
import shutil
import subprocess

import pytest

from tests.docs.pages import PAGES, ROOT, blocks
from tests.support.model_server import ModelServer, Reply
from tests.support.processes import environment, otel_prism_json, run_app

HISTORY = """
    import contextlib
    import opentelemetry_prism as prism

    with contextlib.suppress(ValueError), prism.agent("earlier", attributes={"repo": "shop/api"}):
        raise ValueError
"""
SETS_ITSELF_UP = ("configure(", "TracerProvider(", "Instrumentor(")
# What the examples of a page print, given that history, and a span that they send.
PRINTS = {
    "docs/events.md": "agent_finished",
    "docs/questions.md": "earlier failed",
    "docs/summaries.md": "failed",
    "docs/timeline.md": "earlier",
    "docs/trajectories.md": "'failed': 1",
}
SENDS = {
    "README.md": "execute_tool search",
    "docs/events.md": "invoke_agent",
    "docs/trajectories.md": "invoke_agent reviewer",
}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    run_app(
        HISTORY,
        OTEL_PRISM_DIR=folder / "journal",
        OTEL_PRISM_TRAJECTORY_LOG_PATH=folder / "trajectories.jsonl",
        OTEL_TRACES_EXPORTER="none",
        OTEL_METRICS_EXPORTER="none",
        OTEL_LOGS_EXPORTER="none",
    )
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page != "docs/tracing.md"]
)
def test_python_examples_run_without_a_warning(page, history, tmp_path, receiver):
    shutil.copytree(history, tmp_path, dirs_exist_ok=True)
    printed = ""
    for block in blocks(page, "python"):
        assert "://" not in block.replace("http://localhost:4318", ""), "it would send to a real address"
        if "from mcp " in block:
            pytest.importorskip("mcp")
        result = run_app(
            block.replace("http://localhost:4318", receiver.url),
            instrument=not any(call in block for call in SETS_ITSELF_UP),
            OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
            OTEL_PRISM_TRAJECTORY_LOG_PATH=tmp_path / "trajectories.jsonl",
        )
        assert result.stderr == "", block
        printed += result.stdout
    assert PRINTS.get(page, "") in printed
    assert page not in SENDS or SENDS[page] in receiver.names


def walk_through(example, backend):
    """The README's commands after its first screen, less those that install or serve."""
    lines = "".join(blocks("README.md", "sh")[2:]).splitlines()
    script = "\n".join(line for line in lines if not re.match(r"\. |pip |otel-prism ui", line))
    script = script.replace("http://localhost:5000", backend)
    assert script.count("://") == script.count(backend) == 1
    return script.replace("examples/langgraph_workflow.py", f"examples/{example}")


@pytest.mark.parametrize(
    ("example", "library", "name"),
    [("langgraph_workflow.py", "langchain_openai", "slogan"), ("tool_agent.py", "openai", "support")],
)
def test_the_readme_leads_to_a_backend_and_a_failed_runs_trajectory(
    example, library, name, tmp_path, receiver
):
    pytest.importorskip(library)
    with ModelServer() as model:
        model.respond = lambda request: Reply(status=404 if b"no-such-model" in request.body else 200)
        shell = subprocess.run(
            ["sh", "-c", walk_through(example, receiver.url)],
            cwd=ROOT,
            env=environment(HOME=tmp_path, LANGSMITH_TRACING="false", **model.environment()),
            capture_output=True,
            text=True,
        )
    assert shell.returncode == 0, shell.stderr
    for shown in (f"{name} succeeded after", "Pending   0 spans", f"{name} failed"):
        assert shown in shell.stdout

    runs = otel_prism_json("runs")["runs"]
    assert [run["status"] for run in runs] == ["failed", "succeeded", "succeeded"]
    assert {span.trace_id.hex() for span in receiver.spans} == {run["trace_id"] for run in runs[:2]}
    sent = {(request.path, request.headers["x-mlflow-experiment-id"]) for request in receiver.requests}
    assert sent == {("/v1/traces", "0")}
    record = otel_prism_json("trajectories", "show", "--file", tmp_path / "trajectories.jsonl")
    assert (record["run_id"], record["status"]) == (runs[0]["run_id"], "failed")
