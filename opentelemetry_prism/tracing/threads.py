"""Carries the OpenTelemetry context, and none of the app's other context variables, to other threads."""

import contextvars
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

import wrapt
from opentelemetry.context import Context, get_current

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import contexts, generators

_Function = Callable[..., Any]

# Their threads serve whoever comes later, so they must not keep the span that happened to start them.
_POOL_MODULES = ("concurrent.futures.", "multiprocessing.", "anyio.", "trio.", "opentelemetry")

_holders: set[object] = set()
_patches: dict[tuple[type, str], tuple[_Function, _Function]] = {}


@guarded("Instrumenting threads")
def hold(holder: object) -> None:
    """Context is carried for as long as anyone holds it."""
    first = not _holders
    _holders.add(holder)
    if first:
        _patch(threading.Thread, "start", _start)
        # Importing the pool now would give it a native lock, which deadlocks once gevent has patched.
        wrapt.register_post_import_hook(_patch_pool, "concurrent.futures.thread")


def release(holder: object) -> None:
    _holders.discard(holder)
    if not _holders:
        remove()


def remove() -> None:
    """A patch that another library has since wrapped stays in place, and does nothing."""
    _holders.clear()
    for (owner, name), (original, patched) in tuple(_patches.items()):
        if vars(owner).get(name) is patched:
            setattr(owner, name, original)
            del _patches[owner, name]


def _patch(owner: type, name: str, around: _Function) -> None:
    if not _holders or (owner, name) in _patches:
        return
    original = vars(owner)[name]

    @functools.wraps(original)
    def patched(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if _holders:
            return around(original, self, *args, **kwargs)
        return original(self, *args, **kwargs)

    _patches[owner, name] = (original, patched)
    setattr(owner, name, patched)


@guarded("Instrumenting thread pools")
def _patch_pool(module: Any) -> None:
    _patch(module.ThreadPoolExecutor, "submit", _submit)


def _run_in(context: Context, function: _Function, /, *args: Any, **kwargs: Any) -> Any:
    before = get_current()
    contexts.attach(context)
    try:
        return function(*args, **kwargs)
    finally:
        contexts.attach(before)


def _run(function: _Function, /, *args: Any, **kwargs: Any) -> Any:
    """In the worker's own context. A block that a generator leaves open there is not the next job's."""
    before = get_current()
    try:
        return function(*args, **kwargs)
    finally:
        if get_current().get(contexts.BLOCK) is not before.get(contexts.BLOCK):
            contexts.attach(before)


def _submit(submit: _Function, pool: object, /, *args: Any, **kwargs: Any) -> Any:
    carried = bool(get_current())
    kind: Any = type(pool)
    if args and not _pickles_its_work(kind):
        args = (_in_current_context(args[0]) if carried else functools.partial(_run, args[0]), *args[1:])
    if not carried:
        return submit(pool, *args, **kwargs)
    # With no context to inherit, a worker that this call starts is not tied to the submitter.
    return _run_in(contexts.EMPTY, submit, pool, *args, **kwargs)


@functools.lru_cache(32)
def _pickles_its_work(pool: type) -> bool:
    """A context cannot be pickled."""
    return any(kind.__name__ == "InterpreterPoolExecutor" for kind in pool.__mro__)


def _in_current_context(work: _Function) -> _Function:
    context = contexts.current()
    # `asyncio.to_thread` works in a copy of the real context, which lacks a resumed generator's block.
    if (
        type(context) is generators.Resumed
        and type(work) is functools.partial
        and type(getattr(work.func, "__self__", None)) is contextvars.Context
    ):
        return functools.partial(work.func, _run_in, context, *work.args, **work.keywords)
    return functools.partial(_run_in, context, work)


def _start(start: _Function, thread: threading.Thread, /, *args: Any, **kwargs: Any) -> Any:
    restore = _carry_into(thread) if get_current() else None
    try:
        return start(thread, *args, **kwargs)
    except Exception:
        if restore:
            restore()
        raise


@guarded("Carrying context to a thread")
def _carry_into(thread: threading.Thread) -> Callable[[], None] | None:
    """Shadows `run` on the instance, since subclasses override it. Returns what undoes that."""
    work = getattr(thread, "_target", None) or type(thread)
    if thread.ident is not None or str(getattr(work, "__module__", "")).startswith(_POOL_MODULES):
        return None
    # `Thread(context=...)` is the app's own choice of context.
    if sys.version_info >= (3, 14) and getattr(thread, "_context", None) is not None:
        return None
    # A daemon is usually a worker that lives on, and its later work is not this run's.
    context = contexts.on_loan(contexts.current()) if thread.daemon else contexts.current()
    fields, run = vars(thread), thread.run
    own_run = fields.get("run")

    def restore() -> None:
        fields.pop("run", None)
        if own_run is not None:
            fields["run"] = own_run

    def run_with_context() -> None:
        restore()
        _run_in(context, run)

    fields["run"] = run_with_context
    return restore
