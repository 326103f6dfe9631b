"""The program around each app: it does what each line of its input says, and answers `done`."""

import asyncio
import inspect
import logging
import sys
import time
import traceback
from importlib import import_module
from importlib.metadata import entry_points

from opentelemetry import metrics, trace
from opentelemetry._logs import get_logger_provider

from tests.support.logs import Handler


def look_up(city: str) -> str:
    """Knows the CANARY_DESCRIPTION.

    Args:
        city: The CANARY_PARAMETER.
    """
    if city == "wait":
        print("\ndone", flush=True)
        time.sleep(100)
    return "CANARY_RESULT"


def stop_tracing_clients():
    for entry in entry_points(group="opentelemetry_instrumentor"):
        if entry.name in ("prism_openai", "prism_google_genai", "prism_litellm"):
            entry.load()().uninstrument()


def main(name):
    app = import_module(f"tests.frameworks.apps.{name}")
    logging.root.addHandler(Handler())
    logging.root.setLevel(logging.DEBUG)
    for line in sys.stdin:
        if line.strip() == "untrace":
            stop_tracing_clients()
        else:
            try:
                answer = getattr(app, line.strip())()
                print(asyncio.run(answer) if inspect.iscoroutine(answer) else answer)
            except Exception:
                logging.getLogger("shop").exception("failed")
                traceback.print_exc()
        for provider in (trace.get_tracer_provider(), metrics.get_meter_provider(), get_logger_provider()):
            provider.force_flush()
        print("\ndone", flush=True)
