"""Blocks that are open in the app's undecorated generators, which may be resumed in any context.

Python gives a `with` block no notice of a `yield`. So while such a block is open, a read of the OpenTelemetry
context looks for its generator on the stack, and gets the block's context if the real one lacks the block.
The real one stays as it is, and is what the consumer has after the next `yield`.
"""

import functools
import sys
import weakref
from collections.abc import Callable
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from types import FrameType
from typing import Any, Protocol

from opentelemetry import context as context_api
from opentelemetry.context import Context, create_key

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import exits
from opentelemetry_prism.variables import safe_setter

_GENERATOR = CO_GENERATOR | CO_ASYNC_GENERATOR
# These open a block on behalf of their caller.
_ENTERING = frozenset(("__enter__", "__aenter__", "enter_context", "enter_async_context"))
_PACKAGE = "opentelemetry_prism."
_DECORATORS = "opentelemetry_prism.tracing.decorators"
# Marks a context that the generator's body attached itself, such as one read from a message's headers.
_ATTACHED_IN = create_key("prism-attached-in")


class _Block(Protocol):
    def cancel(self) -> None: ...
    def entered_context(self) -> Context: ...
    def within(self, context: Context) -> Context | None: ...


class OpenBlock:
    """It refers to neither the frame nor, strongly, the block: either could keep the generator alive."""

    __slots__ = ("block", "code", "frame_id", "position")

    def __init__(self, block: _Block, frame: FrameType) -> None:
        self.block = weakref.ref(block, self.forget)
        self.frame_id, self.code, self.position = id(frame), frame.f_code, frame.f_lasti

    def forget(self, _: object = None) -> None:
        if others := tuple(other for other in _open.get(self.frame_id, ()) if other is not self):
            _open[self.frame_id] = others
        else:
            _open.pop(self.frame_id, None)
        self.block = _NO_BLOCK


class Resumed(Context):
    """A block's context, read in place of the `real` one. To attach it again is to put that one back."""

    real: Context
    source: OpenBlock


_NO_BLOCK: Any = lambda: None  # noqa: E731
# By the id of the generator's frame, innermost first.
_open: dict[int, tuple[OpenBlock, ...]] = {}


def note(block: _Block, frame: FrameType | None) -> OpenBlock | None:
    """`frame` has just entered the block. The answer is to be forgotten as the block is left."""
    while frame is not None:
        code = frame.f_code
        if code.co_flags & _GENERATOR:
            caller = frame.f_back
            module = _module(frame)
            # A decorator's wrapper puts the context aside at each yield, and back after it.
            if _DECORATORS in (module, _module(caller)):
                exits.cancel_at_exit(block)
                return None
            if module.startswith(_PACKAGE):
                return None
            if caller is None or _module(caller) != "contextlib" or caller.f_code.co_name not in _ENTERING:
                return _follow(block, frame)
        elif code.co_name not in _ENTERING:
            return None
        frame = frame.f_back
    return None


def _module(frame: FrameType | None) -> str:
    return "" if frame is None else str(frame.f_globals.get("__name__"))


@guarded("Following a generator")
def _follow(block: _Block, frame: FrameType) -> OpenBlock:
    exits.cancel_at_exit(block)
    _patch_context()
    asyncio = sys.modules.get("asyncio.events")
    if frame.f_code.co_flags & CO_ASYNC_GENERATOR and asyncio and (loop := asyncio._get_running_loop()):
        _patch_tasks(loop.__class__)
    opened, context = OpenBlock(block, frame), block.entered_context()
    for other in _open.get(opened.frame_id, ()):
        outer = other.block()
        if other.position >= opened.position and (outer is None or outer.within(context) is None):
            other.forget()  # Left open by a dead generator, whose frame had the same address.
    _open[opened.frame_id] = (opened, *_open.get(opened.frame_id, ()))
    return opened


def _running() -> tuple[OpenBlock, _Block] | None:
    """The innermost open block of the nearest generator on the stack that has one."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if id(frame) in _open:
            for opened in _open.get(id(frame), ()):
                inside = opened.code is frame.f_code and opened.position < frame.f_lasti
                if inside and (block := opened.block()) is not None:
                    return opened, block
        frame = frame.f_back
    return None


@functools.cache
def _patch_context() -> None:
    """Callers have imported the API's functions by name, so the object behind them is patched."""
    runtime: Any = getattr(context_api, "_RUNTIME_CONTEXT", None)
    if runtime is None:
        return
    get_real: Callable[[], Context] = runtime.get_current
    attach_real: Callable[[Context], object] = runtime.attach

    def get_current() -> Context:
        real = get_real()
        if not _open or not isinstance(real, dict) or (running := _running()) is None:
            return real
        opened, block = running
        if real.get(_ATTACHED_IN) is opened:
            return real
        if (context := block.within(real)) is not None:
            return context
        resumed = Resumed(block.entered_context())
        resumed.real, resumed.source = real, opened
        return resumed

    def attach(context: Context) -> object:
        if _open and isinstance(context, dict) and (running := _running()) is not None:
            opened, block = running
            if type(context) is Resumed and context.source is opened:
                context = context.real
            elif block.within(context) is None:
                context = Context({**context, _ATTACHED_IN: opened})
        return attach_real(context)

    runtime.get_current, runtime.attach = get_current, attach


@functools.cache
def _patch_tasks(loop_class: Any) -> None:
    """A new task copies the real context, and does not have the generator on its stack."""
    owner = next(kind for kind in loop_class.__mro__ if "create_task" in vars(kind))
    create = owner.create_task
    attach, detach = safe_setter(context_api.attach), safe_setter(context_api.detach)

    @functools.wraps(create)
    def create_task(*args: Any, **kwargs: Any) -> Any:
        if not _open or type(context := context_api.get_current()) is not Resumed:
            return create(*args, **kwargs)
        token = attach(Context(context))
        try:
            return create(*args, **kwargs)
        finally:
            detach(token)

    try:
        owner.create_task = create_task
    except TypeError:  # uvloop's is compiled, beneath a subclass in Python.
        loop_class.create_task = create_task
