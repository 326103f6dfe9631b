"""What a wrapped method was called with."""

import functools
from typing import Any

from opentelemetry_prism.instrumentation.patches import Arguments, Keywords
from opentelemetry_prism.tracing import values


def argument(args: Arguments, kwargs: Keywords, position: int, name: str, default: object = None) -> Any:
    return args[position] if len(args) > position else kwargs.get(name, default)


def size(items: object) -> int | None:
    """The length of a list, tuple or array. Anything else may be lazy, and is left untouched."""
    if isinstance(items, list | tuple):
        return len(items)
    shape = getattr(items, "shape", None)
    return values.count(shape[0]) if isinstance(shape, tuple) and shape else None


def is_a(instance: object, *class_names: str) -> bool:
    """By name, so that no part of a library is imported unless the app uses it."""
    kind: Any = type(instance)
    return not _names_of(kind).isdisjoint(class_names)


@functools.lru_cache(256)
def _names_of(kind: type) -> frozenset[str]:
    return frozenset(each.__name__ for each in kind.__mro__)
