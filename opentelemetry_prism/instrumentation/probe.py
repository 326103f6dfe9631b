"""A program for `doctor`: imports one library, patches it, and writes down what went in and what did not.

It is a process of its own because a library's import can be slow, noisy or broken.
"""

import importlib
import json
import os
import sys
from importlib.metadata import entry_points
from pathlib import Path


def probe(entry_point: str) -> dict[str, object]:
    instrumentor = entry_points(group="opentelemetry_instrumentor")[entry_point].load()()
    instrumentor.instrument()
    errors = []
    for trigger in instrumentor.hooks:
        try:
            importlib.import_module(trigger)
        except Exception as error:  # noqa: BLE001 - whatever the library raises
            errors.append(f"{type(error).__name__}: {error}")
    patched = instrumentor._patched
    return {"recorded": patched.recorded, "missing": patched.missing, "errors": errors}


def _stay_offline(event: str, _: object) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("doctor lets no library use the network")


if __name__ == "__main__":
    os.environ.pop("OTEL_SDK_DISABLED", None)
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    sys.addaudithook(_stay_offline)
    Path(sys.argv[2]).write_text(json.dumps(probe(sys.argv[1])), encoding="utf-8")
    os._exit(0)  # A library's threads and exit handlers are not waited for.
