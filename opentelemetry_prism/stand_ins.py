"""What a name of the tracing API gives while it cannot be imported, as for lack of a descriptor."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from opentelemetry_prism.late_imports import may_work_later

# Calls whose effect lasts, so they are made late and not left out.
_LASTING = ("configure", "register_secret")
_postponed: list[tuple["StandIn", tuple[Any, ...], dict[str, Any]]] = []
_warned = False


def make_postponed_calls() -> None:
    calls, _postponed[:] = _postponed[:], []
    for stand_in, args, kwargs in calls:
        stand_in(*args, **kwargs)


class StandIn:
    """Tries the import again at each call, so one that the app keeps starts to work."""

    def __init__(self, name: str, load: Callable[[], Any]) -> None:
        self._name, self._load = name, load

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (real := self._real()) is not _UNTRACED:
            return real(*args, **kwargs)
        _warn()
        if self._name in _LASTING:
            _postponed.append((self, args, kwargs))
        return None if self._name in (*_LASTING, "trace_id") else real(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if (real := self._real()) is not _UNTRACED:
            return getattr(real, name)
        return StandIn(name, lambda: getattr(self._load(), name))

    def _real(self) -> Any:
        try:
            return self._load()
        except (OSError, ImportError, AttributeError) as error:
            if may_work_later(error):
                return _UNTRACED
            raise


class _Untraced:
    """Serves as any scope, decorator or result of the API, and records nothing."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return args[0] if len(args) == 1 and (callable(args[0]) or hasattr(args[0], "__func__")) else self

    def __getattr__(self, name: str) -> "_Untraced":
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __setattr__(self, name: str, value: object) -> None:
        pass

    def __bool__(self) -> bool:
        return False

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __enter__(self) -> "_Untraced":
        return self

    def __exit__(self, *error: object) -> None:
        pass

    async def __aenter__(self) -> "_Untraced":
        return self

    async def __aexit__(self, *error: object) -> None:
        pass


_UNTRACED = _Untraced()


def _warn() -> None:
    """Not by `guard`, which needs `logging` imported."""
    global _warned
    if not _warned and sys.stderr is not None:
        _warned = True
        with suppress(OSError, ValueError):
            message = "Nothing is recorded until tracing has loaded, which needs a free file descriptor."
            print(f"opentelemetry-prism: {message}", file=sys.stderr)
