"""Tracing the Python processes that the app starts, such as a pool's workers under a fork server.

`opentelemetry-instrument` takes its `sitecustomize` off PYTHONPATH as it starts. It puts it back from 0.63b0,
the release beside SDK 1.42.
"""

import os
import sys
from pathlib import Path

from opentelemetry_prism.guard import guarded

_START_UP = ("opentelemetry", "instrumentation", "auto_instrumentation")


@guarded("Passing tracing on to child processes")
def restore_python_path() -> None:
    folder = Path(getattr(sys.modules.get("sitecustomize"), "__file__", None) or "").parent
    given = os.environ.get("PYTHONPATH", "")
    if folder.parts[-3:] == _START_UP and str(folder) not in given.split(os.pathsep):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(folder), given)))
