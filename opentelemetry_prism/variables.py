"""Context variables that a finaliser cannot corrupt.

Before Python 3.12 a collection can start inside `ContextVar.set`. If a finaliser then sets any variable, the
interpreter frees the table that the first call is still reading, and may crash. A copy of the context keeps
that table alive.
"""

import contextvars
import gc
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["ContextVar", "before_a_finaliser_sets", "safe_setter"]

T = TypeVar("T")
R = TypeVar("R")

_AT_RISK = sys.version_info < (3, 12)


def safe_setter(setter: Callable[[T], R]) -> Callable[[T], R]:
    """For a function that sets a variable which is not ours."""
    return partial(_set, setter) if _AT_RISK else setter


def before_a_finaliser_sets() -> None:
    """Protects a `set` of the app's that may be under way. The copy lasts until the next collection."""
    if _AT_RISK and gc.isenabled():
        cycle: list[object] = [contextvars.copy_context()]
        cycle.append(cycle)


def _set(setter: Callable[[T], R], value: T) -> R:
    _kept = contextvars.copy_context()
    return setter(value)


class _Variable:
    def __init__(self, name: str, **default: Any) -> None:
        variable: contextvars.ContextVar[Any] = contextvars.ContextVar(name, **default)
        self.get, self.set, self.reset = variable.get, safe_setter(variable.set), safe_setter(variable.reset)

    def __class_getitem__(cls, kind: object) -> type["_Variable"]:
        return cls


if TYPE_CHECKING or not _AT_RISK:
    from contextvars import ContextVar
else:
    ContextVar = _Variable
