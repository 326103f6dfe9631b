"""Measurements on their way to their series.

Recording one takes a lock, and an ending must not wait for a lock. So an ending only queues its
measurements. They are recorded just before each collection, or on another thread once many are waiting.
"""

import os
import time
from collections import deque
from contextlib import suppress
from typing import Any

from opentelemetry.metrics import CallbackOptions, Meter, Observation

from opentelemetry_prism import conventions as c
from opentelemetry_prism.forks import fork_waits, note_use
from opentelemetry_prism.guard import notice, report
from opentelemetry_prism.tracing import background

_BATCH = 512
_SLOW_DOWN_AT = 32 * _BATCH
_MAX_WAITING = 64 * _BATCH
_NAP_SECONDS = 0.001
_NAPS_FOR_THE_WORKER = 100

_waiting: deque[tuple[Any, ...]] = deque()
_worker: dict[str, object] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_waiting.clear)
    os.register_at_fork(after_in_child=_worker.clear)


def add(*measurement: Any) -> None:
    """A function that records, and its arguments."""
    waiting = len(_waiting) + 1
    if waiting > _MAX_WAITING:
        notice("Measurements are being dropped, because the metrics SDK does not return.")
        return
    _waiting.append(measurement)
    if waiting == 1:
        note_use()
    elif waiting >= _BATCH:
        if waiting % _BATCH == 0 and not _worker:
            background.start(_work)
        if waiting > _SLOW_DOWN_AT:  # Many busy threads leave the worker too little time.
            time.sleep(_NAP_SECONDS)


def record_before_collections(meter: Meter) -> None:
    meter.create_observable_gauge(c.COLLECTION_HOOK, [_before_collection])


def _before_collection(options: CallbackOptions) -> list[Observation]:
    for _ in range(len(_waiting) // _BATCH + 1):
        _record_a_batch()
    # The worker may be in the middle of one that belongs in this collection.
    for _ in range(_NAPS_FOR_THE_WORKER):
        if not _worker:
            break
        time.sleep(_NAP_SECONDS)
    return []


def _work() -> None:
    this = object()
    if _worker.setdefault("running", this) is this:
        try:
            while _waiting:
                _record_a_batch()
        finally:
            _worker.clear()


def _record_a_batch() -> None:
    with fork_waits(), suppress(IndexError):
        for _ in range(_BATCH):
            record, *arguments = _waiting.popleft()
            try:
                record(*arguments)
            except Exception as error:  # noqa: BLE001 - the guard, written out for speed
                report("Recording a metric", error)
