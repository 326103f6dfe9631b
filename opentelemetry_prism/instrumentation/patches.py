"""Wrappers around a library's methods, and how to put them in and take them out."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from opentelemetry_prism.guard import report
from opentelemetry_prism.instrumentation.features import resolve
from opentelemetry_prism.instrumentation.wrappers import FunctionWrapper
from opentelemetry_prism.tracing import content

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Wrapper = Callable[[Callable[..., Any], Any, Arguments, Keywords], Any]
# Entered around one call of a wrapped method. It gives a function that is shown the method's result.
Step = AbstractContextManager[Callable[[Any], object]]
StepOpener = Callable[[Any, Arguments, Keywords], Step | None]


@dataclass(frozen=True, slots=True)
class Patch:
    """`wrapper`, in wrapt's form, goes around the function, method or property `name` of `module`."""

    module: str
    name: str
    wrapper: Wrapper

    def apply(self) -> Callable[[], None]:
        """Returns the function that undoes it. Raises ImportError or AttributeError if the target is gone."""
        *path, attribute = self.name.split(".")
        owner: object = resolve(self.module)
        for part in path:
            owner = getattr(owner, part)
        if attribute not in vars(owner):
            raise AttributeError(attribute)
        original = vars(owner)[attribute]
        # wrapt tests this list on each call. Emptying it disarms a wrapper that someone else still holds.
        armed: Any = [True]
        replacement: object
        if isinstance(original, property) and original.fget is not None:
            replacement = original.getter(self._wrap(original.fget, armed))
        else:
            replacement = self._wrap(original, armed)
        setattr(owner, attribute, replacement)

        def undo() -> None:
            armed.clear()
            if vars(owner).get(attribute) is replacement:
                setattr(owner, attribute, original)

        return undo

    def _wrap(self, original: Any, armed: Any) -> Any:
        return FunctionWrapper(original, self.wrapper, armed)


@dataclass(frozen=True, slots=True)
class MethodPatch(Patch):
    """For a plain method that runs for each model call. A closure costs half of what wrapt's wrapper does."""

    def _wrap(self, original: Any, armed: Any) -> Any:
        if type(original) is not FunctionType:  # Another library has wrapped it.
            return FunctionWrapper(original, self.wrapper, armed)
        wrapper = self.wrapper

        @functools.wraps(original)
        def method(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            if armed:
                return wrapper(original.__get__(instance), instance, args, kwargs)
            return original(instance, *args, **kwargs)

        return method


@dataclass(frozen=True, slots=True)
class DirectPatch(Patch):
    """For a method that runs for each chunk, where binding a wrapt wrapper would cost more than our work.

    `wrapper` makes the replacement from the original and a list that is emptied when the patch is undone.
    """

    wrapper: Callable[..., Any]

    def _wrap(self, original: Any, armed: Any) -> Any:
        return functools.wraps(original)(self.wrapper(original, armed))


@dataclass(frozen=True, slots=True)
class OccasionalPatch(Patch):
    """Passed by, at almost no cost, while `condition` is an empty collection or a function that says no."""

    condition: Any

    def _wrap(self, original: Any, armed: Any) -> Any:
        def wrapper(wrapped: Callable[..., Any], instance: Any, args: Arguments, kwargs: Keywords) -> Any:
            return self.wrapper(wrapped, instance, args, kwargs) if armed else wrapped(*args, **kwargs)

        return FunctionWrapper(original, wrapper, self.condition)


def only_while(condition: object, *patches: Patch) -> list[Patch]:
    return [OccasionalPatch(patch.module, patch.name, patch.wrapper, condition) for patch in patches]


def for_content(*patches: Patch) -> list[Patch]:
    return only_while(content.enabled, *patches)


def as_method(patch: Patch) -> Patch:
    return MethodPatch(patch.module, patch.name, patch.wrapper)


def around(module: str, sync_name: str, async_name: str, opener: StepOpener) -> tuple[Patch, Patch]:
    """Patches a method and its async twin with one piece of logic. An opener that gives None skips a call."""
    stage = f"tracing {sync_name}"

    def call(wrapped: Callable[..., Any], instance: Any, args: Arguments, kwargs: Keywords) -> Any:
        try:
            step = opener(instance, args, kwargs)
        except Exception as error:  # noqa: BLE001
            step = None
            report(stage, error)
        if step is None:
            return wrapped(*args, **kwargs)
        with step as observe:
            result = wrapped(*args, **kwargs)
            observe(result)
        return result

    async def call_async(
        wrapped: Callable[..., Any], instance: Any, args: Arguments, kwargs: Keywords
    ) -> Any:
        try:
            step = opener(instance, args, kwargs)
        except Exception as error:  # noqa: BLE001
            step = None
            report(stage, error)
        if step is None:
            return await wrapped(*args, **kwargs)
        with step as observe:
            result = await wrapped(*args, **kwargs)
            observe(result)
        return result

    return Patch(module, sync_name, call), Patch(module, async_name, call_async)
