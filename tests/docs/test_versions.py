"""The table of versions agrees with the instrumentors, the manual and CI."""

import re
import subprocess
import sys
from importlib.metadata import entry_points

import pytest
import tomli
from packaging.requirements import Requirement

from opentelemetry_prism.libraries import LIBRARIES
from tests.docs.pages import ROOT, text


def pins(*arguments):
    printed = subprocess.check_output([sys.executable, ROOT / ".ci" / "pins.py", *arguments], text=True)
    wanted = [Requirement(line) for line in printed.splitlines() if not line.startswith("#")]
    return {each.name: str(each.specifier) for each in wanted if each.specifier}


def test_each_instrumentor_has_its_row():
    ours = [item for item in entry_points(group="opentelemetry_instrumentor") if "prism_" in item.name]
    found = {item.name: list(item.load()().instrumentation_dependencies()) for item in ours}
    rows = {row.entry_point: [f"{row.name} >= {row.floor}"] for row in LIBRARIES.values()}
    assert found == rows | {"prism_threads": []}


def test_the_manual_has_the_same_table():
    rows = re.findall(r"^\| \[([\w-]+)\]\S+ \| (\S+) to (\S+) \| `(\w+)`", text("docs/integrations.md"), re.M)
    assert rows == [(row.name, row.floor, row.newest, row.entry_point) for row in LIBRARIES.values()]


@pytest.mark.parametrize("end", ["floor", "newest"])
def test_ci_installs_each_library_at_both_ends(end):
    groups = " ".join(re.findall(rf"\(pins {end} ([a-z ]+)\)", text(".ci/run"))).split()
    assert pins(end, *groups) == {row.name: f"=={getattr(row, end)}" for row in LIBRARIES.values()}


def test_ci_installs_each_dependency_at_its_lower_bound():
    project = tomli.loads(text("pyproject.toml"))["project"]
    extras = [
        lines for name, lines in project["optional-dependencies"].items() if name not in ("test", "lint")
    ]
    wanted = [Requirement(line) for lines in (project["dependencies"], *extras) for line in lines]
    floors = {each.name: str(each.specifier).replace(">=", "==") for each in wanted}
    assert pins("dependencies") | {project["name"]: ""} == floors
