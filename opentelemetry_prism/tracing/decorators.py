"""Run each call of a function in a scope of its own, keeping the function's signature and nature."""

import functools
import inspect
import sys
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar, cast

from opentelemetry.context import Context, get_current

from opentelemetry_prism.backports import signature
from opentelemetry_prism.guard import guarded, notice
from opentelemetry_prism.tracing import content, contexts, exits
from opentelemetry_prism.variables import before_a_finaliser_sets

F = TypeVar("F", bound=Callable[..., Any])

_Function = Callable[..., Any]
_Opener = Callable[[], AbstractContextManager[object]]


def decorate(function: F, open_scope: Callable[[str | None], AbstractContextManager[object]]) -> F:
    """`open_scope` is given the function's name."""
    target: Any = function
    if isinstance(target, staticmethod | classmethod):
        return cast("F", type(target)(decorate(target.__func__, open_scope)))
    named = target.func if isinstance(target, functools.partial) else target
    if not inspect.isroutine(named):
        notice(
            f"A {type(target).__name__} object is not traced, since wrapping it would change its type. "
            "Put the decorator directly on the function."
        )
        return function
    opener = functools.partial(open_scope, getattr(named, "__name__", None))
    return cast("F", functools.wraps(function)(wrap(function, opener)))


def wrap(function: _Function, open_scope: _Opener) -> _Function:
    """A function of the same nature, but without the name and signature."""
    if inspect.isgeneratorfunction(function):
        return _generator(function, open_scope)
    if inspect.isasyncgenfunction(function):
        return _async_generator(function, open_scope)
    return (_coroutine if inspect.iscoroutinefunction(function) else _plain)(function, open_scope)


class _OwnContext:
    """A generator's context: current while its body runs, and put aside at each yield."""

    __slots__ = ("__weakref__", "_aside", "_outer", "_paused_at")

    def __init__(self) -> None:
        self._aside = get_current()
        self._outer = self._aside.get(contexts.BLOCK)
        self._paused_at: int | None = None
        exits.cancel_at_exit(self, first=True)

    def pause(self) -> None:
        self.swap()
        self._paused_at = time.time_ns()

    def resume(self) -> None:
        self._paused_at = None
        self.swap()

    def cancel(self) -> None:
        """Ends what a paused generator has open, as of its last yield."""
        if (paused_at := self._paused_at) is not None:
            outer = set(contexts.open_blocks(Context({contexts.BLOCK: self._outer})))
            for block in contexts.open_blocks(self._aside):
                if block not in outer:
                    block.cancel(paused_at)

    def swap(self, *_: object) -> None:
        context, self._aside = self._aside, get_current()
        contexts.attach(context)

    __enter__ = __exit__ = swap


@guarded("Reading a function's arguments")
def _give_arguments(scope: Any, function: _Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if content.enabled() and hasattr(scope, "_take_arguments"):
        with suppress(TypeError, ValueError):  # The call itself will raise, or the function has no signature.
            given = signature(function).bind(*args, **kwargs).arguments
            scope._take_arguments(
                {name: value for name, value in given.items() if name not in ("self", "cls")}
            )


@guarded("Reading a function's result")
def _give_result(scope: Any, result: object) -> None:
    if hasattr(scope, "_take_result") and not isinstance(result, Iterator | AsyncIterator):
        scope._take_result(result)


def _plain(function: _Function, open_scope: _Opener) -> _Function:
    def traced(*args: Any, **kwargs: Any) -> Any:
        with open_scope() as scope:
            if not content.enabled():
                return function(*args, **kwargs)
            _give_arguments(scope, function, args, kwargs)
            _give_result(scope, result := function(*args, **kwargs))
            return result

    return traced


def _coroutine(function: _Function, open_scope: _Opener) -> _Function:
    async def traced(*args: Any, **kwargs: Any) -> Any:
        with open_scope() as scope:
            if not content.enabled():
                return await function(*args, **kwargs)
            _give_arguments(scope, function, args, kwargs)
            _give_result(scope, result := await function(*args, **kwargs))
            return result

    return traced


def _generator(function: _Function, open_scope: _Opener) -> _Function:
    def traced(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        own = _OwnContext()
        with own, open_scope() as scope:
            _give_arguments(scope, function, args, kwargs)
            generator = function(*args, **kwargs)
            step, sent = generator.send, None
            while True:
                try:
                    item = step(sent)
                except StopIteration as stop:
                    return stop.value
                finally:
                    sent = None
                own.pause()
                try:
                    step, sent = generator.send, (yield item)
                except BaseException as thrown:  # noqa: BLE001 - passed on, GeneratorExit included
                    before_a_finaliser_sets()
                    step, sent = generator.throw, thrown
                own.resume()

    return traced


def _async_generator(function: _Function, open_scope: _Opener) -> _Function:
    async def traced(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        own = _OwnContext()
        with own, open_scope() as scope:
            _give_arguments(scope, function, args, kwargs)
            generator = function(*args, **kwargs)
            step = _first_step(generator)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                own.pause()
                try:
                    step = generator.asend((yield item))
                except BaseException as thrown:  # noqa: BLE001 - passed on, GeneratorExit included
                    step = generator.athrow(thrown)
                own.resume()

    return traced


def _first_step(generator: AsyncGenerator[Any, Any]) -> Any:
    """Hides the generator from the event loop, which would close it at the same time as its wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
