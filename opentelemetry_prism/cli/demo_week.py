"""A week of invented runs, in a directory of its own, from which nothing is ever delivered."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from opentelemetry_prism.journal.local_writer import make_local
from opentelemetry_prism.journal.slots import list_slots

# Lists the segments that the demo wrote, so that a later one replaces only those.
_MARKER = "demo-week.txt"
# Each is a process, since a process has one service and one version.
_PLAYS = (
    ("demo_history", "play('support-desk', '1.4.0')"),
    ("demo_history", "play('support-desk', '1.5.0')"),
    ("demo_history", "play('back-office', '0.9.2')"),
    ("demo_history", "play_team()"),
    ("demo_team", "crash()"),
)


def python_call(module: str, call: str) -> list[str]:
    """Without the working folder on its path, whose modules could hide ours. Python 3.10 has no -P."""
    source = (
        f"import sys; sys.path[:] = filter(None, sys.path); from {__package__} import {module} as m; m.{call}"
    )
    return [sys.executable, "-c", source]


def write_week(directory: Path) -> None:
    try:
        _make_room(directory)
        # Written apart, so that the journal never has these spans in a state in which they could be sent.
        with tempfile.TemporaryDirectory(dir=directory) as apart:
            _play(Path(apart))
            make_local(Path(apart))
            (directory / _MARKER).write_text(_contents(Path(apart)))
            for slot in list_slots(Path(apart)):
                slot.path.rename(directory / slot.path.name)
    except OSError as error:
        raise click.ClickException(
            f"{directory} cannot be written ({error.strerror}). Choose another --dir."
        ) from error


def _contents(directory: Path) -> str:
    slots = list_slots(directory)
    return "".join(f"{slot.path.name} {n} {slot.size(n)}\n" for slot in slots for n in slot.segments())


def _make_room(directory: Path) -> None:
    for each in (directory.parent, directory):
        each.mkdir(0o700, parents=True, exist_ok=True)
    marker = directory / _MARKER
    if _contents(directory) not in ("", marker.read_text() if marker.exists() else ""):
        raise click.ClickException(
            f"{directory} has spans of its own, which invented spend must not join. Choose another --dir."
        )
    for slot in list_slots(directory):
        shutil.rmtree(slot.path)


def _play(directory: Path) -> None:
    """With none of the user's settings, so that there is no endpoint, file or trajectory to write to."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    variables |= {"OTEL_PRISM_DIR": str(directory), "OTEL_METRICS_EXPORTER": "none"}
    for module, call in _PLAYS:
        played = subprocess.run(python_call(module, call), env=variables, capture_output=True, text=True)
        if played.returncode and module != "demo_team":
            raise click.ClickException(f"The demo's week could not be played:\n{played.stderr}")
