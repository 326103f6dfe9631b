"""The package as it was at an earlier commit, to measure beside this one."""

import functools
import io
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from benchmarks.journals import ROOT

RELEASED = "60b3430"
_KEPT = tempfile.TemporaryDirectory()


@functools.cache
def variables(commit: str) -> dict[str, str]:
    """With these, a Python of 3.11 or later imports that commit's package, and these benchmarks."""
    folder = Path(_KEPT.name, commit)
    archive = subprocess.check_output(["git", "archive", commit, "opentelemetry_prism"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT}", "PYTHONSAFEPATH": "1"}
