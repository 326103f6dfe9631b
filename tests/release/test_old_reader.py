"""The released code, taken from the repository's history, reads the trajectories that are written now."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from opentelemetry_prism.trajectories import append
from tests.support.processes import environment
from tests.ui.records import eventful

READER = """
import json, sys
from pathlib import Path
from opentelemetry_prism.cli.main import main
from opentelemetry_prism.trajectories import read

assert Path(sys.modules["opentelemetry_prism"].__file__).is_relative_to(Path.cwd())
print(json.dumps(read("runs.jsonl")))
for command in ("list", "show"):
    main(["trajectories", command, "--file", "runs.jsonl"], standalone_mode=False)
"""


def test_cuts_failures_and_subagents_open_in_the_release(tmp_path):
    archive = subprocess.run(
        ["git", "archive", "60b3430", "opentelemetry_prism"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
    )
    if archive.returncode:
        pytest.skip("This checkout lacks the released commit.")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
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
