"""Prints requirements with exact versions, so that no version is written a second time for CI.

pins.py floor|newest GROUP...   the libraries in .ci/GROUP.txt, at that end of their tested range
pins.py dependencies            our own dependencies, at their lower bounds in pyproject.toml
"""

import re
import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def libraries(end, *groups):
    tables = runpy.run_path(str(ROOT / "opentelemetry_prism" / "libraries.py"))
    table = tables["LIBRARIES"] | tables["FRAMEWORKS"]
    for group in groups:
        for line in (ROOT / ".ci" / f"{group}.txt").read_text(encoding="utf-8").splitlines():
            library = table.get(line.partition("[")[0])
            yield f"{line}=={getattr(library, end)}" if library else line
            if instrumentor := getattr(library, "instrumentor", None):
                yield instrumentor


def dependencies():
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    # The test and lint extras come last, and their tools may be of any age.
    ours = project[project.index("\ndependencies = [") : project.index("\ntest = [")]
    return [requirement.replace(">=", "==", 1) for requirement in re.findall(r'"([^"]+>=[^"]+)"', ours)]


if __name__ == "__main__":
    print(*(dependencies() if sys.argv[1] == "dependencies" else libraries(*sys.argv[1:])), sep="\n")
