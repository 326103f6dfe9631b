"""The SDK's parts in a forked child, where nothing starts before the child's first use of them.

The SDK's own fork hooks start threads and wait for them. Under gevent that runs the parent's greenlets in the
child, also in one that `subprocess` is about to replace. So we register others. A part that lacks
the private fields which ours need keeps the SDK's.
"""

import functools
import os
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from opentelemetry.sdk import resources

from opentelemetry_prism import forks
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.tracing import background

T = TypeVar("T")
_Hook = Callable[[], None]

_POLL_SECONDS = 0.002


def build(make: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Makes a provider, a periodic reader or a batch processor."""
    if not hasattr(os, "register_at_fork"):
        return make(*args, **kwargs)
    register, theirs = os.register_at_fork, list[_Hook]()
    builder = {threading.get_ident()}

    def hold_back(**hooks: Any) -> None:
        module = getattr(hooks.get("after_in_child"), "__module__", None) or ""
        if threading.get_ident() in builder and len(hooks) == 1 and module.startswith("opentelemetry.sdk."):
            theirs.append(hooks["after_in_child"])
        else:
            register(**hooks)

    # A hook cannot be taken back, and the SDK binds it before a caller has the object.
    vars(os)["register_at_fork"] = hold_back
    try:
        part = make(*args, **kwargs)
    finally:
        vars(os)["register_at_fork"] = register
        builder.clear()
    ours = _hook_for(part) if theirs else None
    for hook in [guarded("Preparing a forked child")(ours)] if ours else theirs:
        register(after_in_child=hook)
    return part


def watch_instruments(meter_provider: Any) -> None:
    """The app's own measurements count as a use, and so does a new observable instrument."""
    consumer = meter_provider._measurement_consumer
    forks.at_first_use(functools.partial(_renew_locks, consumer))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=functools.partial(_renew_locks, consumer))
        for method in ("consume_measurement", "register_asynchronous_instrument"):
            os.register_at_fork(after_in_child=functools.partial(_watch, consumer, method))


class _Worker:
    """Stands in for a part's `Thread`, and starts with no lock."""

    def __init__(self, part: object, work: Callable[[], object]) -> None:
        self._part, self._work = part, work
        self._unstarted: dict[str, bool] = {}
        self._running_in: int | None = None
        forks.at_first_use(self.start)

    def renewed(self) -> "_Worker":
        self._unstarted["thread"] = True
        return self

    def start(self) -> None:
        if self._unstarted.pop("thread", False):
            # gevent may have patched since the fork, and a greenlet must not hold a real lock while it sends.
            _renew_locks(self._part)
            self._running_in = os.getpid()
            if not background.start(self._run):
                self._running_in = None

    def join(self, timeout: float | None = None) -> None:
        self.start()
        began = time.monotonic()
        while self._running_in == os.getpid() and (timeout is None or time.monotonic() < began + timeout):
            time.sleep(_POLL_SECONDS)

    def _run(self) -> None:
        pid = os.getpid()
        with Guard("Exporting from a forked child"):
            self._work()
        if self._running_in == pid:  # A greenlet lives on in the next child.
            self._running_in = None


def _hook_for(part: Any) -> _Hook | None:
    batch = getattr(part, "_batch_processor", None)
    if _has(batch, "worker", "_worker_thread", "_worker_awaken", "_queue", "_pid", "emit"):
        return functools.partial(_renew_batch, batch, _Worker(batch, part._batch_processor.worker))
    if _has(part, "_ticker", "_daemon_thread", "_shutdown_event"):
        return functools.partial(_renew_reader, part, _Worker(part, part._ticker))
    if _has(part, "_update_resource") and _has(resources, "_build_resource_detectors"):
        if plugged_in := _detectors(built_in=False):  # These may wait for anything.
            forks.at_first_use(lambda: background.start(lambda: _detect(part, plugged_in)))
        return functools.partial(_renew_provider, part, _detectors(built_in=True))
    return None


def _has(part: object, *names: str) -> bool:
    return all(hasattr(part, name) for name in names)


def _renew_batch(batch: Any, worker: _Worker) -> None:
    _renew_locks(batch)
    forks.let_end(batch._worker_thread)
    batch._queue.clear()
    batch._worker_awaken, batch._worker_thread, batch._pid = threading.Event(), worker.renewed(), os.getpid()
    _watch(batch, "emit")


def _renew_reader(reader: Any, worker: _Worker) -> None:
    _renew_locks(reader)
    forks.let_end(reader._daemon_thread)
    reader._daemon_thread = worker.renewed()
    if not reader._shutdown_event.is_set():
        reader._shutdown_event = threading.Event()


def _renew_provider(provider: Any, detectors: list[Any]) -> None:
    """From 1.44. The SDK would run the detectors in a thread pool."""
    _renew_locks(provider)
    _renew_locks(type(provider))
    _detect(provider, detectors)


def _renew_locks(holder: object) -> None:
    for name in list(vars(holder)):
        if name.endswith("_lock"):
            setattr(holder, name, threading.Lock())


def _detectors(*, built_in: bool) -> list[Any]:
    return [
        each for each in _process_detectors() if (type(each).__module__ == resources.__name__) is built_in
    ]


@functools.cache
def _process_detectors() -> list[Any]:
    return [each for each in vars(resources)["_build_resource_detectors"]() if each.is_process_dependent()]


def _detect(provider: Any, detectors: list[Any]) -> None:
    for detector in detectors:
        with Guard("Detecting a forked child's resource"):
            provider._update_resource(detector.detect())


def _watch(part: object, method: str) -> None:
    """Only the next call goes through us."""

    def first_call(*args: Any, **kwargs: Any) -> Any:
        forks.note_use()
        vars(part).pop(method, None)
        return getattr(part, method)(*args, **kwargs)

    vars(part)[method] = first_call
