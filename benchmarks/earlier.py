"""The package as it was at an earlier commit, to measure beside this one."""

import functools
import io
import os
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

from benchmarks.journals import ROOT

RELEASED = "60b3430"
_INSTRUMENTOR = re.compile(r"^(prism_\w+) = ", re.M)
_KEPT = tempfile.TemporaryDirectory()


@functools.cache
def variables(commit: str) -> dict[str, str]:
    """With these, a Python of 3.11 or later imports that commit's package, and these benchmarks."""
    folder = Path(_KEPT.name, commit)
    archive = subprocess.check_output(["git", "archive", commit, "opentelemetry_prism"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT}", "PYTHONSAFEPATH": "1"}


@functools.cache
def later_instrumentors(commit: str) -> set[str]:
    """Our entry points that are installed now, and that the commit did not have."""
    then = subprocess.check_output(["git", "show", f"{commit}:pyproject.toml"], cwd=ROOT, text=True)
    now = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    return set(_INSTRUMENTOR.findall(now)) - set(_INSTRUMENTOR.findall(then))
