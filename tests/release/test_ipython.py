"""IPython keeps both its event loop and the last cell's values until the process exits."""

import subprocess

import pytest

from tests.support.processes import BIN, environment, otel_prism_json

pytest.importorskip("IPython")

CELL = """
import opentelemetry_prism as prism

@prism.agent
async def talk():
    yield 1
    yield 2

async for item in talk():
    break
"""


def test_a_generator_left_early_in_the_last_cell_is_cancelled(tmp_path):
    command = [BIN / "opentelemetry-instrument", BIN / "ipython", "--quick", "-c", CELL]
    subprocess.run(command, env=environment(IPYTHONDIR=tmp_path), check=True, timeout=110)
    assert [run["status"] for run in otel_prism_json("runs")["runs"]] == ["cancelled"]
