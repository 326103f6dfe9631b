"""The released code, taken from the repository's history, reads the files that are written now."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from opentelemetry_prism.trajectories import append
from tests.agent_clis import sessions
from tests.agent_clis.stories import STORIES, lines
from tests.support.processes import environment, otel_prism, otel_prism_json
from tests.support.receiving import receiving, runs_request
from tests.ui.records import eventful

IMPORTS = """
import json, sys
from pathlib import Path
from opentelemetry_prism.cli.main import main
from opentelemetry_prism.trajectories import read

assert Path(sys.modules["opentelemetry_prism"].__file__).is_relative_to(Path.cwd())
"""
COMMAND = f"{IMPORTS}main()"
READER = f"""{IMPORTS}
print(json.dumps(read("runs.jsonl")))
for command in ("list", "show"):
    main(["trajectories", command, "--file", "runs.jsonl"], standalone_mode=False)
"""


@pytest.fixture(autouse=True)
def release(tmp_path):
    if sys.version_info < (3, 11):
        pytest.skip("The release needs Python 3.11.")
    archive = subprocess.run(
        ["git", "archive", "60b3430", "opentelemetry_prism"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
    )
    if archive.returncode:
        pytest.skip("This checkout lacks the released commit.")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)


def test_cuts_failures_and_subagents_open_in_the_release(tmp_path):
    append(record := eventful(), tmp_path / "runs.jsonl")
    printed = subprocess.check_output(
        [sys.executable, "-c", READER], cwd=tmp_path, env=environment(), text=True
    )
    records, _, shown = printed.partition("\n")
    assert json.loads(records) == [record]
    assert record["version"] == 1
    for words in ("1 run, 1 issue", "Find the needle.", "steps left out", "Exit code 2", "make part-599"):
        assert words in shown
    assert "Skipped" not in shown


def test_the_release_reads_local_spans_and_never_sends_them(tmp_path, receiver):
    def released(*arguments, **variables):
        command = [sys.executable, "-c", COMMAND, *arguments, "--json"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment(**variables)))

    (projects := tmp_path / "home" / ".claude" / "projects").mkdir(parents=True)
    (projects / "a.jsonl").write_text(lines(sessions.claude()))
    homes = dict.fromkeys(("HOME", "USERPROFILE", "CODEX_HOME", "GEMINI_CLI_HOME"), str(tmp_path / "home"))
    otel_prism("import", "--agent-clis", CLAUDE_CONFIG_DIR=str(projects.parent), **homes)
    with receiving() as running:
        running.post(runs_request([1])).raise_for_status()
    (stream := tmp_path / "stream.jsonl").write_text(lines(STORIES["codex"]()))
    ours = otel_prism_json("import", stream)["new"]
    assert sorted(run["name"] for run in released("runs")["runs"]) == ["claude", "codex", "planner"]
    assert released("flush", "--redirect", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)["sent"] == ours
    assert [name for name in receiver.names if "invoke_agent" in name] == ["invoke_agent codex"]
