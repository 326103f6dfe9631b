"""A whole stream, as its trajectory record."""

import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from opentelemetry_prism.agent_clis import json_values
from opentelemetry_prism.agent_clis.backends import READERS, frames_in
from opentelemetry_prism.agent_clis.runs import Given, StreamRun
from opentelemetry_prism.trajectories.format import Record

Source = str | bytes | os.PathLike[str] | Iterable[str] | Iterable[bytes] | Iterable[dict[str, Any]]


def parse(
    source: Source,
    backend: str | None = None,
    *,
    repo: str | None = None,
    issue: int | str | None = None,
    stage: str | None = None,
    agent_role: str | None = None,
    session_id: str | None = None,
    review_round: int | None = None,
    retry_count: int | None = None,
    user_input: str | None = None,
    system_prompt: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
) -> Record:
    """The masked and bounded record of a run of claude, codex, agy or gemini. Nothing is written.

    `source` is a path, an open file, lines, or the stream's own text: a string is text if it has a line break
    or begins with a brace. `cwd` is where codex ran, by default here. Bad lines are passed over. Raises
    ValueError if there is no such stream or more than one run, and OSError if a path cannot be read.
    """
    labels = {
        "repo": repo,
        "issue": issue,
        "stage": stage,
        "agent_role": agent_role,
        "session_id": session_id,
        "review_round": review_round,
        "retry_count": retry_count,
    }
    given = Given(labels, user_input, system_prompt, Path(cwd or ""))
    return record_of(_values(source), backend, given, _pass_over)


def record_of(
    values: Iterable[json_values.Located], backend: str | None, given: Given, skip: json_values.Skip
) -> Record:
    if backend is not None and (backend := backend.lower()) not in READERS:
        raise ValueError(f"The backend must be one of {', '.join(READERS)}.")
    first, frames = frames_in(values, backend, skip)
    run = StreamRun(first, given, recorded=True)
    for place, reader, frame in frames:
        if reader is not first or run.reader.opens_another_run(frame):
            raise ValueError(
                f"A second run begins at {place}. Split the stream there, or use otel-prism import."
            )
        run.read(frame)
        run.reader.done.clear()
    return run.record(run.reader.close())


def _values(source: Source) -> Iterator[json_values.Located]:
    if isinstance(source, str) and (not source or "\n" in source or source.lstrip("\ufeff ").startswith("{")):
        source = source.encode(errors="backslashreplace")
    if isinstance(source, bytes):
        source = io.BufferedReader(io.BytesIO(source))
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            yield from json_values.read_values(file, _pass_over)
    elif isinstance(source, io.BufferedReader):
        yield from json_values.read_values(source, _pass_over)
    else:
        for number, line in enumerate(source, 1):
            if isinstance(line, dict):
                yield json_values.Located(f"line {number}", line)
            else:
                text = line.decode(errors="surrogateescape") if isinstance(line, bytes) else str(line)
                yield from json_values.read_text(text, number, _pass_over)


def _pass_over(place: str, reason: str) -> None:
    return None
