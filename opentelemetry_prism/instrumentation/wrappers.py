"""wrapt's function wrappers, made to copy and pickle as what they wrap does.

A pickle names the library alone, so it loads in a process without us.
"""

import copy
import functools
import operator
import sys
from typing import Any

import wrapt


class _BoundWrapper(wrapt.BoundFunctionWrapper):  # type: ignore[type-arg]
    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        instance = getattr(self.__wrapped__, "__self__", None)
        if (twin := copy.deepcopy(instance, memo)) is instance:
            return self
        return self._self_parent.__get__(twin, type(twin))

    def __reduce_ex__(self, protocol: Any) -> Any:
        if hasattr(self.__wrapped__, "__self__"):
            return getattr, (self.__wrapped__.__self__, self.__name__)
        return _by_name(self, self._self_parent) or _unwrapped(self)


class FunctionWrapper(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    __bound_function_wrapper__ = _BoundWrapper

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        name = _by_name(self, self)
        # cloudpickle stores a script's class with its contents, which then cannot refer to the class.
        in_script_class = self.__module__ == "__main__" and not isinstance(name, str)
        return name if name and not in_script_class else _unwrapped(self)


def _by_name(wrapper: Any, unbound: Any) -> Any:
    """None unless the function's own name leads to our wrapper, where pickle would refuse the original."""
    *path, name = getattr(wrapper, "__qualname__", "").split(".")
    try:
        owner = functools.reduce(getattr, path, sys.modules[wrapper.__module__])
        found = getattr(owner, name)
    except (KeyError, AttributeError):
        return None
    if found is wrapper:
        return wrapper.__qualname__
    # A class gives a new wrapper at each look-up, and pickle insists on the same object.
    return None if found is unbound.__wrapped__ or found is wrapper.__wrapped__ else (getattr, (owner, name))


def _unwrapped(wrapper: Any) -> Any:
    return operator.getitem, ((wrapper.__wrapped__,), 0)
