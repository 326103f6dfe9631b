"""Wraps methods in a class and in all of its subclasses, present and to come."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.features import resolve
from opentelemetry_prism.instrumentation.patches import StepOpener, around
from opentelemetry_prism.instrumentation.wrappers import FunctionWrapper


class _BoundOverride(FunctionWrapper.__bound_function_wrapper__):  # type: ignore[valid-type, misc]
    @property
    def __func__(self) -> Any:
        """An agent with `a2a` calls its methods through this, which would otherwise pass us by."""
        return self._self_parent.__get__(None, type(self._self_instance))


class _Override(FunctionWrapper):
    __bound_function_wrapper__ = _BoundOverride


@dataclass(frozen=True, slots=True)
class Overrides:
    """Goes among a feature's patches. The class `name` must have the first of `methods`."""

    module: str
    name: str
    methods: tuple[str, ...]
    opener: StepOpener

    def apply(self) -> Callable[[], None]:
        root: Any = resolve(f"{self.module}:{self.name}")
        first = self.methods[0]
        getattr(root, first)
        wrappers = [patch.wrapper for patch in around(self.module, first, first, self.opener)]
        armed: Any = [True]
        earlier = vars(root).get("__init_subclass__")

        def is_ours(method: Any) -> bool:
            return type(method) is _Override and method._self_wrapper in wrappers

        @guarded(f"Instrumenting a subclass of {self.name}")
        def wrap(kind: type) -> None:
            for name in self.methods if armed else ():
                if inspect.isfunction(method := vars(kind).get(name)) and not is_ours(method):
                    wrapper = wrappers[inspect.iscoroutinefunction(method)]
                    setattr(kind, name, _Override(method, wrapper, armed))

        def on_subclass(kind: Any, /, **keywords: Any) -> None:
            if earlier is None:
                super(root, kind).__init_subclass__(**keywords)
            else:
                earlier.__get__(None, kind)(**keywords)
            wrap(kind)

        root.__init_subclass__ = watcher = classmethod(on_subclass)
        for kind in _family(root):
            wrap(kind)

        def undo() -> None:
            armed.clear()
            if vars(root).get("__init_subclass__") is watcher:
                del root.__init_subclass__
                if earlier is not None:
                    root.__init_subclass__ = earlier
            for kind in _family(root):
                for name in self.methods:
                    if is_ours(method := vars(kind).get(name)):
                        setattr(kind, name, method.__wrapped__)  # type: ignore[union-attr]

        return undo


def _family(root: type) -> Iterator[type]:
    yield root
    child: type
    for child in root.__subclasses__():
        yield from _family(child)
