"""The table of versions agrees with the instrumentors, the manual and CI."""

import re
import subprocess
import sys
from importlib.metadata import entry_points

import pytest
import tomli
from packaging.requirements import Requirement

from opentelemetry_prism.libraries import FRAMEWORKS, LIBRARIES, SUPPLEMENTS
from tests.docs.pages import ROOT, text

ROWS = [*LIBRARIES.values(), *FRAMEWORKS.values()]


def pins(*arguments):
    printed = subprocess.check_output([sys.executable, ROOT / ".ci" / "pins.py", *arguments], text=True)
    wanted = [Requirement(line) for line in printed.splitlines() if not line.startswith("#")]
    return {each.name: str(each.specifier) for each in wanted if each.specifier}


def test_each_instrumentor_has_its_row():
    ours = [item for item in entry_points(group="opentelemetry_instrumentor") if "prism_" in item.name]
    found = {item.name: list(item.load()().instrumentation_dependencies()) for item in ours}
    rows = {row.entry_point: [f"{row.name} >= {row.floor}"] for row in (LIBRARIES | SUPPLEMENTS).values()}
    assert found == rows | {"prism_threads": []}


def traced_by(name):
    if name in LIBRARIES:
        return f"`{LIBRARIES[name].entry_point}`"
    theirs = f"`{package}`" if (package := FRAMEWORKS[name].instrumentor) else "Itself"
    return f"{theirs} and `{SUPPLEMENTS[name].entry_point}`" if name in SUPPLEMENTS else theirs


def test_the_manual_has_the_same_table():
    rows = re.findall(
        r"^\| \[([\w-]+)\]\S+ \| (\S+) to (\S+) \| (.+?) \|", text("docs/integrations.md"), re.M
    )
    assert rows == [(row.name, row.floor, row.newest, traced_by(row.name)) for row in ROWS]


@pytest.mark.parametrize("end", ["floor", "newest"])
def test_ci_installs_each_library_at_both_ends(end):
    groups = " ".join(re.findall(rf"\(pins {end} ([a-z ]+)\)", text(".ci/run"))).split()
    assert pins(end, *groups) == {row.name: f"=={getattr(row, end)}" for row in ROWS}


def test_ci_installs_each_dependency_at_its_lower_bound():
    project = tomli.loads(text("pyproject.toml"))["project"]
    extras = [
        lines for name, lines in project["optional-dependencies"].items() if name not in ("test", "lint")
    ]
    wanted = [Requirement(line) for lines in (project["dependencies"], *extras) for line in lines]
    floors = {each.name: str(each.specifier).replace(">=", "==") for each in wanted}
    assert pins("dependencies") | {project["name"]: ""} == floors
