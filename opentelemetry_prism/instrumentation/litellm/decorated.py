"""Patches one of LiteLLM's functions inside its `client` decorator.

The function itself stays the same object, so it is traced wherever it was imported to, and still pickles.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import CellType
from typing import Any

from opentelemetry_prism.instrumentation.features import Undo, resolve
from opentelemetry_prism.instrumentation.patches import Patch

# What `litellm.utils.client` calls the function that it decorates.
_VARIABLE = "original_function"


@dataclass(frozen=True, slots=True)
class DecoratedPatch(Patch):
    def apply(self) -> Undo:
        cell = _cell_of(resolve(f"{self.module}:{self.name}"))
        original, armed = cell.cell_contents, [True]
        cell.cell_contents = replacement = self._wrap(original, armed)

        def undo() -> None:
            armed.clear()
            if cell.cell_contents is replacement:
                cell.cell_contents = original

        return undo

    def _wrap(self, original: Any, armed: Any) -> Any:
        # Not a wrapt wrapper, which cannot be copied: LiteLLM keeps this on objects that it copies.
        def call(*args: Any, **kwargs: Any) -> Any:
            return self.wrapper(original, None, args, kwargs) if armed else original(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await call(*args, **kwargs)

        return functools.wraps(original)(call_async if inspect.iscoroutinefunction(original) else call)


def _cell_of(function: Callable[..., Any]) -> CellType:
    """Raises AttributeError if none of the function's decorators is LiteLLM's."""
    decorator = inspect.unwrap(function, stop=lambda each: _VARIABLE in _cells(each))
    if (cell := _cells(decorator).get(_VARIABLE)) is None:
        raise AttributeError(_VARIABLE)
    return cell


def _cells(function: Any) -> dict[str, CellType]:
    if not inspect.isfunction(function):
        return {}
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
