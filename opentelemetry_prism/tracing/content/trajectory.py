"""Leads each scope's content to its root run's recording, and each finished record to the file."""

import os
from weakref import WeakKeyDictionary

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.content import Kind, lone_calls
from opentelemetry_prism.tracing.content.recording import Recording
from opentelemetry_prism.tracing.model_calls import ModelCall
from opentelemetry_prism.tracing.scopes import Scope
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.trajectories import sink
from opentelemetry_prism.trajectories.format import Record
from opentelemetry_prism.work_queue import WorkQueue


@guarded("Writing a trajectory")
def _write(record: Record) -> None:
    if path := settings.current().trajectory_path:
        sink.write(record, path)


# In turn, or a run that ends inside a write would wait for the file's lock, which its own thread holds.
_writes = WorkQueue(_write, patience=2.0)
_recordings: WeakKeyDictionary[Scope, Recording] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # The parent writes its own records.
    os.register_at_fork(after_in_child=_recordings.clear)
    os.register_at_fork(after_in_child=_writes.forget)


def consume(scope: Scope, kind: Kind, value: object) -> None:
    if isinstance(scope, ToolCall) and scope.is_served:
        return
    recording = _begin(scope, value) if kind is Kind.START else _of(scope)
    if recording:
        recording.take(scope, kind, value)


def _begin(scope: Scope, parent: object) -> Recording | None:
    """A model or tool call outside any run is a run of its own, as in `otel-prism runs`."""
    recording = _of(parent) if isinstance(parent, Scope) else None
    if recording is None and isinstance(scope, ModelCall) and scope.operation != c.EMBEDDINGS:
        recording = lone_calls.recording_of(scope, _writes.do)
    elif recording is None and isinstance(scope, Run | ToolCall):
        recording = Recording(scope, _writes.do)
    if recording:
        _recordings[scope] = recording
    return recording


def _of(scope: Scope) -> Recording | None:
    """A run that outlives the one above it goes on in a record of its own."""
    recording = _recordings.get(scope)
    if recording is None or not recording.is_done:
        return recording
    above = _of(scope.run) if scope.run else None
    if above is None and isinstance(scope, Run) and scope.is_open:
        above = Recording(scope, _writes.do)
    if above:
        _recordings[scope] = above
    return above
