"""otel-prism run"""

import ctypes
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import click

# On Windows, exec starts a second process and ends this one at once, with status 0.
_CAN_REPLACE_PROCESS = os.name != "nt"


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...]) -> None:
    """Run a Python program with tracing on.

    This is opentelemetry-instrument with the prism distro chosen. COMMAND takes over this process, so
    its exit status and signals are its own.

    \b
    Example:
      otel-prism run -- python agent.py
    """
    program = command[0]
    if (executable := shutil.which(program)) is None:
        advice = f"Try: otel-prism run -- python {program}" if program.endswith(".py") else "Check PATH."
        raise click.UsageError(f"{program!r} is not a program that can be run. {advice}")
    environment = os.environ | {
        "OTEL_PYTHON_DISTRO": "prism",
        "OTEL_PYTHON_CONFIGURATOR": "prism",
        "PYTHONPATH": _python_path(),
    }
    arguments = [executable, *command[1:]]
    if _CAN_REPLACE_PROCESS:
        os.execve(executable, arguments, environment)
    raise SystemExit(_run_as_child(arguments, environment))


def _python_path() -> str:
    """As opentelemetry-instrument sets it: the folder of its `sitecustomize`, then the working one."""
    start_up = str(files("opentelemetry.instrumentation.auto_instrumentation"))
    given = [
        path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path not in ("", start_up)
    ]
    here = str(Path.cwd())
    return os.pathsep.join([start_up, *([] if here in given else [here]), *given])


def _run_as_child(arguments: Sequence[str], environment: Mapping[str, str]) -> int:
    # The console sends Ctrl-C to the child too, which decides what it means.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    # Windows has statuses past 2**31, and Python exits with a signed one.
    return ctypes.c_int32(subprocess.call(arguments, env=environment)).value
