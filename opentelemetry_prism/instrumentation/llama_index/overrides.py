"""Wraps methods in every subclass of a class, present and to come."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.features import resolve
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Wrapper
from opentelemetry_prism.instrumentation.wrappers import FunctionWrapper


@dataclass(frozen=True, slots=True)
class Overrides:
    """Goes among a feature's patches. The class `name` of `module` must derive from `DispatcherSpanMixin`."""

    module: str
    name: str
    methods: tuple[str, ...]
    around: Wrapper

    def apply(self) -> Callable[[], None]:
        root: type = resolve(f"{self.module}:{self.name}")
        armed: Any = [True]

        @guarded(f"Instrumenting a subclass of {self.name}")
        def wrap(kind: type) -> None:
            for name in self.methods if root in kind.__mro__ else ():
                if callable(method := vars(kind).get(name)) and not self._is_ours(method):
                    setattr(kind, name, FunctionWrapper(method, self.around, armed))

        def on_subclass(wrapped: Callable[..., Any], kind: Any, args: Arguments, kwargs: Keywords) -> None:
            wrapped(*args, **kwargs)
            wrap(kind)

        stop = Patch(
            "llama_index.core.instrumentation", "DispatcherSpanMixin.__init_subclass__", on_subclass
        ).apply()
        for kind in _descendants(root):
            wrap(kind)

        def undo() -> None:
            stop()
            armed.clear()
            for kind in _descendants(root):
                for name in self.methods:
                    if self._is_ours(method := vars(kind).get(name)):
                        setattr(kind, name, method.__wrapped__)  # type: ignore[union-attr]

        return undo

    def _is_ours(self, method: object) -> bool:
        return type(method) is FunctionWrapper and getattr(method, "_self_wrapper", None) is self.around


def _descendants(root: type) -> Iterator[type]:
    child: type
    for child in root.__subclasses__():
        yield child
        yield from _descendants(child)
